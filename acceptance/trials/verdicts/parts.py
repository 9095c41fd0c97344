"""The parts of an evaluation that one page needs. Only a job reads the whole."""

from collections.abc import Collection

from acceptance.trials.models import Evaluation
from evidence.judging.evaluation import RequirementResult, RunResult


def run_results(evaluation: Evaluation, names: Collection[str]) -> dict[str, RunResult]:
    """Those of these runs that it judged, each with all its files."""
    return {run.id: run for run in evaluation.result.runs if run.id in names}


def requirement_result(evaluation: Evaluation, name: str) -> RequirementResult | None:
    """With every failure and gap. Of a large order, only some passing values are listed."""
    return next((one for one in evaluation.result.requirements if one.id == name), None)
