"""Which of the plan's artifacts each party has delivered, and which it still owes."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from acceptance.common import clock
from acceptance.trials.storing.embargoes import is_named_by
from evidence.admission.admitted import AdmittedFile
from evidence.hosts import name_some
from evidence.judging import evaluation as results
from evidence.judging.evaluation import FileResult, State
from evidence.judging.tranches import nodes_after
from evidence.measuring.measured import MeasuredRun
from evidence.plan.fields import Nodes
from evidence.plan.schema import Artifact, Plan
from evidence.plan.tranches import must_wait
from evidence.runs.record import Record, Withheld


@dataclass(frozen=True)
class Delivery:
    """One artifact in one stage."""

    artifact: Artifact
    stage: str
    #: The run and path of the first few files that deliver it.
    files: list[tuple[str, str]]
    file_count: int
    #: The nodes for which it is still owed.
    lacking: list[str]
    is_withheld: bool

    @property
    def is_overdue(self) -> bool:
        return bool(self.lacking and self.artifact.due and self.artifact.due < clock.now())


class _Run(NamedTuple):
    id: str
    stage: str
    nodes: tuple[str, ...]
    files: Sequence[AdmittedFile | FileResult]


def as_text(plan: Plan, found: Sequence[Delivery]) -> str:
    return json.dumps(
        [vars(one) | {"artifact": plan.artifacts.index(one.artifact)} for one in found]
    )


def from_text(plan: Plan, text: str) -> list[Delivery]:
    return [
        Delivery(**one | {"artifact": plan.artifacts[one["artifact"]]}) for one in json.loads(text)
    ]


def still_owed(plan: Plan, found: Sequence[Delivery]) -> dict[str, list[str]]:
    """The artifacts' titles, by party. Each names its servers, unless all of them lack it."""
    lacking: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for one in (one for one in found if one.lacking):
        title = one.artifact.title or one.artifact.id
        lacking[one.artifact.owner, title] |= dict.fromkeys(one.lacking)
    owed: dict[str, list[str]] = {}
    for (party, title), nodes in lacking.items():
        is_of_some = nodes.keys() < set(plan.system.nodes.names)
        owed.setdefault(party, []).append(
            f"{title} of {name_some([*nodes], 3)}" if is_of_some else title
        )
    return owed


def deliveries(
    plan: Plan, result: results.Evaluation, record: Record, runs: Iterable[MeasuredRun]
) -> list[Delivery]:
    """`runs` are needed where the evaluation is abridged, and does not list every file."""
    if not plan.artifacts:
        return []
    withheld: dict[str, list[str]] = defaultdict(list)
    for entry in record.all(Withheld):
        withheld[entry.run].append(entry.file)
    files = {one.run.id: one.files for one in runs}
    valid = [
        _Run(run.id, run.stage, run.nodes, files[run.id] if run.unlisted_files else run.files)
        for run in result.runs
        if run.state is State.VALID
    ]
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
    runs: list[_Run],
    withheld: Mapping[str, list[str]],
    planned: Nodes,
) -> Delivery:
    files: list[tuple[str, str]] = []
    runs_with_it: Counter[str] = Counter()
    is_withheld, is_named = False, cache(artifact.names)
    for run in runs:
        paths = [f.path for f in run.files if artifact.format in f.formats or is_named(f.path)]
        hidden = [path for path in withheld.get(run.id, ()) if is_named_by(artifact, path)]
        is_withheld |= bool(hidden)
        files += ((run.id, path) for path in dict.fromkeys((*paths, *hidden)))
        runs_with_it.update(run.nodes if paths or hidden else ())
    settings, ran = plan.stages[stage], sorted({node for run in runs for node in run.nodes})
    nodes = planned.names or (ran if planned.count else [])
    lacking = [node for node in nodes if runs_with_it[node] < settings.repeats]
    if unnamed := max(planned.count - len(nodes), 0):
        lacking.append(f"{unnamed} node{'s' * (unnamed > 1)} with no run")
    return Delivery(artifact, stage, files[:5], len(files), lacking, is_withheld)
