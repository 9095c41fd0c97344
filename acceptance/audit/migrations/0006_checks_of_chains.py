from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audit", "0005_topics_of_earlier_events")]
    operations = [
        migrations.AddField("chain", "checked_at", models.DateTimeField(null=True)),
        migrations.AddField("chain", "checked_length", models.PositiveBigIntegerField(default=0)),
        migrations.AddField("chain", "fault", models.TextField(blank=True)),
    ]
