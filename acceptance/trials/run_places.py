"""Finds a trial's runs by the stage and nodes where they are judged, without loading the others."""

import json
from collections.abc import Collection
from functools import cache

from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from acceptance.common.database import in_batches
from acceptance.trials.models import Run, Trial
from acceptance.trials.verdicts.snapshot import refilings
from evidence.hosts import expand_hosts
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
    runs: QuerySet[Run] = trial.runs.alias(stage=field_text("stage")).filter(stayed | came)
    return runs


def stages_with_runs(trial: Trial, record: Record) -> list[str]:
    moved = _last_refilings(record)
    stayed = trial.runs.exclude(name__in=moved).order_by()
    stages = stayed.values_list(field_text("stage"), flat=True).distinct()
    return sorted({*stages, *(entry.stage for entry in moved.values())})


def registered_nodes(trial: Trial, plan: Plan) -> dict[str, frozenset[str]]:
    """Of each run, as the plan spells them."""

    @cache
    def spelt(node: str | None, nodes: str | None) -> frozenset[str]:
        hosts = expand_hosts(json.loads(nodes or "[]") or node)
        return frozenset(map(plan.host_names.spelt, hosts))

    rows = trial.runs.order_by().values_list("name", field_text("node"), field_text("nodes"))
    return {name: spelt(node, nodes) for name, node, nodes in rows}


def names_on(trial: Trial, plan: Plan, nodes: Collection[str], record: Record) -> list[str]:
    """Of the runs that are judged on any of these nodes."""
    spelt = plan.host_names.spelt
    wanted, places = set(map(spelt, nodes)), registered_nodes(trial, plan)
    for name, entry in _last_refilings(record).items():
        places[name] = frozenset(map(spelt, entry.nodes))
    return [name for name, filed in places.items() if not wanted.isdisjoint(filed)]


def runs_on(trial: Trial, plan: Plan, nodes: Collection[str]) -> list[RunDescription]:
    """As they are filed, in order of time."""
    record = refilings(trial)
    batches = in_batches(names_on(trial, plan, nodes, record), 500)
    rows = (run for names in batches for run in trial.runs.filter(name__in=names))
    runs = [record.filed(run.description) for run in rows]
    return sorted(runs, key=lambda run: (run.start, run.id))
