"""A percentile that a tool reported is used as it is, and needs enough requests behind it."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from evidence.plan.requirement import Requirement
from evidence.rules.series import Series, same_label

LATENCY = "serve.latency"


def fewest_requests(rank: str) -> int:
    """At least one request must be able to lie beyond it: 100 for p99, 1,000 for p99.9."""
    return math.ceil(100 / (100 - Fraction(rank))) if Fraction(rank) < 100 else 1


def _rank(statistic: str) -> str | None:
    return "50" if statistic == "median" else statistic[1:] if statistic[0] == "p" else None


def as_reported(requirement: Requirement, series: Sequence[Series]) -> list[Series] | None:
    """The tool's own figures for the statistic, each to be judged. None for raw values."""
    statistic, ranked = requirement.statistic, [s for s in series if "percentile" in s.labels]
    if not ranked or statistic in ("every", "last", "min", "max"):
        return None
    if "percentile" in (*requirement.where, *requirement.by):
        return ranked
    if rank := _rank(statistic):
        return [one for one in ranked if same_label(one.labels["percentile"], rank)]
    return [one for one in series if statistic == "mean" and one.labels.get("stat") == "avg"]


def shortfalls(requirement: Requirement, series: Sequence[Series]) -> Iterator[str]:
    if requirement.metric != LATENCY:
        return
    raw = sum(
        len(one.readings) for one in series if one.labels.keys().isdisjoint(("percentile", "stat"))
    )
    if raw and (rank := _rank(requirement.statistic)) and raw < fewest_requests(rank):
        yield f"percentile {rank} needs {fewest_requests(rank):,} requests, and there are {raw:,}"
    for one in series:
        rank = one.labels.get("percentile", "")
        if rank.replace(".", "", 1).isdecimal():
            for count in (count for count in _requests(one) if count < fewest_requests(rank)):
                yield (
                    f"percentile {rank} needs {fewest_requests(rank):,} requests, and there are "
                    f"{count:,}"
                )


def _requests(series: Series) -> Iterator[int]:
    """The count that the same output gives for the same test. A running count ends highest."""
    for output in series.readings.outputs:
        counts = [
            one["value"]
            for batch in output.batches("serve.requests")
            for one in batch.observations()
            if type(one["value"]) is int
            if all(series.labels.get(name, text) == text for name, text in one["labels"].items())
        ]
        if counts:
            yield max(counts) if series.timed or "test" in series.labels else min(counts)
