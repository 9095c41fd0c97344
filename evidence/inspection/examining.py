"""Judges runs against the plan that is written for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from evidence.admission.admit import admit
from evidence.doubts import Doubt, Reason
from evidence.inspection import planning
from evidence.inspection.checks import checks_for
from evidence.inspection.hardware import Hardware, like_hardware
from evidence.inspection.planning import Chosen
from evidence.inspection.survey import Survey, surveys_of
from evidence.judging.evaluation import Evaluation, RequirementResult
from evidence.judging.judge import judge
from evidence.measuring.counted import Counted, counted_readings
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.run import measure_run
from evidence.measuring.sharing import Sharing
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.runs.folder import Run, files_of, first_node
from evidence.workers import Step, Workers


class _Checked(NamedTuple):
    measured: MeasuredRun
    counted: dict[tuple[str, str], list[Counted]]
    doubts: list[Doubt]


@dataclass(frozen=True)
class Examination:
    plan: Plan
    #: Most requirements list only the values that fail.
    evaluation: Evaluation
    groups: Sequence[Hardware]
    chosen: Sequence[Chosen]
    #: By a requirement's id in the draft, and by run.
    counted: dict[tuple[str, str], list[Counted]]
    #: What each run's files show against themselves, by its id. Copies in other runs are apart.
    doubts: dict[str, list[Doubt]]

    @cached_property
    def hardware_of(self) -> dict[str, Hardware]:
        return {node: group for group in self.groups for node in group.surveys}

    def survey(self, node: str) -> Survey:
        return self.hardware_of[node].surveys[node]

    def results(self) -> Iterator[tuple[Chosen, Requirement, RequirementResult]]:
        return zip(self.chosen, self.plan.requirements, self.evaluation.requirements, strict=False)


def examine(
    nodes: Sequence[str],
    runs: Sequence[Run],
    workers: Workers,
    *,
    as_peers: bool = True,
) -> Examination:
    """Without `as_peers`, nothing is known of how the nodes belong together."""
    stages = planning.stages_of(run.description for run in runs)
    surveys = {node: Survey() for node in nodes}
    blank = planning.plan_of([Hardware("", 0, surveys)], 0, stages, ())
    look = partial(_surveyed, blank, frozenset(nodes))
    with workers.map("Looking through the results", look, runs, files_of, first_node) as found:
        for run, own in zip(runs, found, strict=True):
            for node, survey in own.items():
                surveys[node].add(survey, run.description.stage)
    groups = like_hardware(surveys)
    checks = {
        group: [one for one in checks_for(group) if as_peers or not one.needs_peers]
        for group in groups
    }
    candidates = planning.candidates(checks)
    drafted = {one.requirement["id"]: one.requirement for one in candidates}
    cards = planning.cards_per_node(groups, drafted.values())
    draft = planning.plan_of(groups, cards, stages, drafted.values())
    measured, doubts = [], {}
    counted: dict[tuple[str, str], list[Counted]] = {}
    sharing, check = Sharing(), partial(_checked, draft)
    with workers.map("Checking the results", check, runs, files_of, first_node) as checked:
        for one in checked:
            measured.append(sharing.shared(one.measured))
            counted |= one.counted
            doubts[one.measured.run.id] = one.doubts
    workers.progress(Step("Comparing the servers"))
    chosen = planning.choose(candidates, measured, set(nodes))
    plan = planning.plan_of(groups, cards, stages, (one.requirement for one in chosen))
    if chosen:
        measured = [planning.for_the_plan(run, chosen) for run in measured]
    else:
        measured = [measure_run(plan, admit(plan, run, None)) for run in runs]
    pairs = zip(chosen, plan.requirements, strict=False)
    brief = {rule.id for one, rule in pairs if not _needs_passing_values(one, rule)}
    evaluation = judge(plan, measured, None, in_full=True, without_passing=brief)
    for result in evaluation.runs:
        doubts[result.id] += (d for d in result.doubts if d.reason is not Reason.COUNTED_TWICE)
    return Examination(plan, evaluation, groups, chosen, counted, doubts)


def compares_counts(rule: Requirement) -> bool:
    """It asks for enough of something, rather than for few."""
    return bool(rule.needs_some or rule.has_spread)


def _needs_passing_values(chosen: Chosen, rule: Requirement) -> bool:
    """For its chart, to say what is usual, or to clear one end of a slow pair."""
    return bool(chosen.check.chart or rule.same or rule.each == "node_pair")


def _surveyed(blank: Plan, nodes: frozenset[str], run: Run) -> dict[str, Survey]:
    return surveys_of(admit(blank, run, None), nodes)


def _checked(draft: Plan, run: Run) -> _Checked:
    """The run is admitted again, now that the number of cards is known, but not parsed again."""
    admitted = admit(draft, run, None)
    measured, counted = measure_run(draft, admitted), {}
    for rule in (rule for rule in draft.requirements if rule.id in measured.measurements):
        numbers = measured.measurements[rule.id].figures.numbers
        if rule.statistic == "count" and not compares_counts(rule) and (numbers > 0).any():
            counted[rule.id, run.description.id] = list(counted_readings(draft, rule, admitted))
    objections = (output.objection for output in admitted.outputs if output.objection)
    return _Checked(measured, counted, [*admitted.doubts, *objections])
