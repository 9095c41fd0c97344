"""The temperatures that findings and reports quote, small enough for a run's summary."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evidence.cards import Card
from evidence.measuring.facts import INLET, TEMPERATURES
from evidence.measuring.timeline import Line
from evidence.measuring.timelines import Timelines

_STRETCHES = 120


@dataclass(frozen=True)
class Trace:
    """A temperature in equal stretches of its run."""

    metric: str
    node: str
    card: Card | None
    #: The length of a stretch in seconds.
    step: float
    #: None for a stretch without a reading.
    highs: tuple[float | None, ...]

    def high_at(self, seconds: float) -> float | None:
        return self.highs[min(max(int(seconds / self.step), 0), len(self.highs) - 1)]


def traces(timelines: Timelines) -> Iterator[Trace]:
    """Of each card, the first of its temperatures that there is."""
    for node, timeline in timelines.by_node.items():
        length = max(timeline.length, 1)
        count = min(_STRETCHES, int(length))
        for key in dict.fromkeys((None, *timeline.cards, *timeline.constants)):
            card = timelines.cards.get((node, key or ""))
            for metric in TEMPERATURES:
                if line := timeline.line(key, metric):
                    highs = _highs(line, length / count, count)
                    yield Trace(metric, node, card, length / count, highs)
                    break
                # A reading with no place in time stands for the whole run.
                if key and (value := timeline.constant(key, metric)) is not None:
                    yield Trace(metric, node, card, length, (value,))
                    break


def inlet_range(timelines: Timelines) -> tuple[float, ...]:
    """The lowest and the highest reading on any node. Empty if there is none."""
    ends = [
        float(end)
        for timeline in timelines.by_node.values()
        for key in (None, *timeline.cards)
        if (line := timeline.line(key, INLET))
        for end in (line.values.min(), line.values.max())
    ]
    return (min(ends), max(ends)) if ends else ()


def _highs(line: Line, step: float, count: int) -> tuple[float | None, ...]:
    """A stretch without a reading holds the one before it, unless that is too long ago."""
    highs = np.full(count, np.nan)
    np.fmax.at(highs, np.minimum((line.seconds / step).astype(int), count - 1), line.values)
    if (is_empty := np.isnan(highs)).any():
        highs[is_empty] = line.at(np.arange(count, dtype=np.float64)[is_empty] * step)
    return tuple(None if value != value else value for value in highs.tolist())
