"""The parts of an evaluation that one page needs. Only a job reads the whole."""

from collections.abc import Collection

from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts import owed
from evidence.judging import evaluation as results
from evidence.judging.evaluation import RequirementResult, RunResult


def run_results(evaluation: Evaluation, names: Collection[str]) -> dict[str, RunResult]:
    """Those of these runs that it judged, each with all its files."""
    return {run.id: run for run in evaluation.result.runs if run.id in names}


def requirement_result(evaluation: Evaluation, name: str) -> RequirementResult | None:
    """With every failure and gap. Of a large order, only some passing values are listed."""
    return next((one for one in evaluation.result.requirements if one.id == name), None)


def problems_of(evaluation: Evaluation) -> results.Evaluation:
    """The brief, with every failure, gap and uncounted fault, also of each tranche.

    A requirement's `nodes` are only those that did not pass. Pages also ask this of evaluations
    that were signed.
    """

    def cut(one: RequirementResult) -> RequirementResult:
        nodes = {node: own for node, own in one.nodes.items() if not own.passes}
        passing = {"values": (), "warned": (), "warnings": (), "worst_passing": {}}
        return one.model_copy(update=passing | {"nodes": nodes})

    whole = evaluation.result
    tranches = tuple(
        one.model_copy(update={"requirements": tuple(map(cut, one.requirements))})
        for one in whole.tranches
    )
    parts = {"requirements": tuple(map(cut, whole.requirements)), "tranches": tranches}
    return evaluation.brief.model_copy(update=parts | {"uncounted_faults": whole.uncounted_faults})


def admissible_runs(evaluation: Evaluation) -> list[RunResult]:
    """Those that have `if_admitted`, in order. Only that, `id` and `stage` are needed of each."""
    return [run for run in evaluation.result.runs if run.if_admitted]


def deliveries_of(evaluation: Evaluation) -> list[owed.Delivery]:
    """For the page of artifacts, which shows five files of each and how many more there are."""
    return owed.deliveries(evaluation)
