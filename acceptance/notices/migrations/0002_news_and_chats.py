import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import acceptance.common.clock


class Migration(migrations.Migration):
    dependencies = [
        ("notices", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="webhook",
            name="format",
            field=models.CharField(
                choices=[
                    ("slack", "Slack"),
                    ("teams", "Microsoft Teams"),
                    ("json", "A program, as signed JSON"),
                ],
                default="json",
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="News",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("scope", models.UUIDField(db_index=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("verdict", "Verdict"),
                            ("finding", "Finding"),
                            ("comment", "Comment"),
                        ],
                        max_length=10,
                    ),
                ),
                ("about", models.PositiveBigIntegerField()),
                ("at", models.DateTimeField(default=acceptance.common.clock.now)),
                (
                    "by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
    ]
