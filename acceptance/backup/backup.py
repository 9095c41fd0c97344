"""One zip that holds the database and every stored file, whatever they are kept in."""

import base64
import hashlib
import json
import os
import tempfile
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.core.files.storage import default_storage

from acceptance.backup import schema
from acceptance.backup.references import named_files
from acceptance.common import clock, storage
from acceptance.common.database import one_moment
from acceptance.common.errors import Refused
from acceptance.nodes.models import Piece
from acceptance.trials.storing import transfers

CONTENTS, VERSION = "backup.json", 1
_MOST_ROWS_AT_ONCE = 200


def back_up(target: Path) -> tuple[int, list[str]]:
    """Returns how many files it holds, and what was already damaged. The portal may be running."""
    if target.exists():
        raise Refused(f"{target} exists. Name a new file.")
    if not target.parent.is_dir():
        raise Refused(f"There is no folder {target.parent}.")
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as partial:
        with ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1) as zip_file:
            # The database first: files are stored before the rows that name them.
            with one_moment():
                steps = schema.applied()
                tables = _write_tables(zip_file, steps)
                named = _named() if schema.is_up_to_date() else set()
            files = _write_files(zip_file)
            contents = {
                **{"type": "backup", "version": VERSION, "product_version": settings.VERSION},
                **{"at": clock.iso(clock.now()), "migrations": steps},
                **{"tables": tables, "files": files},
            }
            zip_file.writestr(CONTENTS, json.dumps(contents))
        partial.flush()
        os.fsync(partial.fileno())
        Path(partial.name).replace(target)
        # Leaves something for the temporary file's own removal.
        Path(partial.name).touch()
    storage.sync_folder(target.parent)
    faults = [f"{name} is altered." for name, found in files.items() if not name.endswith(found)]
    absent = named.difference(name.rpartition("/")[2] for name in files)
    return len(files), faults + [f"The file {sha256} is missing." for sha256 in sorted(absent)]


def _named() -> set[str]:
    pieces = Piece.objects.filter(content=None).values_list("sha256", flat=True)
    return {*pieces, *(sha256 for sha256, *_ in named_files())}


def _write_tables(zip_file: ZipFile, steps: list[schema.Step]) -> dict[str, Any]:
    tables = {}
    for label, model in schema.tables_at(steps).items():
        columns, count = [field.attname for field in model._meta.fields], 0
        rows = model._base_manager.order_by("pk").values_list(*columns)
        # A thousandth of a table at a time: a short one may have rows of tens of megabytes.
        at_once = min(1 + rows.count() // 1000, _MOST_ROWS_AT_ONCE)
        with zip_file.open(f"tables/{label}.jsonl", "w", force_zip64=True) as file:
            for row in rows.iterator(at_once):
                file.write(json.dumps(row, default=_as_text).encode() + b"\n")
                count += 1
        tables[label] = {"columns": columns, "rows": count}
    return tables


def _as_text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else str(value)


def _write_files(zip_file: ZipFile) -> dict[str, str]:
    """All of them, named or not. Returns the hash of what was written for each."""
    written = {}
    # Pieces first, since they go when their part closes.
    for name in chain(storage.names_in("pieces"), storage.names_in()):
        if name in written or name.startswith(f"{transfers.FOLDER}/"):
            continue
        try:
            source, digest = default_storage.open(name), hashlib.sha256()
        except FileNotFoundError:
            continue
        with source, zip_file.open(f"files/{name}", "w", force_zip64=True) as file:
            for chunk in source.chunks(storage.CHUNK_BYTES):
                digest.update(chunk)
                file.write(chunk)
        written[name] = digest.hexdigest()
    return written
