"""What the Runs page lists: the runs of a stage, on a server, or with a problem."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Length

from acceptance.common.database import in_batches
from acceptance.trials.models import Run, Trial
from acceptance.trials.run_places import names_on, runs_in
from acceptance.trials.storing.embargoes import plan_for_runs
from acceptance.trials.verdicts.parts import runs_having
from evidence.runs.record import Record
from evidence.views.run_problems import RunProblem


@dataclass(frozen=True)
class RunFilter:
    stage: str
    node: str
    problem: RunProblem | None

    @classmethod
    def asked_in(cls, query: Mapping[str, Any]) -> "RunFilter":
        stage, node = (query.get(key, "").replace("\0", "") for key in ("stage", "node"))
        problem = next((one for one in RunProblem if one == query.get("problem")), None)
        return cls(stage, node.strip(), problem)

    def __bool__(self) -> bool:
        return bool(self.stage or self.node or self.problem)

    def names(self, trial: Trial, record: Record) -> "list[str] | QuerySet[Run, str]":
        """In order of time. Of runs that began together, r2 comes before r10."""
        runs = runs_in(trial, self.stage, record) if self.stage else trial.runs.all()
        if (wanted := self._wanted(trial, record)) is None:
            ordered = runs.order_by("started_at", Length("name"), "name")
            return ordered.values_list("name", flat=True)
        starts: dict[str, datetime] = {}
        for some in in_batches(wanted, 500):
            starts.update(runs.filter(name__in=some).order_by().values_list("name", "started_at"))
        return sorted(starts, key=lambda name: (starts[name], len(name), name))

    def _wanted(self, trial: Trial, record: Record) -> set[str] | None:
        """None if neither a server nor a problem is asked for."""
        found = []
        if self.node:
            plan, node = plan_for_runs(trial), trial.node_named(self.node) or self.node
            found.append(set(names_on(trial, plan, [node], record) if plan else ()))
        if self.problem:
            evaluation = trial.evaluation
            found.append(set(runs_having(evaluation, self.problem) if evaluation else ()))
        return set.intersection(*found) if found else None
