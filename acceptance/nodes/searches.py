"""What an agent is told of the search for a culprit: enough to choose the next tests."""

from typing import Any

from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.services.rounds import latest_run_of
from acceptance.trials.verdicts.index import snapshot_of
from acceptance.trials.verdicts.parts import whole_search
from acceptance.trials.verdicts.snapshot import joint_record


def search_so_far(trial: Trial, stage: str) -> dict[str, Any]:
    """All of it comes from the verdict, which rests only on files that both parties may read."""
    told: dict[str, Any] = {"is_judged": True, "run": None, "outcome": None, "unit": None}
    told |= {"tests": [], "conclusion": ""}
    if (latest := latest_run_of(trial, stage)) is None:
        return told
    own, evaluation = latest.trial, latest.trial.evaluation
    if evaluation is None or (own.is_evaluating and _has_changed(own, evaluation, stage)):
        return told | {"is_judged": False}
    open_ones = (one for one in evaluation.brief.searches if one.stage == stage and one.is_open)
    if (search := next(open_ones, None)) is None:
        return told
    if search.origin:
        told |= {"run": search.origin.run, "outcome": search.origin.outcome}
    whole = whole_search(evaluation, search.id)
    for_people = {"why", "explained_by"}
    tests = [t.model_dump(mode="json", exclude=for_people) for t in whole.tests] if whole else []
    return told | {"tests": tests, "unit": search.unit, "conclusion": search.sentence}


def _has_changed(trial: Trial, evaluation: Evaluation, stage: str) -> bool:
    """Other stages' uploads may keep a trial busy for hours, and need not be waited for."""
    if evaluation.plan_version_id != trial.plan_id or evaluation.joint_record != joint_record(
        trial
    ):
        return True
    runs = trial.runs.filter(stage=stage).exclude(manifest=None)
    closed = dict(runs.values_list("name", "manifest"))
    return snapshot_of(evaluation, closed).manifests != closed
