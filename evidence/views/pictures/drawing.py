"""A chart as SVG. Every text in it is escaped, and none relies on colour alone.

The dark theme inverts a chart, so no caption says "dark", "black" or "white".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape

import numpy as np

from evidence.columns import Floats

COLOURS = ("#1f5fa8", "#b8560f", "#1b7a4b", "#8b3fa8", "#0b7f8c", "#8a6d00", "#b03a70", "#55616e")
INK, FAULT = "#16324f", "#b0211a"
_LEFT, _TOP, _BELOW = 52, 10, 24


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: str
    #: It takes a whole row, as those on a time axis do.
    wide: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    pictures: Sequence[Picture] = ()
    lead: str = ""
    #: Names with their colours.
    legend: Sequence[tuple[str, str]] = ()


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = 'fill="#444"') -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def svg(title: str, width: float, height: float, parts: Sequence[str], more: str = "") -> str:
    return (
        f'<svg viewBox="0 0 {width:g} {height:g}" role="img" aria-label="{escape(title)}" {more} '
        'class="chart" font-family="DejaVu Sans, sans-serif" font-size="10">'
        f"{''.join(parts)}</svg>"
    )


def in_words(unit: str | None) -> str:
    return (unit or "").replace("degC", "°C")


@dataclass
class Plot:
    """Across runs from 0 to 1. The range of values is widened to round numbers."""

    low: float
    high: float
    width: int = 400
    height: int = 170
    parts: list[str] = field(default_factory=list)
    #: The names of lines, which no later line may cover.
    on_top: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.low, self.high = max(self.low, -1e100), min(self.high, 1e100)
        span = (
            max(self.high - self.low, abs(self.high) / 50, 1e-100) if self.high or self.low else 1
        )
        power = 10 ** math.floor(math.log10(span / 3))
        step = next(power * n for n in (1, 2, 5, 10) if power * n >= span / 4)
        below = max(self.low - span / 20, 0) if self.low >= 0 else self.low - span / 20
        first, last = math.floor(below / step), math.ceil((self.high + span / 50) / step)
        self.low, self.high = first * step, last * step
        for value in (n * step for n in range(first, last + 1)):
            self.path(f"M{self.at(0, value)}H{self.x(1):.1f}", "#d8dee5", 0.6)
            self.parts.append(text(_LEFT - 5, self.y(value) + 3.5, f"{value:,.6g}", "end"))

    def x(self, across: float) -> float:
        return _LEFT + across * (self.width - _LEFT - 14)

    def y(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return self.height - _BELOW - share * (self.height - _BELOW - _TOP)

    def xs(self, across: Floats) -> Floats:
        """`x` of many, to a tenth."""
        return np.round(self.x(0) + across * (self.x(1) - self.x(0)), 1)

    def ys(self, values: Floats) -> Floats:
        """`y` of many, to a tenth. NaN stays NaN."""
        edges = self.low, self.high
        return np.round(np.interp(values, edges, [self.y(edge) for edge in edges]), 1)

    def at(self, across: float, value: float) -> str:
        return f"{self.x(across):.1f} {self.y(value):.1f}"

    def path(self, steps: str, colour: str, width: float = 1, more: str = "") -> None:
        if steps:
            self.parts.append(
                f'<path d="{steps}" fill="none" stroke="{colour}" stroke-width="{width}" '
                f'stroke-linecap="round" stroke-linejoin="round" {more}/>'
            )

    def bound(self, value: float, dashes: str = "6 4") -> None:
        self.path(
            f"M{self.at(0, value)}H{self.x(1):.1f}", "#111", 1, f'stroke-dasharray="{dashes}"'
        )

    def dots(
        self, points: Sequence[tuple[float, float]], colour: str = INK, size: float = 4
    ) -> None:
        across, values = np.array(points, float).reshape(-1, 2).T
        places = dict.fromkeys(zip(self.xs(across).tolist(), self.ys(values).tolist(), strict=True))
        self.path("".join(f"M{x:.1f} {y:.1f}h.1" for x, y in places), colour, size)

    def crosses(self, points: Sequence[tuple[float, float]]) -> None:
        self.path(
            "".join(f"M{self.at(*point)}m-3 -3l6 6m0 -6l-6 6" for point in points), FAULT, 1.5
        )

    def label(self, across: float, words: str) -> None:
        # Centred on the axis's end, a long label would run off the picture.
        x = min(self.x(across), self.width - 3.2 * len(words))
        self.parts.append(text(x, self.height - 8, words))

    def name_line(self, across: float, value: float, words: str) -> None:
        """Rings a point of a line and names it, for a copy that has lost the colours."""
        x, y = self.x(across), self.y(value)
        width, baseline = 7 * len(words) + 4, max(y - 6, 10)
        left = x - width - 4 if across > 0.8 else x + 4
        self.on_top += [
            (
                f'<rect x="{left:.1f}" y="{baseline - 10:.1f}" width="{width}" height="13" rx="2" '
                'fill="#fff" fill-opacity=".85"/>'
            ),
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="none" stroke="#111"/>',
            text(left + width / 2, baseline, words, more='fill="#111" font-weight="bold"'),
        ]

    def shade(self, start: float, end: float) -> None:
        width, height = self.x(end) - self.x(start), self.height - _BELOW - _TOP
        self.parts.insert(
            0,
            (
                f'<rect x="{self.x(start):.1f}" y="{_TOP}" width="{width:.1f}" height="{height}" '
                'fill="#e9edf1"/>'
            ),
        )

    def mark(self, across: float, words: str) -> None:
        self.path(
            f"M{self.x(across):.1f} {_TOP}V{self.height - _BELOW}",
            FAULT,
            1,
            'stroke-dasharray="2 2"',
        )
        if words:
            side, offset = ("end", -3) if across > 0.8 else ("start", 3)
            self.parts.append(
                text(self.x(across) + offset, _TOP + 9, words, side, f'fill="{FAULT}"')
            )

    def picture(self, title: str, caption: str, more: str = "") -> Picture:
        return Picture(
            title,
            caption,
            svg(title, self.width, self.height, self.parts + self.on_top, more),
            self.width > 500,
        )


def heat_map(
    title: str,
    caption: str,
    rows: Sequence[str],
    columns: Sequence[str],
    cells: dict[tuple[str, str], tuple[str, float, bool]],
) -> Picture:
    """Each cell has its words, its shade from 0 to 1, and whether it stands out."""
    width, parts = (400 - 40) / max(len(columns), 8), []
    size = min(10, width / 3.6)
    parts += [text(36 + (n + 0.5) * width, 12, name[-6:]) for n, name in enumerate(columns)]
    for down, row in enumerate(rows):
        top = 18 + down * 20
        parts.append(text(31, top + 14, row[-5:], "end"))
        for along, column in enumerate(columns):
            left = 36 + along * width
            words, shade, stands_out = cells.get(
                (row, column), ("" if row == column else "?", 0, False)
            )
            fill = (
                "#fcebe9"
                if stands_out
                else f"rgb({244 - shade * 100:.0f},{246 - shade * 60:.0f},{248 - shade * 18:.0f})"
            )
            edge = f'stroke="{FAULT}" stroke-width="1.5"' * stands_out
            parts.append(
                f'<rect x="{left + 1:.1f}" y="{top + 1}" width="{width - 2:.1f}" height="18" '
                f'fill="{fill}" {edge}/>'
            )
            style = f'font-size="{size:.1f}" ' + (
                f'fill="{FAULT}" font-weight="bold"' if stands_out else 'fill="#111"'
            )
            parts.append(text(left + width / 2, top + 14, words[:7], more=style))
    return Picture(title, caption, svg(title, 400, 20 + 20 * len(rows), parts))


def titled(title: str, unit: str | None) -> str:
    return f"{title} ({in_words(unit)})" if unit else title
