"""A fleet's spread, its heat, its pairs and its history."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from evidence.fleet.pairs import PairMap
from evidence.fleet.survey import Partition, Survey
from evidence.views.pictures.drawing import (
    COLOURS,
    FAULT,
    Picture,
    Plot,
    Section,
    svg,
    text,
    titled,
)

#: When something was done to the machine, and a word for it.
Event = tuple[datetime, str]
NOUNS = {"gpu": "cards", "node": "nodes", "node_pair": "pairs", "run": "results"}


def shown(survey: Survey, events: Sequence[Event] = ()) -> dict[str, Any]:
    """All that a page shows of one measure."""
    return {
        "survey": survey,
        "surveys": [survey],
        "pair_map": survey.pairs and Section("By rack", [pair_picture(survey.pairs)]),
        "partitions": [
            (one, Section(one.name, list(_of_partition(survey, one, events))))
            for one in survey.partitions
        ],
    }


def _of_partition(survey: Survey, own: Partition, events: Sequence[Event]) -> Iterator[Picture]:
    unit, noun = survey.measure.unit, NOUNS[survey.kind]
    odd = {one.value for one in own.outliers}
    if len(own.ranked) > 1:
        plot = Plot(min(v for _, v in own.ranked), max(v for _, v in own.ranked))
        _mark_up(plot, own.ranked, odd)
        plot.bound(own.median)
        plot.label(0.06, "worst")
        plot.label(0.95, "best")
        caption = f"{own.count:,} {noun} in order. Dashes are the median; a cross is an outlier."
        yield plot.picture(titled("Spread", unit), caption)
    if len({heat for heat, _ in own.by_temperature}) > 1:
        heats, values = zip(*own.by_temperature, strict=True)
        plot, low, span = Plot(min(values), max(values)), min(heats), max(heats) - min(heats)
        _mark_up(plot, [(0.04 + 0.92 * (h - low) / span, v) for h, v in own.by_temperature], odd)
        for share in (0, 0.5, 1):
            plot.label(0.04 + 0.92 * share, f"{low + share * span:.0f} °C")
        yield plot.picture(titled("Against temperature", unit), heat_in_words(survey, own))
    if len(own.rounds) > 1:
        lines = [(at, mid) for at, mid, _ in own.rounds], [(at, low) for at, _, low in own.rounds]
        caption = "The partition's median, and dotted its worst. Maintenance is marked."
        yield history(titled("Round by round", unit), caption, lines, events)


def _mark_up(plot: Plot, points: Sequence[tuple[float, float]], odd: set[float | None]) -> None:
    plot.dots([point for point in points if point[1] not in odd], size=3)
    plot.crosses([point for point in points if point[1] in odd])


def heat_in_words(survey: Survey, own: Partition) -> str:
    if own.correlation is None:
        return "There are too few results to tell a relation."
    if abs(own.correlation) < max(0.3, 2.5 / own.count**0.5):
        return f"No clear relation to temperature (r = {own.correlation:.2f})."
    way = "worse" if own.correlation * survey.measure.better < 0 else "better"
    return f"The hotter ones do {way} (r = {own.correlation:.2f})."


def history(
    title: str,
    caption: str,
    lines: Sequence[Sequence[tuple[datetime, float]]],
    events: Sequence[Event],
    baseline: float | None = None,
) -> Picture:
    """The first line is solid, and a second is dotted."""
    values = [value for line in lines for _, value in line] + [baseline] * (baseline is not None)
    times = [at for line in lines for at, _ in line]
    plot = Plot(min(v or 0 for v in values), max(v or 0 for v in values), 900)
    start, length = min(times), max(times) - min(times)

    def across(at: datetime) -> float:
        return 0.02 + 0.96 * ((at - start) / length if length else 0.5)

    labelled = -1.0
    for at, words in (event for event in sorted(events) if start <= event[0] <= start + length):
        plot.mark(across(at), words if across(at) - labelled > 0.07 else "")
        labelled = across(at) if across(at) - labelled > 0.07 else labelled
    for number, line in enumerate(lines):
        steps = "M" + "L".join(plot.at(across(at), value) for at, value in line)
        plot.path(steps, COLOURS[number], 1.3, 'stroke-dasharray="1 3"' * number)
    plot.dots([(across(at), value) for at, value in lines[0]], COLOURS[0], 3)
    if baseline is not None:
        plot.bound(baseline)
    for share in (0.03, 0.27, 0.5, 0.73, 0.97) if length else (0.5,):
        plot.label(0.02 + 0.96 * share, f"{start + share * length:%Y-%m-%d}")
    return plot.picture(title, caption)


def pair_picture(pairs: PairMap) -> Picture:
    count, left, top = len(pairs.lines), 110, 76
    size = min(22, 640 / count)
    font = f'fill="#444" font-size="{min(10, size * 0.9):.1f}"'
    side = count * size
    parts = [f'<path d="M{left} {top}h{side:.1f}v{side:.1f}H{left}z" fill="#fff" stroke="#999"/>']
    shades: dict[str, list[str]] = {}
    crosses = []
    for row, column, share, is_bad in pairs.cells:
        depth = round(min(max(-share / 0.1, 0), 1) * 4) / 4
        fill = "#f3b5b0" if is_bad else f"rgb({196 - depth * 110:.0f},{216 - depth * 80:.0f},235)"
        corner = f"M{left + column * size:.1f} {top + row * size:.1f}"
        shades.setdefault(fill, []).append(f"{corner}h{size:.1f}v{size:.1f}h-{size:.1f}z")
        crosses += [f"{corner}l{size:.1f} {size:.1f}m0 -{size:.1f}l-{size:.1f} {size:.1f}"] * is_bad
    for fill, steps in shades.items():
        parts.append(f'<path d="{"".join(steps)}" fill="{fill}" stroke="#fff" stroke-width=".4"/>')
    parts.append(f'<path d="{"".join(crosses) or "M0 0"}" stroke="{FAULT}"/>')
    for number, (name, rack) in enumerate(pairs.lines):
        near, middle = number * size, (number + 0.8) * size
        turned = f'{font} transform="rotate(-90 {left + middle:.1f} {top - 4})"'
        parts.append(text(left - 4, top + middle, name[-16:], "end", font))
        parts.append(text(left + middle, top - 4, name[-12:], "start", turned))
        if rack and (not number or rack != pairs.lines[number - 1][1]):
            lines = f"M{left} {top + near:.1f}h{side + 50:.1f}M{left + near:.1f} {top}v{side:.1f}"
            parts.append(f'<path d="{lines}" stroke="#111" stroke-width=".7"/>')
            parts.append(text(left + side + 4, top + near + 11, rack[:16], "start"))
    caption = (
        "Rows send and columns receive. A stronger shade is slower, a cross is a bad pair, and a "
        "blank was never tested."
    )
    return Picture("Node pairs", caption, svg("Node pairs", 900, top + side + 6, parts), True)
