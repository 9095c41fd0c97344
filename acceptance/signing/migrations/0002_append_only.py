from django.db import migrations

from acceptance.common.database import append_only


class Migration(migrations.Migration):
    dependencies = [("signing", "0001_initial")]
    operations = [append_only("signing_statement", "signing_receipt", "signing_portalkey")]
