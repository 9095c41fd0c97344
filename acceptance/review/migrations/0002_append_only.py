from django.db import migrations

from acceptance.common.database import append_only


class Migration(migrations.Migration):
    dependencies = [("review", "0001_initial")]
    operations = [append_only("review_decision", "review_report", "review_amendment")]
