import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    """Summaries are made again from the raw files when they are next needed."""

    dependencies = [("trials", "0010_verdicts_on_tranches")]
    operations = [
        migrations.DeleteModel(name="CachedSummary"),
        migrations.CreateModel(
            name="CachedSummary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("of_baseline", models.BooleanField(default=False)),
                ("identities", models.CharField(blank=True, max_length=64)),
                ("judged", models.BinaryField()),
                ("described", models.BinaryField()),
                ("shown", models.BinaryField()),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="trials.trial",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("trial", "key", "of_baseline"), name="one_summary"
                    )
                ],
            },
        ),
    ]
