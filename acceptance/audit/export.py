"""Events as CSV for people, or as the JSON Lines that an archive holds."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from acceptance.audit.models import Event
from acceptance.common import clock

EXPORTS = ("csv", "jsonl")
_COLUMNS = (
    *("trail", "sequence", "time", "action", "actor", "party"),
    *("summary", "before", "after", "details", "hash"),
)


def exported(events: QuerySet[Event], kind: str) -> StreamingHttpResponse:
    rows = events.iterator(1000)
    if kind == "csv":
        return as_csv("audit-trail.csv", _COLUMNS, _cells(rows))
    lines = (f"{json.dumps(one.entry())}\n" for one in rows)
    return _streamed("audit-trail.jsonl", "application/jsonl", lines)


def as_csv(
    name: str, columns: Iterable[str], rows: Iterable[Iterable[object]]
) -> StreamingHttpResponse:
    # Without the mark, Excel reads UTF-8 as a legacy code page.
    lines = chain(["\ufeff" + _line(columns)], map(_line, rows))
    return _streamed(name, "text/csv; charset=utf-8", lines)


def _streamed(name: str, kind: str, lines: Iterator[str]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(lines, content_type=kind, headers=headers)


def as_text(value: object) -> str:
    """A spreadsheet takes a cell that begins like a formula for one."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    is_formula = text.lstrip()[:1] in tuple("=+-@＝＋－＠") or text[:1] in ("\t", "\r")
    is_number = isinstance(value, int | float)
    return "" if value is None else f"'{text}" if is_formula and not is_number else text


def _line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(map(as_text, cells))
    return text.getvalue()


def _cells(events: Iterable[Event]) -> Iterator[tuple[object, ...]]:
    for event in events:
        detail = event.entry()["detail"] or {"actor_name": "", "summary": "", "data": {}}
        data = detail["data"]
        place = (str(event.chain_id), event.sequence, clock.iso(event.at), event.action)
        words = (detail["actor_name"], event.party, detail["summary"])
        yield *place, *words, data.get("before"), data.get("after"), data, event.hash
