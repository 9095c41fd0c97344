"""Measures a requirement in one run of a burn-in, keeping what its errors add up from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evidence.admission.admitted import AdmittedRun, Readings
from evidence.columns import Rows
from evidence.measuring.burn_in.uptime import Uptime, broke_off
from evidence.measuring.choosing import chosen_by_value
from evidence.measuring.counting import events_among
from evidence.measuring.figures import NO_FIGURES, Citation, Count, Flag, Measurement, Tally
from evidence.measuring.measure import Measurer
from evidence.measuring.sample import Findings, Sample
from evidence.measuring.window import Owed
from evidence.metrics import Kind, metric_named
from evidence.plan import burn_in
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan

#: Of a flood of events, so many are told apart. The rest count as new.
_MOST_EVENTS = 500


def counts_events(plan: Plan, rule: Requirement) -> bool:
    is_a_patterns = any(one.event and one.metric == rule.metric for one in plan.patterns)
    is_an_event = is_a_patterns or metric_named(rule.metric).kind is Kind.EVENT
    return rule.statistic == "count" and is_an_event


def adds_up(plan: Plan, rule: Requirement) -> bool:
    """Whether its limit is on the whole window, rather than on each run."""
    is_a_sum = rule.statistic == "sum" and metric_named(rule.metric).reports_faults
    return is_a_sum or rule.statistic == "increase" or counts_events(plan, rule)


def measure_in_a_window(
    plan: Plan, rule: Requirement, run: AdmittedRun, uptimes: Sequence[Uptime]
) -> Measurement:
    if rule.metric in burn_in.FIGURES:
        return Measurement(NO_FIGURES, ())  # only all of a node's runs together give these
    measurer = Measurer(plan, rule, run, _owed(plan, rule, run, uptimes))
    found = measurer.measurement()
    if counts_events(plan, rule):
        tallies = list(_of_events(measurer, run, is_earlier=False))
        if earlier := _events_before(run, rule.metric):
            as_if = replace(run, events=lambda _: earlier)
            tallies += _of_events(Measurer(plan, rule, as_if), run, is_earlier=True)
        logs = (one for one in run.outputs if one.snapshot == "before" and not one.objection)
        logged = {log.node for log in logs if log.node and rule.metric in log.watches}
        return replace(found, tallies=tuple(tallies), logged_before=tuple(sorted(logged)))
    if rule.statistic == "increase":
        return replace(found, tallies=tuple(measurer.findings.tallies))
    return replace(found, tallies=tuple(_of_sums(found))) if adds_up(plan, rule) else found


def _owed(plan: Plan, rule: Requirement, run: AdmittedRun, uptimes: Sequence[Uptime]) -> Owed:
    """An interruption is judged as one, and not again as a gap unless the plan asks for that."""
    if not rule.max_gap:
        return {one.node: one.stretches for one in uptimes}
    if broke_off(run.description, plan.stages[run.description.stage]):
        return {one.node: [(0, one.stretches[-1][1])] for one in uptimes if one.stretches}
    return {}


def _events_before(run: AdmittedRun, metric: str) -> Readings | None:
    """One of them may have happened since the node's previous run ended."""
    pieces = [
        piece
        for piece in run.pieces(metric, frozenset())
        if piece.origins[0].output.snapshot == "before" and not piece.origins[0].output.objection
    ]
    return Readings.join(pieces) if pieces else None


def _of_events(measurer: Measurer, run: AdmittedRun, *, is_earlier: bool) -> Iterator[Tally]:
    rule = measurer.window.requirement
    for sample in measurer.samples():
        sample = sample.take(chosen_by_value(sample, rule, Findings()) & sample.known)
        for rows in sample.figures().each() if len(sample) else ():
            counts = tuple(_counts(sample, rows, rule, run, is_earlier=is_earlier))
            source = sample.origins[rows[-1]].output.source
            cited = Citation(run.description.id, source.file, source.member, None)
            yield Tally(sample.subjects[rows[0]], sample.splits[rows[0]], cited, counts)


def _counts(
    sample: Sample, rows: Rows, rule: Requirement, run: AdmittedRun, *, is_earlier: bool
) -> Iterator[Count]:
    start, untold = run.description.start.timestamp(), 0
    events = list(events_among(sample, rows, metric_named(rule.metric)))
    for number, ((*what, stamp), times, words, row) in enumerate(reversed(events)):
        if not isinstance(stamp, str | int) or (number >= _MOST_EVENTS and not is_earlier):
            untold += times
            continue
        at = round(start + sample.seconds[row]) if sample.origins[row].timed else None
        key = " ".join(map(str, (*what, stamp if isinstance(stamp, str) else at)))
        first, rise = (times, 0) if is_earlier else (0, times)
        yield Count(key, first, times, rise, words, at, int(sample.lines[row]))
    if untold and not is_earlier:
        yield Count(
            f"run {run.description.id}", 0, untold, untold, line=int(sample.lines[rows[-1]])
        )


def _of_sums(found: Measurement) -> Iterator[Tally]:
    figures = found.figures
    for row in np.flatnonzero(figures.has(Flag.JUDGED) & ~np.isnan(figures.numbers)):
        cited, amount = figures.citations[row], float(figures.amount(row))
        count = Count(f"run {cited.run}", 0, amount, amount, line=int(figures.lines[row]))
        yield Tally(figures.subjects[row], figures.splits[row], cited, (count,))
