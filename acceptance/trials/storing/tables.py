"""Packing lists and the tables that go into a plan. A worker reads them, as it does evidence."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter

from acceptance.common import blobs
from evidence.errors import EvidenceError
from evidence.importing.suites import reference_table
from evidence.plan import cables, spreadsheet
from evidence.serials.packing_list import Reading, read_packing_list

READING, SHEETS = TypeAdapter(Reading), TypeAdapter(list[spreadsheet.Sheet])


def _packing_list(content: bytes, nodes: Sequence[str]) -> tuple[str, int]:
    """As it is kept, and how many serials it has."""
    reading = read_packing_list(content, nodes)
    return READING.dump_json(reading, exclude_defaults=True).decode(), len(reading.items)


def _sheets(content: bytes) -> str:
    return SHEETS.dump_json(spreadsheet.read_sheets(content)).decode()


_READERS: dict[str, Callable[..., Any]] = {
    "packing list": _packing_list,
    "sheets": _sheets,
    "cable list": cables.cable_list_text,
    "reference": reference_table,
}


def read_table(kind: str, sha256: str, *arguments: Any) -> dict[str, Any]:
    """What it `holds`, or the `refusal`."""
    try:
        return {"holds": _READERS[kind](blobs.verified_path(sha256).read_bytes(), *arguments)}
    except EvidenceError as refusal:
        return {"refusal": str(refusal)}
