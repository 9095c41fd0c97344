"""A burn-in's runs node by node, with their times in milliseconds since 1970."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from evidence.doubts import Doubt
from evidence.judging.counted_runs import CountedRun
from evidence.measuring.burn_in.uptime import Uptime
from evidence.spans import Span, milliseconds


def moment(time: datetime) -> int:
    return milliseconds(time.timestamp())


@dataclass(frozen=True)
class Part:
    """One run on one node."""

    run: CountedRun
    uptime: Uptime

    @cached_property
    def start(self) -> int:
        return moment(self.run.measured.run.start)

    @cached_property
    def end(self) -> int:
        """While it lasts, or if it states no end, that of its readings."""
        described = self.run.measured.run
        if described.end is None or described.status == "running":
            return self.start + (self.uptime.last_row or 0)
        return moment(described.end)

    @property
    def stretches(self) -> list[Span]:
        return self._dated(self.uptime.stretches)

    @property
    def heard(self) -> list[Span]:
        return self._dated(self.uptime.heard)

    @property
    def outside(self) -> list[Span]:
        return self._dated(self.uptime.outside)

    @property
    def rows(self) -> Span | None:
        """From the first row of its telemetry to the last."""
        first, last = self.uptime.first_row, self.uptime.last_row
        return None if first is None or last is None else (self.start + first, self.start + last)

    def _dated(self, some: Sequence[Span]) -> list[Span]:
        return [(self.start + first, self.start + last) for first, last in some]

    @property
    def doubts(self) -> list[Doubt]:
        """On its readings: from its own files, and from other runs and the record."""
        sources = (None, *self.uptime.sources)
        others = (d for d in self.run.doubts if d.source in sources and self.uptime.node in d.nodes)
        return [*self.uptime.doubts, *others]


def parts_by_node(runs: Sequence[CountedRun]) -> dict[str, list[Part]]:
    """Of all these runs, in order of time."""
    parts: dict[str, list[Part]] = {}
    for run in runs:
        for uptime in run.measured.uptimes:
            parts.setdefault(uptime.node, []).append(Part(run, uptime))
    return {node: sorted(own, key=lambda part: part.start) for node, own in parts.items()}
