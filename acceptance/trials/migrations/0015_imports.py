import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import acceptance.common.clock


class Migration(migrations.Migration):
    dependencies = [
        ("trials", "0014_tiles"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Examination",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("question", models.TextField()),
                ("answer", models.TextField(blank=True)),
                ("asked_at", models.DateTimeField(default=acceptance.common.clock.now)),
            ],
        ),
        migrations.AddField(
            model_name="trial",
            name="is_importing",
            field=models.BooleanField(default=False),
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "party",
                    models.CharField(
                        choices=[("customer", "Customer"), ("supplier", "Supplier")], max_length=20
                    ),
                ),
                ("sent_at", models.DateTimeField(default=acceptance.common.clock.now)),
                ("uploads", models.JSONField(default=list)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("checking", "Checking"),
                            ("asking", "Asking"),
                            ("refused", "Refused"),
                            ("registering", "Registering"),
                            ("done", "Done"),
                        ],
                        default="checking",
                        max_length=20,
                    ),
                ),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("answered", models.CharField(blank=True, max_length=64)),
                ("remarks", models.JSONField(default=list)),
                ("listing", models.CharField(blank=True, max_length=64)),
                ("imported", models.TextField(blank=True)),
                ("page", models.TextField(blank=True)),
                ("step", models.CharField(blank=True, max_length=100)),
                ("step_started_at", models.DateTimeField(default=acceptance.common.clock.now)),
                ("done", models.PositiveBigIntegerField(default=0)),
                ("total", models.PositiveBigIntegerField(default=0)),
                (
                    "sent_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="trials.trial",
                    ),
                ),
            ],
            options={
                "ordering": ["sent_at"],
            },
        ),
    ]
