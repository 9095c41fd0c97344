from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0002_node_shares"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="view",
            options={"ordering": ["-outliers", "place", "id"]},
        ),
        migrations.AddField(
            model_name="view",
            name="digest",
            field=models.CharField(default="", max_length=64),
        ),
        migrations.AddField(
            model_name="view",
            name="place",
            field=models.PositiveIntegerField(default=0),
        ),
    ]
