"""Measures a requirement in one run of a burn-in, keeping what its errors add up from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evidence.admission.admitted import AdmittedRun, Origin, Readings
from evidence.columns import Coded, Rows
from evidence.doubts import Doubt, Reason
from evidence.measuring import inheriting, selection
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
#: No log is saved so long after its run. Such a date has a wrong clock, or no year.
_LATEST_SECONDS = 30 * 86400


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
        tallies = list(_of_events(measurer, run, is_own=True))
        for pieces in filter(None, _other_events(run, rule)):
            tallies += _of_events(Measurer(plan, rule, run, pieces=pieces), run, is_own=False)
        logs = (one for one in run.outputs if one.snapshot == "before" and not one.objection)
        logged = {log.node for log in logs if log.node and rule.metric in log.watches}
        return replace(found, tallies=tuple(tallies), logged_before=tuple(sorted(logged)))
    if rule.statistic == "increase":
        return replace(found, tallies=tuple(measurer.findings.tallies))
    if broke_off(run.description, plan.stages[run.description.stage]):
        found = replace(found, doubts=(*found.doubts, *_failures(rule, run, found)))
    return replace(found, tallies=tuple(_of_sums(found))) if adds_up(plan, rule) else found


def _failures(rule: Requirement, run: AdmittedRun, found: Measurement) -> Iterator[Doubt]:
    """A result that is missing inherits no doubt, but its tool may have reported a failure."""
    lacking = {node for doubt in found.doubts for node in doubt.nodes}
    told = {doubt.source for doubt in found.doubts if doubt.reason is Reason.TOOL_FAILURE}
    for doubt in inheriting.doubts_on(run, rule):
        nodes = tuple(node for node in doubt.nodes if node in lacking)
        is_a_failure = doubt.reason is Reason.TOOL_FAILURE and not doubt.is_warning
        if is_a_failure and nodes and doubt.source not in told:
            told.add(doubt.source)
            yield Doubt(doubt.reason, doubt.what, nodes, doubt.source, doubt.remedy)


def _owed(plan: Plan, rule: Requirement, run: AdmittedRun, uptimes: Sequence[Uptime]) -> Owed:
    """An interruption is judged as one, and not again as a gap unless the plan asks for that."""
    if not rule.max_gap:
        return {one.node: one.stretches for one in uptimes}
    if broke_off(run.description, plan.stages[run.description.stage]):
        return {one.node: [(0, one.stretches[-1][1])] for one in uptimes if one.stretches}
    return {}


def _other_events(run: AdmittedRun, rule: Requirement) -> list[list[Readings]]:
    """Those of `before/`, and the timed ones that its other files show outside of the run."""
    found: dict[str | None, list[Readings]] = {"before": [], None: [], "after": []}
    for piece in selection.visible_pieces(run, rule):
        origin, seconds = piece.origins[0], piece.seconds
        snapshot, objection = origin.output.snapshot, origin.output.objection
        if objection and (objection.reason is Reason.ANOTHER_NODE or not origin.timed):
            continue
        # A log that does not cover the run still tells what happened on the node.
        own = replace(piece, origins=Coded.constant(_without_objection(origin), len(piece)))
        is_wanted = np.full(len(piece), snapshot == "before")
        if origin.timed:
            is_wanted |= (seconds < 0) | (seconds > run.end)
            is_wanted &= seconds < run.end + _LATEST_SECONDS
        if is_wanted.any():
            found[snapshot].append(own.take(is_wanted))
    return list(found.values())


def _without_objection(origin: Origin) -> Origin:
    if origin.output.objection is None:
        return origin
    return origin._replace(output=replace(origin.output, objection=None))


def _of_events(measurer: Measurer, run: AdmittedRun, *, is_own: bool) -> Iterator[Tally]:
    rule = measurer.window.requirement
    for sample in measurer.samples():
        sample = sample.take(chosen_by_value(sample, rule, Findings()) & sample.known)
        for rows in sample.figures().each() if len(sample) else ():
            counts = tuple(_counts(sample, rows, rule, run, is_own=is_own))
            source = sample.origins[rows[-1]].output.source
            cited = Citation(run.description.id, source.file, source.member, None)
            yield Tally(sample.subjects[rows[0]], sample.splits[rows[0]], cited, counts)


def _counts(
    sample: Sample, rows: Rows, rule: Requirement, run: AdmittedRun, *, is_own: bool
) -> Iterator[Count]:
    start, untold = run.description.start.timestamp(), 0
    events = list(events_among(sample, rows, metric_named(rule.metric)))
    for number, ((*what, stamp), times, words, row) in enumerate(reversed(events)):
        if not isinstance(stamp, str | int) or (number >= _MOST_EVENTS and is_own):
            untold += times
            continue
        origin, kind = sample.origins[row], " ".join(map(str, what))
        at = round(start + sample.seconds[row]) if origin.timed else None
        key = f"{kind} {stamp if isinstance(stamp, str) else at}"
        first = times if origin.output.snapshot == "before" else 0
        rise = times if is_own else 0
        yield Count(key, first, times, rise, words, at, int(sample.lines[row]), kind)
    if untold and is_own:
        yield Count(
            f"run {run.description.id}", 0, untold, untold, line=int(sample.lines[rows[-1]])
        )


def _of_sums(found: Measurement) -> Iterator[Tally]:
    figures = found.figures
    for row in np.flatnonzero(figures.has(Flag.JUDGED) & ~np.isnan(figures.numbers)):
        cited, amount = figures.citations[row], float(figures.amount(row))
        count = Count(f"run {cited.run}", 0, amount, amount, line=int(figures.lines[row]))
        yield Tally(figures.subjects[row], figures.splits[row], cited, (count,))
