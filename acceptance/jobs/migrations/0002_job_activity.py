from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="activity",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="job",
            name="is_running",
            field=models.BooleanField(default=False),
        ),
    ]
