from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("trials", "0017_pieces")]
    operations = [
        migrations.AddField("run", "stage", models.TextField(default=""), preserve_default=False),
        migrations.AddIndex(
            "run", models.Index(fields=["trial", "stage", "started_at"], name="runs_of_a_stage")
        ),
        migrations.CreateModel(
            "RunNode",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("stem", models.CharField(max_length=400)),
                ("run", models.ForeignKey("trials.run", models.PROTECT, related_name="+")),
                (
                    "trial",
                    models.ForeignKey(
                        "trials.trial", models.PROTECT, related_name="+", db_index=False
                    ),
                ),
            ],
            options={"indexes": [models.Index(fields=["trial", "stem"], name="runs_on_a_node")]},
        ),
    ]
