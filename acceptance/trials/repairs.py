"""Which runs a repair takes out of the verdict, and what the inventories say of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from acceptance.signing.models import Proposal
from acceptance.trials.inventories import inventory_of
from acceptance.trials.models import Trial
from acceptance.trials.verdicts.snapshot import filed_runs
from evidence.documents.canonical import digest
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
        if repair.at > run.start and {"all", run.stage} & set(repair.stages)
    }
    return nodes and nodes & set(map(plan.host_names.spelt, run.hosts))


def superseded_by(trial: Trial, repair: Repair) -> list[Superseded]:
    """The runs that count now or may be admitted, and would not once the repair is agreed."""
    assert trial.plan
    plan, result = trial.plan.plan, trial.evaluation and trial.evaluation.result
    counted = {r.id: bool(r.counted or r.if_admitted) for r in result.runs} if result else {}
    rows = [row for own in result.requirements for row in own.failed] if result else []
    faults = result.uncounted_faults if result else ()
    node = plan.host_names.spelt(repair.node)
    failed = {name for row in rows if node in row.nodes for name in row.runs}
    failed |= {name for fault in faults if node in fault.nodes for name in fault.runs}
    return [
        Superseded(run, run.id in failed if run.id in counted else None)
        for run in filed_runs(trial)
        if counted.get(run.id, True) and repaired_nodes(plan, run, [repair])
    ]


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
    doubts: list[list[str]] = [[] for _ in repairs]
    if trial.evaluation and any(repair.parts for repair in repairs):
        inventory = inventory_of(trial.evaluation)
        agreed = recorded_repairs(trial, Proposal.State.AGREED)
        doubts = [
            [*never_seen(inventory, one), *contradictions(inventory, one, agreed)]
            for one in repairs
        ]
    return [
        Consequences(superseded_by(trial, repair), own)
        for repair, own in zip(repairs, doubts, strict=True)
    ]
