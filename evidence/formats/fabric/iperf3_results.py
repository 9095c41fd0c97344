"""One iperf3 test, whether it was printed as text or as JSON."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from evidence.formats.hardware.cells import Labels
from evidence.formats.reader import Collector
from evidence.metrics import METRICS


class Row(NamedTuple):
    """An interval, or one side's summary, of all streams together."""

    line: int
    rate: float
    unit: str
    #: Only where both ends send at once.
    direction: str | None
    #: None for an interval.
    side: str | None = None
    #: A summary's other figures, by metric.
    figures: tuple[tuple[str, float], ...] = ()


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    seconds: float = 0
    is_server: bool = False
    has_failed: bool = False


def report_results(results: Results, found: Collector) -> None:
    samples: Counter[str | None] = Counter()
    # A server, or a client that was stopped, prints 0 for the side that it never heard from.
    is_one_sided = results.is_server or results.has_failed
    has_rate = any(row.side and row.rate for row in results.rows)
    for row in results.rows:
        labels: Labels = {"direction": row.direction, "side": row.side}
        if row.side is None:
            labels = {**labels, "sample": samples[row.direction]}
            samples[row.direction] += 1
            found.add("net.interval_bandwidth", row.rate, row.unit, line=row.line, labels=labels)
        elif row.rate or not (is_one_sided and has_rate):
            found.add("net.bandwidth", row.rate, row.unit, line=row.line, labels=labels)
            for metric, value in row.figures:
                found.add(metric, value, METRICS[metric].unit, line=row.line, labels=labels)
