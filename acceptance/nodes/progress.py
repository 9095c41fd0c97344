"""The runs that a node need not make again."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from acceptance.common.database import in_batches
from acceptance.trials.models import Run, Trial
from acceptance.trials.repairs import repaired_nodes
from acceptance.trials.run_places import names_on
from acceptance.trials.verdicts.parts import outline_of, run_results
from acceptance.trials.verdicts.snapshot import joint_record
from evidence.judging.evaluation import RunResult, State
from evidence.runs.record import Repair


def done_runs(trial: Trial, node: str = "") -> Iterator[dict[str, Any]]:
    """Those that count towards their stage's repeats, or will once they are judged.

    The verdict may lag, so what the parties have agreed since is taken from the record.
    """
    if trial.plan is None:
        return
    plan, record, changed_at = trial.plan.plan, joint_record(trial), _last_changes(trial)
    repairs, evaluation = record.all(Repair), trial.evaluation
    is_same_plan = evaluation is not None and evaluation.plan_version_id == trial.plan_id
    names = (
        names_on(trial, plan, [node], record) if node else trial.runs.values_list("name", flat=True)
    )
    for run, result in _closed_runs(trial, names):
        own = record.filed(run.description)
        nodes = [plan.host_names.spelt(host) for host in own.hosts]
        is_spoilt = result is not None and result.state not in (State.VALID, State.PROFILED)
        # It may have been given more files since it was judged.
        if is_spoilt and evaluation and evaluation.manifests[run.name] == run.manifest_id:
            continue
        if own.rehearsal or own.diagnosis:
            continue
        if own.status != "completed" or own.stage in plan.burn_ins:
            continue
        is_admitted = is_same_plan and result is not None and result.admitted
        counts_from = None if is_admitted else record.counts_from(own.stage)
        if counts_from and record.added_since(own.stage, own.start).intersection(nodes):
            continue
        times = [counts_from, *map(changed_at.get, nodes)]
        if any(time and own.start < time for time in times) or repaired_nodes(plan, own, repairs):
            continue
        yield {"stage": own.stage, "nodes": _in_order(run, nodes), "gpus": list(own.gpus)}


def _closed_runs(trial: Trial, names: Iterable[str]) -> Iterator[tuple[Run, RunResult | None]]:
    """Each with how it was last judged."""
    for some in in_batches(names, 500):
        results = run_results(trial.evaluation, some) if trial.evaluation else {}
        for run in trial.runs.filter(name__in=some).exclude(manifest=None):
            yield run, results.get(run.name)


def _last_changes(trial: Trial) -> dict[str, datetime]:
    """When each node last showed other hardware or software, with no equivalence agreed."""
    changes = outline_of(trial.evaluation).changes if trial.evaluation else ()
    firsts = [pair for one in changes if not one.equivalent for pair in one.first_runs.items()]
    runs = trial.runs.filter(name__in=[name for _, name in firsts])
    starts = dict(runs.values_list("name", "started_at"))
    return {node: starts[name] for node, name in sorted(firsts, key=lambda pair: starts[pair[1]])}


def _in_order(run: Run, nodes: list[str]) -> list[str]:
    """A pair has its sender first."""
    sender = run.fields.get("labels", {}).get("src")
    return sorted(nodes, key=lambda node: node != sender)
