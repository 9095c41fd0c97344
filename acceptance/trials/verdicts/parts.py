"""The parts of an evaluation that one page needs. Only a job reads the whole."""

import json
from collections.abc import Collection

from acceptance.trials.matrix import MatrixRow
from acceptance.trials.models import Evaluation
from acceptance.trials.reading.summaries import JUDGED, Summaries
from acceptance.trials.verdicts import owed
from acceptance.trials.verdicts.index import line_in, lines_of, read_lines, read_parts, snapshot_of
from evidence.judging import evaluation as results
from evidence.judging.burn_in.results import BurnInResult
from evidence.judging.diagnosis.results import Search
from evidence.judging.evaluation import RequirementResult, RunResult
from evidence.judging.files import file_result
from evidence.measuring.measured import MeasuredRun
from evidence.views.node_shares import Outline
from evidence.views.run_problems import RunProblem


def run_results(evaluation: Evaluation, names: Collection[str]) -> dict[str, RunResult]:
    """Those of these runs that it judged, in the order given. `files` may leave some out."""
    lines = read_lines(evaluation, "runs", names)
    return {name: RunResult.model_validate_json(line) for name, line in lines.items()}


def run_result(evaluation: Evaluation, name: str) -> RunResult | None:
    """With all its files."""
    result = run_results(evaluation, [name]).get(name)
    if result is None or not result.unlisted_files:
        return result
    (run,) = measured_runs(evaluation, [name])
    files = tuple(file_result(file, result.doubts) for file in run.files)
    return result.model_copy(update={"files": files, "unlisted_files": {}})


def measured_runs(evaluation: Evaluation, only: Collection[str] | None) -> list[MeasuredRun]:
    summaries = Summaries(evaluation.trial, evaluation.plan_version)
    return list(summaries.each(snapshot_of(evaluation, only), JUDGED))


def requirement_result(evaluation: Evaluation, name: str) -> RequirementResult | None:
    """With every failure and gap. Of a large order, only some passing values are listed."""
    texts = read_parts(evaluation, f"requirement {name}").values()
    return next(map(RequirementResult.model_validate_json, texts), None)


def row_of(evaluation: Evaluation, name: str) -> MatrixRow | None:
    """One requirement with all that is listed for it."""
    plan = evaluation.plan_version.plan
    requirement = next((one for one in plan.requirements if one.id == name), None)
    if requirement is None:
        return None
    return MatrixRow(plan, requirement, requirement_result(evaluation, name))


def problems_of(evaluation: Evaluation) -> results.Evaluation:
    """The brief, with every failure, gap and uncounted fault, also of each tranche.

    A requirement's `nodes` are only those that did not pass.
    """
    return results.Evaluation.model_validate_json(read_parts(evaluation, "problems")["problems"])


def runs_having(evaluation: Evaluation, problem: RunProblem) -> list[str]:
    (text,) = read_parts(evaluation, f"runs that are {problem}").values()
    names: list[str] = json.loads(text)
    return names


def burn_ins_of(evaluation: Evaluation) -> list[BurnInResult]:
    """With every node's timeline."""
    names = [f"burn-in {stage}" for stage in evaluation.plan_version.plan.burn_ins]
    texts = read_parts(evaluation, *names) if names else {}
    return [BurnInResult.model_validate_json(texts[name]) for name in names if name in texts]


def whole_search(evaluation: Evaluation, run: str) -> Search | None:
    """The search that this run is a test of, with all its tests."""
    if not evaluation.brief.searched:
        return None
    (table,) = read_parts(evaluation, "tests of searches").values()
    if not (line := line_in(table, run)):
        return None
    (text,) = read_parts(evaluation, f"search {json.loads(line)}").values()
    return Search.model_validate_json(text)


def outline_of(evaluation: Evaluation) -> Outline:
    return Outline.model_validate_json(read_parts(evaluation, "outline")["outline"])


def admissible_runs(evaluation: Evaluation) -> list[RunResult]:
    """Those that have `if_admitted`, in order, without their files, cards and preview."""
    lines = lines_of(read_parts(evaluation, "admissible")["admissible"])
    return list(map(RunResult.model_validate_json, lines))


def deliveries_of(evaluation: Evaluation) -> list[owed.Delivery]:
    plan = evaluation.plan_version.plan
    if not plan.artifacts:
        return []
    if text := read_parts(evaluation, "deliveries").get("deliveries"):
        return owed.from_text(plan, text)
    result = evaluation.result
    runs = measured_runs(evaluation, None) if result.is_abridged else ()
    return owed.deliveries(plan, result, evaluation.joint_record, runs)
