from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0003_places_of_views"),
    ]

    operations = [
        migrations.DeleteModel(
            name="CachedShare",
        ),
    ]
