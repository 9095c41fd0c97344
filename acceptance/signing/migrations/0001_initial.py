import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("scope", models.UUIDField(db_index=True)),
                ("kind", models.CharField(max_length=40)),
                ("document", models.TextField()),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("agreed", "Agreed"),
                            ("declined", "Declined"),
                            ("lapsed", "Lapsed"),
                        ],
                        default="open",
                        max_length=20,
                    ),
                ),
                ("closed_at", models.DateTimeField(null=True)),
                ("closed_in", models.PositiveBigIntegerField(null=True)),
                ("why_closed", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Statement",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("party", models.CharField(max_length=20)),
                (
                    "stance",
                    models.CharField(
                        choices=[("agree", "Agree"), ("decline", "Decline")], max_length=20
                    ),
                ),
                ("at", models.DateTimeField()),
                ("document", models.TextField()),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "method",
                    models.CharField(
                        choices=[("session", "signed in"), ("password", "confirmed by password")],
                        max_length=20,
                    ),
                ),
                ("proof", models.JSONField()),
                (
                    "proposal",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="statements",
                        to="signing.proposal",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["at"],
                "constraints": [
                    models.UniqueConstraint(fields=("proposal", "user"), name="one_statement")
                ],
            },
        ),
    ]
