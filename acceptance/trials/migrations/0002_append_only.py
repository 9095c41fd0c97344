from django.db import migrations

from acceptance.common.database import append_only


class Migration(migrations.Migration):
    dependencies = [("trials", "0001_initial")]
    operations = [
        append_only("trials_planversion", "trials_manifest", "trials_evaluation", "trials_comment")
    ]
