"""A figure is what it says it is: a reported mean or percentile stands in for nothing else."""

import math
from fractions import Fraction

import numpy as np

from evidence.admission.admitted import AdmittedRun
from evidence.columns import Coded, combined
from evidence.doubts import Reason
from evidence.measuring.sample import Findings, Sample
from evidence.metrics.spellings import label_key, plain_number
from evidence.outputs import OutputKind
from evidence.plan.requirement import Requirement

_LABELS = ("percentile", "stat", "statistic")
_STATISTICS = {"avg": "mean", "typical": "median", "p50": "median", "p100": "max", "peak": "max"}
_SPREADS = ("stddev", "stdev", "std", "variance")


def fewest_requests(rank: str) -> int:
    """At least one request must be able to lie beyond it: 100 for p99, 1,000 for p99.9."""
    return math.ceil(100 / (100 - Fraction(rank))) if Fraction(rank) < 100 else 1


def _statistic(percentile: str | None, stat: str | None) -> str | None:
    """The statistic that a reading is, as plans name it. None for a raw value."""
    if percentile and (rank := plain_number(percentile.lstrip("pP").rstrip("%th"))):
        name = f"p{float(rank.number):g}"
    elif stat or percentile:
        name = str(label_key(stat or percentile or ""))
    else:
        return None
    return _STATISTICS.get(name, name)


def _statistics(sample: Sample) -> Coded[str | None]:
    return combined(*map(sample.label, _LABELS)).map(
        lambda texts: _statistic(texts[0], texts[1] or texts[2])
    )


def as_reported(sample: Sample, rule: Requirement, findings: Findings) -> tuple[Sample, Sample]:
    """The readings to reduce by the statistic, and those that each already are that statistic."""
    nothing = sample.take(np.zeros(0, np.intp))
    if sample.labels.keys().isdisjoint(_LABELS):
        return sample, nothing
    statistics = _statistics(sample)
    is_raw = statistics.test(lambda name: name is None)
    if any(label in (*rule.where, *rule.by) for label in _LABELS):
        # The plan chose the tool's figures. Percentiles can be ranked, but not averaged.
        is_ranked = sample.label("percentile").test(bool)
        is_one_kind = len(statistics.used()) == 1 or any(name in rule.by for name in _LABELS)
        if rule.statistic in ("every", "last", "min", "max") or (
            is_one_kind and not is_ranked.any()
        ):
            return sample, nothing
        return nothing, sample
    figures = sample.figures()
    if rule.statistic in ("every", "last"):
        # A figure that the tool did not work out, such as a peak, is not asked for.
        told = sample.known | ~figures.having(sample.known)[figures.ids]
        is_a_value = statistics.test(lambda name: name not in _SPREADS)
        if rule.relative_to or rule.has_spread or rule.across or rule.informational:
            # Like is compared with like: the mean, or else the median.
            for middle in ("median", "mean"):
                is_it = statistics.test({middle}.__contains__) & sample.known
                is_a_value = np.where(figures.having(is_it)[figures.ids], is_it, is_a_value)
        return sample.take(is_raw | (told & is_a_value)), nothing
    name = "mean" if rule.statistic == "sum" else _statistic(None, rule.statistic)
    if name and name[0] == "p":
        name = _statistic(name, None)
    fits = statistics.test(lambda one: one == name) & sample.known
    if _is_bounded_by_any(rule):
        others = statistics.test(lambda one: one is not None and one not in _SPREADS) & sample.known
        fits |= others & ~figures.having(fits)[figures.ids]
    lacking = ~figures.having(fits | is_raw)
    what = f"the tool reports no {rule.statistic}, and none follows from its other figures"
    remedy = "Have the tool report it, or agree on a figure that it reports, under `where`"
    findings.add(sample, figures.firsts[lacking], Reason.NO_DATA, what, remedy)
    if rule.statistic in ("min", "max"):
        return sample.take(is_raw | fits), nothing
    if rule.statistic == "sum":
        return sample.take(is_raw | (fits & ~figures.having(is_raw)[figures.ids])), nothing
    return sample.take(is_raw), sample.take(fits)


def _is_bounded_by_any(rule: Requirement) -> bool:
    """If any figure reaches a floor, so does the maximum; and likewise the minimum."""
    sides = {"max": {"at_least", "above"}, "min": {"at_most", "below"}}.get(rule.statistic, set())
    return (
        bool(rule.limits)
        and rule.bound_keys <= sides
        and not (rule.relative_to or rule.tells_values_apart)
    )


def check_directions(sample: Sample, rule: Requirement, command: str, findings: Findings) -> None:
    """perftest adds both directions up under `-b`. That meets a floor only if it was agreed."""
    is_agreed = "direction" in (*rule.where, *rule.by) or {"-b", "--bidirectional"} & {
        *command.split()
    }
    if rule.metric == "rdma.bandwidth" and not (is_agreed or rule.relative_to):
        figures = sample.figures()
        one_way = figures.having(sample.label("direction").test(lambda d: d != "bidirectional"))
        what = "it is the sum of both directions"
        remedy = "Add a test in one direction, or agree `where: {direction: bidirectional}`"
        findings.add(sample, figures.firsts[~one_way], Reason.NO_DATA, what, remedy)


def check_requests(sample: Sample, rule: Requirement, run: AdmittedRun, findings: Findings) -> None:
    """A percentile of latencies needs enough requests behind it."""
    if rule.metric != "serve.latency":
        return
    statistics, asked = _statistics(sample), rule.statistic.replace("median", "p50")
    raw = sample.take(statistics.test(lambda name: name is None))
    for rows in raw.figures().each() if asked[0] == "p" else ():
        _note_shortfall(raw, rows, asked[1:], len(rows), findings)
    for row, name in enumerate(statistics):
        rank = (name or "").replace("median", "p50")[1:]
        if rank.replace(".", "", 1).isdecimal():
            count = _requests_behind(sample, row, run)
            # A table holds a person's summary, with no place for the count.
            if count is not None or sample.origins[row].output.kind is not OutputKind.TABLE:
                _note_shortfall(sample, np.array([row]), rank, count or 0, findings)


def _requests_behind(sample: Sample, row: int, run: AdmittedRun) -> int | None:
    """The count that the same output gives for the same test. A running count ends highest."""
    origin, counts = sample.origins[row], []
    for piece in run.pieces("serve.requests", frozenset()):
        if piece.origins[0].output is origin.output:
            for label in piece.labels.keys() & sample.labels.keys():
                piece = piece.take(
                    piece.labels[label].test({None, sample.labels[label][row]}.__contains__)
                )
            counts += piece.numbers[~np.isnan(piece.numbers)].tolist()
    if not counts:
        return None
    return int(max(counts) if origin.timed or sample.label("test")[row] else min(counts))


def _note_shortfall(
    sample: Sample, rows: np.ndarray, rank: str, count: int, findings: Findings
) -> None:
    if count < (fewest := fewest_requests(rank)):
        what = f"percentile {rank} needs {fewest:,} requests, and the file shows {count or 'none'}"
        findings.add(sample, rows[:1], Reason.TOO_FEW_SAMPLES, what, "Repeat it with more")
