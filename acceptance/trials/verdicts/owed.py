"""Which of the plan's artifacts each party has delivered, and which it still owes."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from acceptance.common import clock
from acceptance.trials.models import Evaluation
from acceptance.trials.storing.embargoes import is_named_by
from evidence.hosts import name_some
from evidence.judging import evaluation as results
from evidence.judging.evaluation import RunResult, State
from evidence.judging.tranches import nodes_after
from evidence.plan.fields import Nodes
from evidence.plan.schema import Artifact, Plan
from evidence.plan.tranches import must_wait
from evidence.runs.record import Record, Withheld


@dataclass(frozen=True)
class Delivery:
    """One artifact in one stage."""

    artifact: Artifact
    stage: str
    #: The run and path of each file that delivers it.
    files: list[tuple[str, str]]
    #: The nodes for which it is still owed.
    lacking: list[str]
    is_withheld: bool

    @property
    def is_overdue(self) -> bool:
        return bool(self.lacking and self.artifact.due and self.artifact.due < clock.now())


def deliveries(evaluation: Evaluation) -> list[Delivery]:
    record = Record.model_validate_json(evaluation.record)
    return _deliveries(evaluation.plan_version.plan, evaluation.result, record)


def still_owed(plan: Plan, result: results.Evaluation, record: Record) -> dict[str, list[str]]:
    """The artifacts' titles, by party. Each names its servers, unless all of them lack it."""
    lacking: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for one in (one for one in _deliveries(plan, result, record) if one.lacking):
        title = one.artifact.title or one.artifact.id
        lacking[one.artifact.owner, title] |= dict.fromkeys(one.lacking)
    owed: dict[str, list[str]] = {}
    for (party, title), nodes in lacking.items():
        is_of_some = nodes.keys() < set(plan.system.nodes.names)
        owed.setdefault(party, []).append(
            f"{title} of {name_some([*nodes], 3)}" if is_of_some else title
        )
    return owed


def _deliveries(plan: Plan, result: results.Evaluation, record: Record) -> list[Delivery]:
    withheld = record.all(Withheld)
    valid = [run for run in result.runs if run.state is State.VALID]
    asked = {stage: _owing(plan, stage, result) for stage in plan.stages}
    return [
        _delivery(
            plan, artifact, stage, [r for r in valid if r.stage == stage], withheld, asked[stage]
        )
        for artifact in plan.artifacts
        for stage in plan.stages_of(artifact)
    ]


def _owing(plan: Plan, stage: str, result: results.Evaluation) -> Nodes:
    """The stage's nodes, but for those whose turn has not come."""
    planned = plan.nodes_in(stage)
    absent = set(result.undelivered)
    if result.tranche:
        absent = set(nodes_after(plan, result.tranche.number))
    if not absent:
        return planned
    rules = plan.requirements_in(stage)
    waits = bool(rules) and all(must_wait(plan, rule, stage, absent) for rule in rules)
    names = () if waits else tuple(node for node in planned.names if node not in absent)
    return Nodes(len(names), names, names)


def _delivery(
    plan: Plan,
    artifact: Artifact,
    stage: str,
    runs: list[RunResult],
    withheld: list[Withheld],
    planned: Nodes,
) -> Delivery:
    files: list[tuple[str, str]] = []
    runs_with_it: Counter[str] = Counter()
    is_withheld = False
    for run in runs:
        paths = [
            f.path for f in run.files if artifact.format in f.formats or artifact.names(f.path)
        ]
        hidden = [
            entry.file
            for entry in withheld
            if entry.run == run.id and is_named_by(artifact, entry.file)
        ]
        is_withheld |= bool(hidden)
        files += ((run.id, path) for path in dict.fromkeys((*paths, *hidden)))
        runs_with_it.update(run.nodes if paths or hidden else ())
    settings, ran = plan.stages[stage], sorted({node for run in runs for node in run.nodes})
    nodes = planned.names or (ran if planned.count else [])
    lacking = [node for node in nodes if runs_with_it[node] < settings.repeats]
    if unnamed := max(planned.count - len(nodes), 0):
        lacking.append(f"{unnamed} node{'s' * (unnamed > 1)} with no run")
    return Delivery(artifact, stage, files, lacking, is_withheld)
