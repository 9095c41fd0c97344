import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("trials", "0012_brief_manifests")]

    operations = [
        migrations.CreateModel(
            name="CachedWorkload",
            fields=[
                (
                    "trial",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="trials.trial",
                    ),
                ),
                ("revision", models.PositiveBigIntegerField()),
                ("product_version", models.CharField(max_length=40)),
                ("inputs", models.CharField(max_length=64)),
                ("examined", models.JSONField()),
                ("workload", models.TextField()),
            ],
        ),
    ]
