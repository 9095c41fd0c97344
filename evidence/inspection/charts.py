"""An answer's comparisons as charts, with a section for each kind of hardware."""

from collections.abc import Iterable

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
    # Shorter names first, so that gpu2 stands before gpu10.
    nodes = sorted({point.node for point in comparison.points}, key=lambda name: (len(name), name))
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
    labels = min(len(nodes), _ROOM // (min(len(nodes[-1]), _LONGEST_NAME) + 1))
    for node in (nodes[int((n + 0.5) * len(nodes) / labels)] for n in range(labels)):
        plot.label(
            across[node], node if len(node) <= _LONGEST_NAME else f"…{node[1 - _LONGEST_NAME :]}"
        )
    unit = f"In {in_words(comparison.unit)}. " if comparison.unit else ""
    return plot.picture(comparison.title, unit + _caption(flagged))


def _caption(flagged: list[Point]) -> str:
    names = list(dict.fromkeys(f"{point.node} {point.part}".strip() for point in flagged))
    return f"Stands out: {name_some(names, 3)}." if names else "Nothing stands out."
