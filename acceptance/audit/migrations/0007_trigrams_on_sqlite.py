from contextlib import suppress
from typing import Any

from django.db import OperationalError, migrations

_ADD = "INSERT INTO audit_trigrams (rowid, search) VALUES (new.event_id, new.search);"
_TAKE = (
    "INSERT INTO audit_trigrams (audit_trigrams, rowid, search) "
    "VALUES ('delete', old.event_id, old.search);"
)


def index_trigrams(_: Any, editor: Any) -> None:
    """A migration that rebuilds `audit_detail` drops the triggers, and must repeat this step."""
    if editor.connection.vendor != "sqlite":
        return
    editor.execute("DROP TABLE IF EXISTS audit_trigrams")
    # Before SQLite 3.34 there is no such index, and a search reads every event.
    with suppress(OperationalError):
        editor.execute(
            "CREATE VIRTUAL TABLE audit_trigrams USING fts5(search, content='', columnsize=0, "
            "detail=none, tokenize='trigram case_sensitive 1')"
        )
    if "audit_trigrams" not in editor.connection.introspection.table_names():
        return
    editor.execute(
        "INSERT INTO audit_trigrams (rowid, search) SELECT event_id, search FROM audit_detail"
    )
    for change, steps in (("insert", _ADD), ("delete", _TAKE), ("update", _TAKE + _ADD)):
        editor.execute(
            f"CREATE TRIGGER IF NOT EXISTS audit_trigrams_{change} AFTER {change} ON audit_detail "
            f"BEGIN {steps} END"
        )


class Migration(migrations.Migration):
    dependencies = [("audit", "0006_checks_of_chains")]
    operations = [migrations.RunPython(index_trigrams)]
