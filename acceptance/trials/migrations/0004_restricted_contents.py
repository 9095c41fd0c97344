from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("trials", "0003_retention"),
    ]

    operations = [
        migrations.AddField(
            model_name="runfile",
            name="restricted_contents",
            field=models.JSONField(default=list),
        ),
    ]
