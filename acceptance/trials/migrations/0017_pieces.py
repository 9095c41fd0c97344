import django.db.models.deletion
from django.db import migrations, models

from acceptance.common.database import append_only


class Migration(migrations.Migration):
    dependencies = [
        ("trials", "0016_notes"),
    ]

    operations = [
        migrations.CreateModel(
            name="EvaluationIndex",
            fields=[
                (
                    "evaluation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="trials.evaluation",
                    ),
                ),
                ("version", models.PositiveSmallIntegerField()),
                ("parts", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="TextPiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("content", models.BinaryField()),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="trials.trial",
                    ),
                ),
            ],
        ),
        migrations.DeleteModel(
            name="CachedGrid",
        ),
        migrations.AddConstraint(
            model_name="textpiece",
            constraint=models.UniqueConstraint(fields=("trial", "digest"), name="one_text_piece"),
        ),
        append_only("trials_textpiece"),
    ]
