"""Finds a trial's runs by the stage and nodes where they are judged, without loading the others."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from acceptance.common.database import in_batches
from acceptance.trials.models import Run, RunNode, Trial
from acceptance.trials.verdicts.snapshot import refilings
from evidence.hosts import stem_of
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription
from evidence.runs.record import Record, Refiled


def field_text(name: str) -> Cast:
    """One key of a run's description. Read as JSON, SQLite would make a number of `7`."""
    return Cast(KT(f"fields__{name}"), TextField())


def _last_refilings(record: Record) -> dict[str, Refiled]:
    return {entry.run: entry for entry in record.all(Refiled)}


def runs_in(trial: Trial, stage: str, record: Record) -> QuerySet[Run]:
    moved = _last_refilings(record)
    stayed = Q(stage=stage) & ~Q(name__in=moved)
    came = Q(name__in=[name for name, entry in moved.items() if entry.stage == stage])
    return trial.runs.filter(stayed | came)


def stages_with_runs(trial: Trial, record: Record) -> list[str]:
    moved = _last_refilings(record)
    stayed = trial.runs.exclude(name__in=moved).order_by()
    stages = stayed.values_list("stage", flat=True).distinct()
    return sorted({*stages, *(entry.stage for entry in moved.values())})


def registered_nodes(trial: Trial, plan: Plan, names: Collection[str]) -> dict[str, set[str]]:
    """Of each of these runs, as the plan spells them."""
    places = defaultdict(set)
    for some in in_batches(names, 500):
        rows = RunNode.objects.filter(run__trial=trial, run__name__in=some)
        for name, node in rows.values_list("run__name", "name"):
            places[name].add(plan.host_names.spelt(node))
    return places


def names_on(trial: Trial, plan: Plan, nodes: Collection[str], record: Record) -> list[str]:
    """Of the runs that are judged on any of these nodes."""
    spelt, moved = plan.host_names.spelt, _last_refilings(record)
    wanted = set(map(spelt, nodes))
    names = {name for name, entry in moved.items() if wanted & set(map(spelt, entry.nodes))}
    for stems in in_batches(set(map(stem_of, wanted)), 500):
        rows = RunNode.objects.filter(trial=trial, stem__in=stems).values_list("run__name", "name")
        names.update(name for name, node in rows if spelt(node) in wanted and name not in moved)
    return sorted(names)


def runs_on(trial: Trial, plan: Plan, nodes: Collection[str]) -> list[RunDescription]:
    """As they are filed, in order of time."""
    record = refilings(trial)
    batches = in_batches(names_on(trial, plan, nodes, record), 500)
    rows = (run for names in batches for run in trial.runs.filter(name__in=names))
    runs = [record.filed(run.description) for run in rows]
    return sorted(runs, key=lambda run: (run.start, run.id))
