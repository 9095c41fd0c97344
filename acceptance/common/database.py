"""Append-only tables and the one way past their guard, and sharing the database with others."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, migrations, transaction

#: It has a row only inside a transaction that removes a whole trial.
_REMOVING = "rackproof_removing"
#: SQLite keeps no queue for its lock. Whoever waits for it looks again after this long at most.
_LONGEST_REST_SECONDS = 0.11
T = TypeVar("T")


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """A query takes only so many values."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def append_only(*tables: str) -> migrations.RunPython:
    """Has the database itself refuse to change or delete these tables' rows.

    SQLite drops triggers when a migration rebuilds a table, so repeat this step after one.
    """

    def create(_: Any, editor: Any) -> None:
        editor.execute(f"CREATE TABLE IF NOT EXISTS {_REMOVING} (id integer PRIMARY KEY)")
        is_removing = f"EXISTS (SELECT 1 FROM {_REMOVING})"
        for table in tables:
            if editor.connection.vendor == "postgresql":
                editor.execute(
                    "CREATE OR REPLACE FUNCTION rackproof_append_only() RETURNS trigger "
                    f"AS $$ BEGIN IF TG_OP = 'DELETE' AND {is_removing} THEN RETURN OLD; END IF; "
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
            for change, when in (("update", ""), ("delete", f"WHEN NOT {is_removing}")):
                editor.execute(
                    f"CREATE TRIGGER IF NOT EXISTS {table}_no_{change} BEFORE {change} ON {table} "
                    f"{when} BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
                )

    return migrations.RunPython(create)


@contextmanager
def removing() -> Iterator[None]:
    """A transaction in which append-only rows may be deleted. No other one is affected."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {_REMOVING} VALUES (1)")
        yield
        cursor.execute(f"DELETE FROM {_REMOVING}")


@contextmanager
def one_moment() -> Iterator[None]:
    """Reads the database as it is now, while others go on writing."""
    connection.ensure_connection()
    is_outermost, mode = not connection.in_atomic_block, vars(connection).get("transaction_mode")
    vars(connection)["transaction_mode"] = "DEFERRED"
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if is_outermost and connection.vendor == "postgresql":
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    finally:
        vars(connection)["transaction_mode"] = mode


@contextmanager
def in_turn() -> Iterator[None]:
    """Around each of many transactions in a row, so that other writers get in between them."""
    started = time.monotonic()
    yield
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(min(time.monotonic() - started, _LONGEST_REST_SECONDS))
