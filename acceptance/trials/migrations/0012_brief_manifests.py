from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("trials", "0011_summaries_in_parts")]
    operations = [
        migrations.RenameField("manifest", "document", "stored"),
        migrations.AddField("manifest", "file_count", models.PositiveIntegerField(null=True)),
    ]
