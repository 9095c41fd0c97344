import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("trials", "0015_imports"),
    ]

    operations = [
        migrations.CreateModel(
            name="CachedNote",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40)),
                ("key", models.CharField(max_length=64)),
                ("note", models.BinaryField()),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="trials.trial",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CachedParts",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("node", models.TextField()),
                ("key", models.CharField(max_length=64)),
                ("serials", models.TextField()),
                ("inventory", models.TextField()),
                (
                    "trial",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="trials.trial",
                    ),
                ),
            ],
        ),
        migrations.DeleteModel(
            name="CachedInventory",
        ),
        migrations.AddConstraint(
            model_name="cachednote",
            constraint=models.UniqueConstraint(fields=("trial", "kind", "key"), name="one_note"),
        ),
        migrations.AddConstraint(
            model_name="cachedparts",
            constraint=models.UniqueConstraint(fields=("trial", "node"), name="one_inventory"),
        ),
    ]
