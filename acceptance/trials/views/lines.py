"""A raw line as a page shows it. gpu-burn redraws one line thousands of times."""

import math
import re
from dataclasses import dataclass

#: Of a line with more redraws, this many are shown at once.
REDRAWS = 40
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
