"""A run's series, thinned to the size of a chart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evidence.cards import Card
from evidence.measuring.timeline import Line
from evidence.measuring.timelines import Timelines


@dataclass(frozen=True)
class Trace:
    """A series in equal stretches of its run. Keeping both extremes of each hides no dip."""

    metric: str
    node: str
    card: Card | None
    #: The length of a stretch in seconds, and None for one without a reading.
    step: float
    lows: tuple[float | None, ...] = ()
    highs: tuple[float | None, ...] = ()
    unit: str | None = None
    start: float = 0

    def high_at(self, seconds: float) -> float | None:
        return self.highs[min(max(int(seconds / self.step), 0), len(self.highs) - 1)]


def traces(timelines: Timelines, stretches: int, metrics: Sequence[str] = ()) -> Iterator[Trace]:
    """Of these metrics, or else of all."""
    for node, timeline in timelines.by_node.items():
        length = max(timeline.length, 1)
        count = min(stretches, int(length))
        for card, metric, line in _lines(timelines, node):
            if not metrics or metric in metrics:
                yield thinned(line, Trace(metric, node, card, length / count), count)
        for key, constants in timeline.constants.items():
            # A reading with no place in time stands for the whole run.
            for metric in (m for m in constants if m in metrics and not timeline.line(key, m)):
                value = (constants[metric],)
                yield Trace(metric, node, timelines.cards.get((node, key)), length, value, value)


def zoomed(timelines: Timelines, stretches: int, start: float, end: float) -> Iterator[Trace]:
    count = min(stretches, max(int(end - start), 1))
    for node in timelines.by_node:
        for card, metric, line in _lines(timelines, node):
            yield thinned(
                line, Trace(metric, node, card, (end - start) / count, start=start), count
            )


def _lines(timelines: Timelines, node: str) -> Iterator[tuple[Card | None, str, Line]]:
    timeline = timelines.by_node[node]
    for key, lines in timeline.cards.items():
        yield from ((timelines.cards[node, key], metric, line) for metric, line in lines.items())
    yield from ((None, metric, line) for metric, line in timeline.host.items())


def thinned(line: Line, empty: Trace, count: int) -> Trace:
    """A stretch without a reading holds the one before it, unless that is too long ago."""
    places = np.minimum(((line.seconds - empty.start) / empty.step).astype(int), count - 1)
    inside = (line.seconds >= empty.start) & (line.seconds <= empty.start + count * empty.step)
    lows, highs = np.full(count, np.nan), np.full(count, np.nan)
    np.fmin.at(lows, places[inside], line.values[inside])
    np.fmax.at(highs, places[inside], line.values[inside])
    held = line.at(empty.start + np.arange(count, dtype=np.float64) * empty.step)
    low, high = (
        tuple(None if v != v else v for v in np.where(np.isnan(own), held, own).tolist())
        for own in (lows, highs)
    )
    return replace(empty, lows=low, highs=high, unit=line.unit)
