"""An answer's comparisons as charts, with a section for each kind of hardware."""

import re
from collections.abc import Iterable
from unicodedata import east_asian_width

from evidence.hosts import name_some
from evidence.inspection.answer import Comparison, Point
from evidence.views.pictures.drawing import Picture, Plot, Section, in_words

#: How many characters fit under a chart, and of one name.
_ROOM, _LONGEST_NAME = 56, 13
#: Dots that lie closer than one of these steps across the chart are drawn as one.
_STEPS = 170


def sections_of(comparisons: Iterable[Comparison]) -> list[Section]:
    """Charts in which something stands out come first."""
    by_hardware: dict[str, list[Picture]] = {}
    for one in sorted(comparisons, key=lambda one: not any(p.is_flagged for p in one.points)):
        if one.points:
            by_hardware.setdefault(one.hardware, []).append(_picture(one))
    return [
        Section(hardware or "Hardware that the files do not name", pictures)
        for hardware, pictures in by_hardware.items()
    ]


def _picture(comparison: Comparison) -> Picture:
    limits = [one for one in (comparison.lower_limit, comparison.upper_limit) if one is not None]
    values = [point.value for point in comparison.points] + limits
    plot = Plot(min(values), max(values))
    nodes = sorted({point.node for point in comparison.points}, key=_name_order)
    across = {node: (place + 0.5) / len(nodes) for place, node in enumerate(nodes)}
    flagged = [point for point in comparison.points if point.is_flagged]
    step = (plot.high - plot.low) / _STEPS * 2

    def coarsely(point: Point) -> tuple[float, float]:
        return round(across[point.node] * _STEPS) / _STEPS, round(point.value / step) * step

    for limit in limits:
        plot.bound(limit)
    usual = {coarsely(point) for point in comparison.points if not point.is_flagged}
    plot.dots(sorted(usual))
    plot.crosses(sorted(set(map(coarsely, flagged))))
    for node in _labelled(across, [point.node for point in sorted(flagged, key=lambda p: p.value)]):
        plot.label(
            across[node], node if len(node) <= _LONGEST_NAME else f"…{node[1 - _LONGEST_NAME :]}"
        )
    unit = f"In {in_words(comparison.unit)}. " if comparison.unit else ""
    return plot.picture(comparison.title, unit + _caption(flagged))


def _name_order(name: str) -> str:
    """gpu2 stands before gpu10."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name.casefold())


def _labelled(across: dict[str, float], flagged: list[str]) -> list[str]:
    """As many nodes as there is room to name. Those that stand out come first."""
    widest = max(sum(1 + (east_asian_width(c) == "W") for c in n[-_LONGEST_NAME:]) for n in across)
    gap, chosen = (widest + 1) / _ROOM, list[str]()
    inside = (node for node in across if gap / 4 <= across[node] <= 1 - gap / 4)
    for node in (*flagged, *inside):
        if all(abs(across[node] - across[other]) >= gap for other in chosen):
            chosen.append(node)
    return sorted(chosen, key=across.__getitem__)


def _caption(flagged: list[Point]) -> str:
    names = list(dict.fromkeys(f"{point.node} {point.part}".strip() for point in flagged))
    return f"Stands out: {name_some(names, 3)}." if names else "Nothing stands out."
