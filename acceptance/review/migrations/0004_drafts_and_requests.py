import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import acceptance.common.clock


class Migration(migrations.Migration):
    dependencies = [
        ("review", "0003_packing_lists"),
        ("trials", "0010_verdicts_on_tranches"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="decision",
            name="unobserved",
            field=models.JSONField(null=True),
        ),
        migrations.CreateModel(
            name="ProposalRequest",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("made_at", models.DateTimeField(default=acceptance.common.clock.now)),
                ("evaluation", models.UUIDField()),
                ("terms", models.TextField()),
                ("answers", models.TextField()),
                ("decision", models.PositiveIntegerField(null=True)),
                ("refusal", models.TextField(blank=True)),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="proposal_requests",
                        to="trials.trial",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DraftReport",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("decision", models.PositiveIntegerField()),
                ("evaluation", models.CharField(blank=True, max_length=64)),
                ("key", models.CharField(blank=True, max_length=64)),
                ("made_at", models.DateTimeField(null=True)),
                ("pdf", models.BinaryField(default=b"")),
                ("refusal", models.TextField(blank=True)),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="draft_reports",
                        to="trials.trial",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("trial", "decision"), name="one_draft_report")
                ],
            },
        ),
    ]
