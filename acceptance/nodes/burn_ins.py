"""How much longer each node's agent should go on with a burn-in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from acceptance.common import clock
from acceptance.common.database import in_batches
from acceptance.trials.models import Trial
from acceptance.trials.repairs import repaired_nodes
from acceptance.trials.run_places import names_on, runs_in
from acceptance.trials.verdicts.parts import burn_ins_of, run_results
from acceptance.trials.verdicts.snapshot import joint_record
from evidence import spans
from evidence.judging.burn_in.parts import moment
from evidence.judging.burn_in.results import WindowResult
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription
from evidence.runs.record import Record, Repair

#: A node that has rested for so long after its window is not asked to make up for lost time.
_RESTED = timedelta(hours=1)


def burn_ins_left(trial: Trial, node: str = "") -> Iterator[dict[str, Any]]:
    """For the nodes that have begun. The verdict may lag, so the runs and the record come first."""
    if trial.plan is None or not (plan := trial.plan.plan).burn_ins:
        return
    record = joint_record(trial)
    judged = {
        (one.stage, window.node): window
        for one in (burn_ins_of(trial.evaluation) if trial.evaluation else ())
        for window in one.nodes
    }
    for stage in plan.burn_ins:
        length = plan.stages[stage].window
        assert length
        for name, runs in _counting(trial, plan, record, stage, node).items():
            left = _seconds_left(float(length.amount), runs, judged.get((stage, name)))
            yield {"stage": stage, "node": name, "seconds_left": left}


def _counting(
    trial: Trial, plan: Plan, record: Record, stage: str, node: str
) -> dict[str, list[RunDescription]]:
    """The closed runs of each node's present window."""
    closed = runs_in(trial, stage, record).exclude(manifest=None)
    names = names_on(trial, plan, [node], record) if node else closed.values_list("name", flat=True)
    counts_from, repairs = record.counts_from(stage), record.all(Repair)
    found: dict[str, list[RunDescription]] = defaultdict(list)
    for some in in_batches(names, 500):
        results = run_results(trial.evaluation, some) if trial.evaluation else {}
        for run in closed.filter(name__in=some):
            own, result = record.filed(run.description), results.get(run.name)
            is_early = counts_from and own.start < counts_from and not (result and result.admitted)
            if is_early or (not result.counted if result else own.rehearsal or own.diagnosis):
                continue
            repaired = repaired_nodes(plan, own, repairs)
            for name in set(map(plan.host_names.spelt, own.hosts)).difference(repaired):
                found[name].append(own)
    return found


def _seconds_left(
    length: float, runs: Sequence[RunDescription], judged: WindowResult | None
) -> float:
    ran = spans.joined((moment(run.start), moment(run.end or run.start)) for run in runs)
    last = max(runs, key=lambda run: run.end or run.start)
    left = length - spans.length(ran) / 1000
    if judged and moment(judged.opened) == ran[0][0]:
        to_the_end = (moment(judged.ends) - ran[-1][1]) / 1000
        has_rested = clock.now() - (last.end or last.start) > _RESTED
        left = to_the_end if to_the_end <= 0 and has_rested else max(left, to_the_end)
    # Only a later run can show the counters and logs that an aborted one left unread.
    return max(left, 1 if last.status == "aborted" else 0)
