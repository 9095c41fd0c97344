"""Which runs a repair takes out of the verdict, and what the inventories say of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse

from acceptance.signing.models import Proposal
from acceptance.trials.inventories import inventory_around
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.run_places import runs_on
from acceptance.trials.verdicts.parts import problems_of, run_results
from evidence.documents.canonical import digest
from evidence.judging.diagnosis.results import Culprit
from evidence.judging.evaluation import Row, UncountedFault
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription
from evidence.runs.record import Repair
from evidence.serials.repairs import contradictions, never_seen


@dataclass(frozen=True)
class Superseded:
    run: RunDescription
    #: Whether the node broke a bound in it. None while it has not been judged.
    has_failed: bool | None


def repaired_nodes(plan: Plan, run: RunDescription, repairs: Iterable[Repair]) -> set[str]:
    """The run's nodes that were repaired after it began, and must repeat its stage."""
    nodes = {
        plan.host_names.spelt(repair.node)
        for repair in repairs
        if repair.at > run.start and repair.covers(run.stage)
    }
    return nodes and nodes & set(map(plan.host_names.spelt, run.hosts))


def superseded_by(trial: Trial, repairs: Sequence[Repair]) -> list[list[Superseded]]:
    """For each, the runs that count now or may be admitted, and would not once it is agreed."""
    assert trial.plan
    plan, evaluation = trial.plan.plan, trial.evaluation
    on_node: dict[str, list[RunDescription]] = defaultdict(list)
    for run in runs_on(trial, plan, [repair.node for repair in repairs]):
        for node in set(map(plan.host_names.spelt, run.hosts)):
            on_node[node].append(run)
    nodes = [plan.host_names.spelt(repair.node) for repair in repairs]
    earlier = [
        [run for run in on_node[node] if repaired_nodes(plan, run, [repair])]
        for node, repair in zip(nodes, repairs, strict=True)
    ]
    names = {run.id for runs in earlier for run in runs}
    results = run_results(evaluation, names) if evaluation else {}
    counted = {name: bool(one.counted or one.if_admitted) for name, one in results.items()}
    failed = _failed_runs(evaluation) if evaluation else set()
    return [
        [
            Superseded(run, (node, run.id) in failed if run.id in counted else None)
            for run in runs
            if counted.get(run.id, True)
        ]
        for node, runs in zip(nodes, earlier, strict=True)
    ]


def _failed_runs(evaluation: Evaluation) -> set[tuple[str, str]]:
    """Each node with each run in which it broke a bound, whether that counts or not."""
    problems = problems_of(evaluation)
    rows = [row for result in problems.requirements for row in result.failed]
    places: list[Row | UncountedFault] = [*rows, *problems.uncounted_faults]
    return {(node, run) for place in places for node in place.nodes for run in place.runs}


def repair_url(trial: Trial, culprit: Culprit) -> str:
    """The form, filled in with the node and the stages that it holds up."""
    assert trial.evaluation
    searches = trial.evaluation.brief.searches
    stages = {s.stage for s in searches if any(one.name == culprit.name for one in s.unrepaired)}
    query = urlencode({"node": culprit.repair_on, "stages": sorted(stages)}, doseq=True)
    return f"{reverse('repair', args=[trial.id])}?{query}"


def repair_in(proposal: Proposal) -> Repair:
    return Repair(kind="repair", **proposal.content)


def recorded_repairs(trial: Trial, *states: str) -> list[Repair]:
    proposals = Proposal.objects.filter(scope=trial.id, kind="repair", state__in=states)
    return [repair_in(one) for one in proposals.order_by("created_at")]


@dataclass(frozen=True)
class Consequences:
    """What each party is shown of a repair before agreeing to it."""

    superseded: list[Superseded]
    #: What the inventories show against it.
    doubts: list[str]

    @property
    def stamp(self) -> str:
        """Changes whenever these do."""
        return digest({"runs": [one.run.id for one in self.superseded], "doubts": self.doubts})[:16]


def consequences_of(trial: Trial, repairs: Sequence[Repair]) -> list[Consequences]:
    if not repairs:
        return []
    doubts: list[list[str]] = [[] for _ in repairs]
    if trial.evaluation and any(repair.parts for repair in repairs):
        inventory = inventory_around(trial.evaluation, repairs)
        agreed = recorded_repairs(trial, Proposal.State.AGREED)
        doubts = [
            [*never_seen(inventory, one), *contradictions(inventory, one, agreed)]
            for one in repairs
        ]
    return list(map(Consequences, superseded_by(trial, repairs), doubts))
