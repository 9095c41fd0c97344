"""Judges runs against the plan that is written for them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evidence.admission.admit import admit
from evidence.admission.admitted import AdmittedRun
from evidence.doubts import Doubt, Reason
from evidence.inspection import planning
from evidence.inspection.checks import checks_for
from evidence.inspection.hardware import Hardware, like_hardware
from evidence.inspection.planning import Chosen
from evidence.inspection.survey import Survey, note_run
from evidence.judging.evaluation import Evaluation, RequirementResult
from evidence.judging.judge import judge
from evidence.measuring.counted import Counted, counted_readings
from evidence.measuring.run import measure_run
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.runs.folder import Run

#: A server's readings take some 10 MB. Further runs are admitted again, but not parsed again.
_MOST_RUNS_IN_MEMORY = 100


@dataclass(frozen=True)
class Examination:
    plan: Plan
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
    progress: Callable[[str], None],
    *,
    as_peers: bool = True,
) -> Examination:
    """Without `as_peers`, nothing is known of how the nodes belong together."""
    stages = planning.stages_of(run.description for run in runs)
    surveys = {node: Survey() for node in nodes}
    blank = planning.plan_of([Hardware("", 0, surveys)], 0, stages, ())
    admitted: list[AdmittedRun | None] = []
    for number, run in enumerate(runs, 1):
        progress(f"Looking through the results: {number:,} of {len(runs):,}")
        note_run(first := admit(blank, run, None), surveys)
        admitted.append(first if number <= _MOST_RUNS_IN_MEMORY else None)
    groups = like_hardware(surveys)
    checks = {
        group: [one for one in checks_for(group) if as_peers or not one.needs_peers]
        for group in groups
    }
    candidates = planning.candidates(checks)
    drafted = {one.requirement["id"]: one.requirement for one in candidates}
    cards = planning.cards_per_node(groups, drafted.values())
    draft = planning.plan_of(groups, cards, stages, drafted.values())
    measured, counted, doubts = [], {}, {}
    admitted.reverse()
    for number, run in enumerate(runs, 1):
        progress(f"Checking the results: {number:,} of {len(runs):,}")
        own = admitted.pop()
        if own is None or _depends_on_the_card_count(own, cards):
            own = admit(draft, run, None)
        measured.append(measure_run(draft, own))
        for rule in (r for r in draft.requirements if r.id in measured[-1].measurements):
            numbers = measured[-1].measurements[rule.id].figures.numbers
            if rule.statistic == "count" and not compares_counts(rule) and (numbers > 0).any():
                counted[rule.id, run.description.id] = list(counted_readings(draft, rule, own))
        objections = (output.objection for output in own.outputs if output.objection)
        doubts[run.description.id] = [*own.doubts, *objections]
    progress("Comparing the servers")
    chosen = planning.choose(candidates, measured, set(nodes))
    plan = planning.plan_of(groups, cards, stages, (one.requirement for one in chosen))
    if chosen:
        measured = [planning.for_the_plan(run, chosen) for run in measured]
    else:
        measured = [measure_run(plan, admit(plan, run, None)) for run in runs]
    evaluation = judge(plan, measured, None)
    for result in evaluation.runs:
        doubts[result.id] += (d for d in result.doubts if d.reason is not Reason.COUNTED_TWICE)
    return Examination(plan, evaluation, groups, chosen, counted, doubts)


def compares_counts(rule: Requirement) -> bool:
    """It asks for enough of something, rather than for few."""
    return bool(rule.needs_some or rule.has_spread)


def _depends_on_the_card_count(run: AdmittedRun, cards: int) -> bool:
    """Admission trusts an output's numbering of the cards only if it has them all."""
    named: dict[tuple[int, str], int] = defaultdict(int)
    for output in run.outputs:
        for node, _ in output.cards:
            named[output.number, node] += 1
    return cards == 1 or any(count < cards for count in named.values())
