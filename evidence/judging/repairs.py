"""A repair that is dated inside a run supersedes it, but mends nothing that came afterwards."""

import math
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime

from evidence.doubts import Doubt, Reason
from evidence.judging.counted_runs import CountedRun, repaired_nodes
from evidence.judging.evaluation import UncountedFault
from evidence.judging.requirement import Trial
from evidence.judging.uncounted import Uncounted
from evidence.metrics import family
from evidence.runs.record import Repair

#: People type a repair's time to the minute.
_ROUNDING_SECONDS = 60
#: These tell of the test, which the repair itself upsets, and of no fault.
_OF_THE_TEST = ("burn_in", "validity")
_REMEDY = "Record the repair that mended this, at the time when it was finished"


def faults_after_repairs(trial: Trial) -> dict[str, list[Doubt]]:
    """By stage, a doubt for each node that may have failed after its last repair."""
    repaired = _repaired_meanwhile(trial)
    if not repaired:
        return {}
    names = {name for name, _ in repaired}
    runs = {run.id: run for run in trial.runs if run.judged or run.id in names}
    of_the_test = {one.id for one in trial.plan.requirements if family(one.metric) in _OF_THE_TEST}
    doubts: dict[str, list[Doubt]] = defaultdict(list)
    for fault in Uncounted(replace(trial, runs=list(runs.values()))).faults:
        for node in fault.nodes if fault.requirement not in of_the_test else ():
            at = repaired.get(key := (fault.run or "", node))
            if at and _may_follow(run := runs[key[0]], node, fault, at):
                del repaired[key]
                what = (
                    f"run {run.id} went on after the repair of {node} at "
                    f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC, and shows a fault that may have "
                    f"come afterwards ({fault.message})"
                )
                doubts[run.stage].append(Doubt(Reason.CONFLICTING, what, (node,), remedy=_REMEDY))
    return doubts


def _repaired_meanwhile(trial: Trial) -> dict[tuple[str, str], datetime]:
    """By run and node, the time of the last repair, where the run had not ended by then."""
    repairs: dict[str, list[Repair]] = defaultdict(list)
    for repair in trial.record.all(Repair):
        for node in repaired_nodes(trial.plan, repair):
            repairs[node].append(repair)
    found = {}
    for run in trial.runs:
        end = run.measured.run.end
        for node in run.mended:
            at = max(one.at for one in repairs[node] if one.covers(run.stage))
            if end is None or at < end:
                found[run.id, node] = at
    return found


def _may_follow(run: CountedRun, node: str, fault: UncountedFault, at: datetime) -> bool:
    described, measurement = run.measured.run, run.measured.measurements.get(fault.requirement)
    tallies = measurement.tallies if measurement else ()
    counts = [count for one in tallies if node in one.subject.nodes for count in one.counts]
    if any(count.at is not None and count.at > at.timestamp() for count in counts):
        return True
    # Only a burn-in keeps the time of each event.
    if counts and all(count.at is not None for count in counts):
        return False
    since = at.timestamp() - described.start.timestamp()
    if fault.seconds is not None and since < fault.seconds < math.inf:
        return True
    return (described.seconds or 0) > since + _ROUNDING_SECONDS
