"""Loads a backup at the version that wrote it, then migrates it to this one."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal
from zipfile import BadZipFile, ZipFile

from django.apps import apps
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management.color import no_style
from django.db import DatabaseError, connection, transaction
from django.db.models import JSONField, Model
from pydantic import BaseModel

from acceptance.accounts.models import User
from acceptance.backup import schema
from acceptance.backup.backup import CONTENTS, VERSION
from acceptance.common.errors import Refused

_STORED_NAME = re.compile(r"(?:[0-9a-f]{2}|removed|pieces/[0-9a-f-]{36})/[0-9a-f]{64}")
_BATCH_BYTES = 2**18


class _Table(BaseModel):
    columns: list[str]
    rows: int


class _Contents(BaseModel):
    type: Literal["backup"]
    at: str
    migrations: list[schema.Step]
    tables: dict[str, _Table]
    files: dict[str, str]


def restore(source: Path) -> str:
    """Returns when the backup was made. It can be run again until its rows are loaded."""
    if User._meta.db_table in connection.introspection.table_names() and User.objects.exists():
        raise Refused("This portal is in use. Restore into a new data folder or an empty database.")
    try:
        with ZipFile(source) as zip_file:
            contents = _contents(zip_file)
            _load_files(zip_file, contents)
            _start_afresh()
            schema.migrate_to(contents.migrations)
            _load_tables(zip_file, contents)
    except (BadZipFile, EOFError, zlib.error, KeyError, ValueError) as error:
        raise Refused(f"{source} is not a whole Rackproof backup: {error}") from None
    except DatabaseError as error:
        raise Refused(f"The database refused the backup: {str(error).strip()}") from None
    schema.bring_up_to_date()
    return contents.at


def _contents(zip_file: ZipFile) -> _Contents:
    given = json.loads(zip_file.read(CONTENTS))
    if isinstance(given, dict) and given.get("version", VERSION) != VERSION:
        raise Refused("The backup was written by a later Rackproof. Install that version.")
    contents = _Contents.model_validate(given)
    schema.require_known(contents.migrations, "The backup")
    return contents


def _load_files(zip_file: ZipFile, contents: _Contents) -> None:
    for name in filter(_STORED_NAME.fullmatch, contents.files):
        with zip_file.open(f"files/{name}") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != contents.files[name]:  # type: ignore[arg-type]
                raise ValueError(f"{name} is altered.")
            # One that was damaged before the backup must not replace a sound copy.
            if name.endswith(contents.files[name]) or not default_storage.exists(name):
                file.seek(0)
                default_storage.save(name, File(file))


def _start_afresh() -> None:
    """An unused database may already be at a later version than the backup."""
    own = {one._meta.db_table for one in apps.get_models(include_auto_created=True)}
    present = (own | {"django_migrations"}) & set(connection.introspection.table_names())
    cascade = " CASCADE" * (connection.vendor == "postgresql")
    with connection.schema_editor() as editor:
        for table in present:
            editor.execute(f"DROP TABLE {editor.quote_name(table)}{cascade}")


@transaction.atomic
def _load_tables(zip_file: ZipFile, contents: _Contents) -> None:
    """Foreign keys are checked at the commit, so the order does not matter."""
    models = schema.tables_at(contents.migrations)
    for label, model in models.items():
        with zip_file.open(f"tables/{label}.jsonl") as file:
            for lines in _batches(file):
                model._base_manager.bulk_create(_rows(lines, model, contents.tables[label].columns))
        if model._base_manager.count() != contents.tables[label].rows:
            raise ValueError(f"rows of {label} are missing.")
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)


def _batches(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    """By size, since one row may have a hundred bytes or tens of megabytes."""
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _rows(lines: list[bytes], model: type[Model], columns: list[str]) -> Iterator[Model]:
    fields: dict[str, Any] = {field.attname: field for field in model._meta.fields}
    for field in fields.values():
        field.auto_now = field.auto_now_add = False
    for line in lines:
        yield model(
            **{
                name: one if isinstance(fields[name], JSONField) else fields[name].to_python(one)
                for name, one in zip(columns, json.loads(line), strict=True)
            }
        )
