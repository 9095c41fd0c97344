from typing import Any

from django.db import migrations


def index_for_substrings(_: Any, editor: Any) -> None:
    """Word indexes cannot find part of a GPU's UUID. SQLite makes do with a plain LIKE."""
    if editor.connection.vendor == "postgresql":
        editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        editor.execute(
            "CREATE INDEX audit_detail_search ON audit_detail USING gin (search gin_trgm_ops)"
        )


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_append_only")]
    operations = [migrations.RunPython(index_for_substrings)]
