"""Migration steps that Django has no operation for."""

from typing import Any

from django.db import migrations


def append_only(*tables: str) -> migrations.RunPython:
    """Has the database itself refuse to change or delete these tables' rows.

    SQLite drops triggers when a migration rebuilds a table, so repeat this step after one.
    """

    def create(_: Any, editor: Any) -> None:
        for table in tables:
            if editor.connection.vendor == "postgresql":
                editor.execute(
                    "CREATE OR REPLACE FUNCTION rackproof_append_only() RETURNS trigger "
                    "AS $$ BEGIN "
                    "RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || "
                    "' is append-only'; END $$ LANGUAGE plpgsql"
                )
                editor.execute(
                    f"CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE ON {table} "
                    "FOR EACH ROW EXECUTE FUNCTION rackproof_append_only()"
                )
                editor.execute(
                    f"CREATE OR REPLACE TRIGGER never_emptied BEFORE TRUNCATE ON {table} "
                    "EXECUTE FUNCTION rackproof_append_only()"
                )
                continue
            for change in ("update", "delete"):
                editor.execute(
                    f"CREATE TRIGGER IF NOT EXISTS {table}_no_{change} BEFORE {change} ON {table} "
                    f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
                )

    return migrations.RunPython(create)
