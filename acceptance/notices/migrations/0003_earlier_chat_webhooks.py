"""Slack and Teams refuse the signed JSON. A Power Automate flow may read it, so it keeps it."""

from typing import Any

from django.db import migrations

_ADDRESSES = {
    "slack": r"^https://hooks\.slack(-gov)?\.com/services/",
    "teams": r"^https://[^/]+\.webhook\.office\.com/",
}


def recognise(apps: Any, _: Any) -> None:
    webhooks = apps.get_model("notices", "Webhook").objects
    for format, address in _ADDRESSES.items():
        webhooks.filter(url__iregex=address).update(format=format)


class Migration(migrations.Migration):
    dependencies = [("notices", "0002_news_and_chats")]
    operations = [migrations.RunPython(recognise, migrations.RunPython.noop)]
