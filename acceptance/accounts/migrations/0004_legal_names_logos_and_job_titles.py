from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_time_zone_and_mailed_invitations")]

    operations = [
        migrations.AddField(
            model_name="organisation",
            name="legal_name",
            field=models.CharField(blank=True, default="", max_length=200),
        ),
        migrations.AddField(
            model_name="organisation",
            name="logo",
            field=models.CharField(blank=True, default="", max_length=64),
        ),
        migrations.AddField(
            model_name="user",
            name="job_title",
            field=models.CharField(blank=True, default="", max_length=100),
        ),
    ]
