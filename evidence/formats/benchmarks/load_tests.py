"""What load tests share: requests that failed are quick, and flatter the other figures."""

from evidence.formats.benchmarks.scanning import Labels
from evidence.formats.reader import Collector
from evidence.outputs import Severity

SPEEDS = (
    "serve.latency",
    "serve.throughput",
    "serve.goodput",
    "serve.recent_latency",
    "serve.recent_throughput",
)
#: Fewer failures cannot move a 99th percentile far, and are left to the plan's own bounds.
_TOLERATED_PERCENT = 1


def check_failures(
    found: Collector,
    failed: float | None,
    total: float | None,
    line: int,
    *,
    what: str = "requests failed",
    labels: Labels | None = None,
) -> None:
    """Keep latencies and rates from passing if too much of the load failed."""
    if failed and total and 100 * failed > _TOLERATED_PERCENT * total:
        text = f"{failed:,.0f} of {total:,.0f} {what}"
        found.problem(Severity.FAILED, text, line=line, metrics=SPEEDS, labels=labels)


def add_error_rate(
    found: Collector, failed: float | None, total: float | None, line: int, labels: Labels
) -> None:
    if failed is not None and total is not None:
        found.add("serve.error_rate", failed / total if total else None, line=line, labels=labels)
