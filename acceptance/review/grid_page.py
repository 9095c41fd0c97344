"""The servers on a trial's first page: their tally, their racks, and a page of the grid."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any
from urllib.parse import quote

from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from acceptance.common.views import page_of
from acceptance.review.grid import (
    GridColumn,
    GridRow,
    Selection,
    racks_in_order,
    tally,
    value_in_words,
    verdict_in_words,
)
from acceptance.trials.access import Visit
from evidence.judging.evaluation import Verdict
from evidence.views.grid import NOT_ASKED

ROWS_ON_A_PAGE = 20
#: Up to so many requirements all get a column with room for a title and values.
_FEW_COLUMNS = 6
#: Of more, only so many of those with problems do.
_MOST_WIDE = 4
#: Up to so many servers, the picture has room for their names.
_MOST_NAMED = 64
_LOOKS = {verdict: (verdict.value, verdict.words, verdict.symbol) for verdict in Verdict}


@dataclass(frozen=True)
class Rack:
    name: str
    #: A link for each of its servers.
    servers: SafeString


class _Markup:
    """The links that a page has thousands of. A template would take ten times as long."""

    def __init__(self, visit: Visit) -> None:
        # Relative to the first page, since the trial's id would double each link's length.
        own = reverse("trial", args=[visit.trial.id])
        self._pattern = reverse("node", args=[visit.trial.id, "NAME"]).removeprefix(own)

    def address(self, node: str) -> str:
        return self._pattern.replace("NAME", quote(node, safe=""))

    def servers(
        self, verdicts: Mapping[str, Verdict], culprits: Container[str], *, with_names: bool
    ) -> SafeString:
        links = []
        for node, verdict in verdicts.items():
            name, (tone, words, symbol) = escape(node), _LOOKS[verdict]
            if node in culprits:
                tone, words, symbol = f"{tone} culprit", f"{words}, and the culprit", "◆"
            links.append(
                f'<a class="{tone}" href="{self.address(node)}" aria-label="{name}: {words}">'
                f"{symbol}{f' {name}' if with_names else ''}</a>"
            )
        return mark_safe("".join(links))

    def cells(self, row: GridRow, columns: Sequence[GridColumn], wide: int) -> SafeString:
        return mark_safe("".join(self._cells(row, columns, wide)))

    def _cells(self, row: GridRow, columns: Sequence[GridColumn], wide: int) -> Iterator[str]:
        address = self.address(row.node)
        for number, column in enumerate(columns):
            result = column.cells.result(row.place)
            if result is None:
                yield f'<td title="Does not apply">{NOT_ASKED}</td>'
                continue
            verdict = result.verdict
            value = value_in_words(column.shortened(result))[:120]
            status = verdict_in_words(verdict, row.verdict)
            words = f"{status}: {value}" if value else status
            shown = f" {escape(value or status)}" if number < wide else ""
            yield (
                f'<td class="{verdict}{" wide" if number < wide else ""}">'
                f'<a href="{address}?requirement={quote(column.id, safe="")}#requirement" '
                f"{_named(words)}>{verdict.symbol}{shown}</a></td>"
            )


def _named(words: str) -> str:
    """grid.js shows the same words to whoever points at the link."""
    return f'aria-label="{escape(words)}"'


def servers_section(visit: Visit, selection: Selection) -> dict[str, Any]:
    markup, rows, columns = _Markup(visit), selection.rows, selection.columns
    counts, unnamed = tally(selection.plan, selection.brief)
    folded = _folded(selection)
    page = page_of(
        visit.request, [row for row in rows if row.verdict not in folded], ROWS_ON_A_PAGE
    )
    wide = len(columns)
    if wide > _FEW_COLUMNS:
        wide = min(sum(column.has_problems for column in columns), _MOST_WIDE)
        columns = _with_a_gap_in_view(columns, wide)
    with_names = len(selection.grid.nodes) <= _MOST_NAMED
    return {
        "tally": [(verdict, counts[verdict]) for verdict in Verdict if counts[verdict]],
        "key": [one for one in Verdict if any(one.symbol in c.cells.marks for c in columns)],
        "unnamed": unnamed,
        "racks": list(_racks(selection, markup, with_names)),
        "culprits": sorted(selection.culprits),
        "has_racks": bool(selection.plan.system.racks),
        "with_names": with_names,
        "is_filtered": bool(selection.chosen),
        "kept": len(rows),
        "folded": list(folded.items()),
        "wide_columns": columns[:wide],
        "narrow_columns": columns[wide:],
        "page": page,
        "rows": [(row, markup.address(row.node), markup.cells(row, columns, wide)) for row in page],
    }


def _with_a_gap_in_view(columns: list[GridColumn], wide: int) -> list[GridColumn]:
    """Where failures would fill the wide columns, the last goes to one that lacks evidence."""
    at = next((n for n, one in enumerate(columns) if one.worst is Verdict.INSUFFICIENT), 0)
    if at < wide or not wide:
        return columns
    return [*columns[: wide - 1], columns[at], *columns[wide - 1 : at], *columns[at + 1 :]]


def _folded(selection: Selection) -> dict[Verdict, int]:
    """The verdicts whose rows give way to one line each, so that they do not drown the others."""
    counts = Counter(row.verdict for row in selection.rows)
    is_asked_for = selection.chosen.keys() - {"rack"}
    if is_asked_for or counts.total() <= ROWS_ON_A_PAGE:
        return {}
    worst = min(counts, key=lambda verdict: verdict.rank)
    calm = (Verdict.PASS, Verdict.NOT_DELIVERED)
    return {one: counts[one] for one in calm if counts[one] and one is not worst}


def _racks(selection: Selection, markup: _Markup, with_names: bool) -> Iterator[Rack]:
    system, verdicts = selection.plan.system, selection.brief.nodes
    groups = [(name, system.racks[name].names) for name in racks_in_order(selection.plan)]
    groups.append(("", tuple(node for node in verdicts if node not in system.rack_of)))
    for name, nodes in groups:
        if own := {node: verdicts[node] for node in nodes if node in verdicts}:
            yield Rack(name, markup.servers(own, selection.culprits, with_names=with_names))
