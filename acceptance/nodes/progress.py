"""The runs that a node need not make again."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from acceptance.trials.models import Run, Trial
from acceptance.trials.repairs import repaired_nodes
from acceptance.trials.verdicts.snapshot import joint_record
from evidence.judging.evaluation import State
from evidence.runs.record import Repair


def done_runs(trial: Trial, node: str = "") -> Iterator[dict[str, Any]]:
    """Those that count towards their stage's repeats, or will once they are judged.

    The verdict may lag, so what the parties have agreed since is taken from the record.
    """
    if trial.plan is None:
        return
    plan, record, changed_at = trial.plan.plan, joint_record(trial), _last_changes(trial)
    repairs, spoilt, asked = (
        record.all(Repair),
        _judged_as_no_repeat(trial),
        plan.host_names.spelt(node),
    )
    admitted = _admitted(trial)
    for run in trial.runs.exclude(manifest=None):
        own = record.filed(run.description)
        nodes = [plan.host_names.spelt(host) for host in own.hosts]
        if (node and asked not in nodes) or run.manifest_id in spoilt:
            continue
        if own.status != "completed" or own.rehearsal:
            continue
        counts_from = None if run.name in admitted else record.counts_from(own.stage)
        if counts_from and record.added_since(own.stage, own.start).intersection(nodes):
            continue
        times = [counts_from, *map(changed_at.get, nodes)]
        if any(time and own.start < time for time in times) or repaired_nodes(plan, own, repairs):
            continue
        yield {"stage": own.stage, "nodes": _in_order(run, nodes), "gpus": list(own.gpus)}


def _admitted(trial: Trial) -> set[str]:
    if trial.evaluation is None or trial.evaluation.plan_version_id != trial.plan_id:
        return set()
    return {run.id for run in trial.evaluation.result.runs if run.admitted}


def _judged_as_no_repeat(trial: Trial) -> set[str]:
    """The digests of those runs' manifests."""
    if trial.evaluation is None:
        return set()
    manifests = json.loads(trial.evaluation.evidence)["runs"]
    good = (State.VALID, State.PROFILED)
    return {manifests[run.id] for run in trial.evaluation.result.runs if run.state not in good}


def _last_changes(trial: Trial) -> dict[str, datetime]:
    """When each node last showed other hardware or software, with no equivalence agreed."""
    changes = trial.evaluation.result.changes if trial.evaluation else ()
    firsts = [pair for one in changes if not one.equivalent for pair in one.first_runs.items()]
    runs = trial.runs.filter(name__in=[name for _, name in firsts])
    starts = dict(runs.values_list("name", "started_at"))
    return {node: starts[name] for node, name in sorted(firsts, key=lambda pair: starts[pair[1]])}


def _in_order(run: Run, nodes: list[str]) -> list[str]:
    """A pair has its sender first."""
    sender = run.fields.get("labels", {}).get("src")
    return sorted(nodes, key=lambda node: node != sender)
