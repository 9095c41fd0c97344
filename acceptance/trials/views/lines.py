"""A raw line as a page shows it. gpu-burn redraws one line thousands of times."""

import math
import re
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

from acceptance.common import blobs
from acceptance.trials.models import RunFile, Trial
from acceptance.trials.reading.stored_lines import stored_lines
from evidence.errors import EvidenceError
from evidence.judging.evaluation import Located

LINES_PER_PAGE = 200
#: Of a line with more redraws, this many are shown at once.
REDRAWS = 40
#: A line of a larger file takes too long to find for a page that quotes several.
_LARGEST_QUOTED_BYTES, _LONGEST_QUOTE = 2**25, 500
_NUMBER = re.compile(r"(?<![\w.])\d{1,15}(?:\.\d{1,15})?(?![\d.]*%)")


@dataclass(frozen=True)
class Line:
    number: int
    redraws: list[str]
    #: The places of the first redraw that is shown, and of the one that is pointed at.
    first: int
    marked: int | None
    total: int

    @property
    def shown(self) -> list[tuple[str, bool]]:
        return [(text, n == self.marked) for n, text in enumerate(self.redraws, self.first)]

    @property
    def later(self) -> int:
        return self.total - self.first - len(self.redraws)

    @property
    def starts(self) -> tuple[int, int]:
        """Of the redraws before these, and of those after."""
        return max(self.first - REDRAWS, 0), self.first + REDRAWS


def lines_asked(
    request: HttpRequest, sha256: str | None, member: str | None = None
) -> dict[str, Any]:
    """For `parts/raw_lines.html`: the part of a stored file that the query asks for."""
    marked = _number_asked(request, "line")
    first = _number_asked(request, "from") or max(marked - 20, 1)
    value, redraw = request.GET.get("value", ""), _number_asked(request, "redraw")
    lines, unshown = [], ""
    if sha256:
        try:
            lines = stored_lines(sha256, first, LINES_PER_PAGE + 1, member)
        except (EvidenceError, blobs.CorruptBlob) as error:
            unshown = str(error)
    return {
        "lines": [
            line_of(number, text, value=value, first=redraw)
            if number == marked
            else line_of(number, text)
            for number, text in lines[:LINES_PER_PAGE]
        ],
        "unshown": unshown,
        "marked": marked,
        "earlier": max(first - LINES_PER_PAGE, 1) if first > 1 else None,
        "later": lines[-1][0] if len(lines) > LINES_PER_PAGE else None,
    }


def quoted(trial: Trial, place: Located) -> list[str]:
    """The line of a value, after its table's headings. Nothing of a withheld file."""
    files = RunFile.objects.filter(run__trial=trial, run__name=place.run, withheld_until=None)
    file = files.filter(path=place.file, size__lte=_LARGEST_QUOTED_BYTES).first()
    if file is None or place.line is None:
        return []
    is_a_table = re.search(r"\.(csv|tsv)(\.\w+)?$", place.path, re.IGNORECASE)
    numbers = dict.fromkeys((1, place.line) if is_a_table else (place.line,))
    try:
        found = [stored_lines(file.sha256, number, 1, place.member) for number in numbers]
    except (EvidenceError, blobs.CorruptBlob):
        return []
    value = str(getattr(place, "value", ""))
    return [_redraw_with(text, value) for own in found for _, text in own]


def _redraw_with(text: str, value: str) -> str:
    """Or else the last."""
    redraws = text.strip().split("\r")
    place = _first_holding(redraws, float(value)) if _NUMBER.fullmatch(value) else None
    return redraws[-1 if place is None else place].strip()[:_LONGEST_QUOTE]


def _number_asked(request: HttpRequest, key: str) -> int:
    text = request.GET.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def line_of(number: int, text: str, *, value: str = "", first: int = 0) -> Line:
    """It opens at the first redraw that holds `value`, if any does."""
    redraws = text.split("\r")
    is_sought = len(redraws) > 1 and _NUMBER.fullmatch(value)
    marked = _first_holding(redraws, float(value)) if is_sought else None
    first = first if marked is None else max(marked - REDRAWS // 2, 0)
    first = max(min(first, len(redraws) - REDRAWS), 0)
    return Line(number, redraws[first : first + REDRAWS], first, marked, len(redraws))


def _first_holding(redraws: list[str], value: float) -> int | None:
    # A page may show 13.139 TFLOP/s where the tool printed 13139 Gflop/s.
    for wanted in (value, value * 1000, value / 1000):
        for place, text in enumerate(redraws):
            if any(math.isclose(float(one), wanted, rel_tol=1e-6) for one in _NUMBER.findall(text)):
                return place
    return None
