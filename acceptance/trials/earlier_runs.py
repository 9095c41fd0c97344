"""Which runs from before the agreement an admission would let count, and what they show."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.template.defaultfilters import pluralize

from acceptance.common.errors import Refused
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.verdicts.parts import admissible_runs, problems_of
from acceptance.trials.verdicts.snapshot import Snapshot, joint_record
from evidence.documents.canonical import digest
from evidence.hosts import HostNames, name_some
from evidence.judging.earlier_runs import linked_nodes
from evidence.judging.evaluation import RunIfAdmitted, State, UncountedFault
from evidence.runs.record import Withheld

#: The nodes of each stage. None stands for all.
Choice = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class EarlierRun:
    id: str
    stage: str
    standing: RunIfAdmitted
    faults: Sequence[UncountedFault]
    withholds: bool

    @property
    def is_plain(self) -> bool:
        return self.standing.state is State.VALID and not (self.faults or self.withholds)


def earlier_runs_of(evaluation: Evaluation) -> list[EarlierRun]:
    faults = defaultdict(list)
    for fault in problems_of(evaluation).uncounted_faults:
        for name in fault.runs:
            faults[name].append(fault)
    withholding = evaluation.joint_record.runs(Withheld)
    return [
        EarlierRun(run.id, run.stage, run.if_admitted, faults[run.id], run.id in withholding)
        for run in admissible_runs(evaluation)
        if run.if_admitted
    ]


@dataclass(frozen=True)
class Admission:
    evaluation: Evaluation
    #: All that the evaluation has, chosen or not.
    earlier: Sequence[EarlierRun]
    choice: Choice

    @cached_property
    def runs(self) -> list[EarlierRun]:
        """Problems come first."""
        chosen = {stage: {node.lower() for node in nodes} for stage, nodes in self.choice.items()}

        def is_chosen(run: EarlierRun) -> bool:
            nodes = chosen.get(run.stage)
            own = (node.lower() for node in run.standing.nodes)
            return nodes is not None and (not nodes or nodes.issuperset(own))

        return sorted(
            filter(is_chosen, self.earlier), key=lambda run: (not run.faults, run.is_plain)
        )

    @cached_property
    def left_out(self) -> list[EarlierRun]:
        chosen = {run.id for run in self.runs}
        return [run for run in self.earlier if run.id not in chosen]

    @cached_property
    def sentences(self) -> list[str]:
        """What the parties sign."""
        stages_on: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for stage, nodes in sorted(self.choice.items()):
            stages_on[tuple(nodes)].append(stage)
        places = "; ".join(
            f"stage{pluralize(stages)} {name_some(stages, 20)} on {name_some(nodes) or 'all nodes'}"
            for nodes, stages in stages_on.items()
        )
        runs = self.runs
        stopped = (State.SUPERSEDED, State.REPLACED, State.VOIDED)
        botched = (State.INCOMPLETE, State.DIFFERENT_CONFIGURATION)
        kinds = {
            "With faults": [run for run in runs if run.faults],
            "Incomplete, or not as agreed": [run for run in runs if run.standing.state in botched],
            "With withheld files": [run for run in runs if run.withholds],
            "Still not counting, by another joint decision": [
                run for run in runs if run.standing.state in stopped
            ],
            "Left out": self.left_out,
            "Left out, with faults": [run for run in self.left_out if run.faults],
        }
        return [
            f"Admit all earlier runs of {places}: {_count(runs)} so far.",
            *(f"{kind}: {_count(own)}." for kind, own in kinds.items() if own),
        ]

    @cached_property
    def digest(self) -> str:
        """Of what the parties are shown. It changes with a run, its standing or the plan."""
        manifests = self.evaluation.manifests
        runs = {
            run.id: [manifests[run.id], run.standing.state, len(run.faults)] for run in self.runs
        }
        plan = self.evaluation.plan_version.proposal.digest
        return digest({"plan": plan, "runs": runs, "words": self.sentences})


def _count(runs: Sequence[EarlierRun]) -> str:
    return f"{len(runs):,} run{pluralize(runs)}"


def stages_with(evaluation: Evaluation, earlier: Sequence[EarlierRun]) -> list[str]:
    having = {run.stage for run in earlier}
    return [stage for stage in evaluation.plan_version.plan.stages if stage in having]


def choose(
    earlier: Sequence[EarlierRun], stages: Sequence[str], nodes: Sequence[str] = ()
) -> Choice:
    """A run on several nodes brings in all of them, and so their other earlier runs."""
    if not nodes:
        return {stage: [] for stage in stages}
    reach = defaultdict(list)
    for run in earlier:
        if run.stage in stages:
            reach[run.stage].append(run.standing.nodes)
    names = {node.lower(): node for runs in reach.values() for own in runs for node in own}
    known = HostNames(names.values())
    if unknown := [node for node in nodes if not known.find(node)]:
        raise Refused(f"These stages have no earlier run on {name_some(unknown)}.")
    return {
        stage: sorted(names[node] for node in linked_nodes(map(known.spelt, nodes), runs))
        for stage, runs in reach.items()
    }


def evaluation_of_earlier_runs(trial: Trial) -> Evaluation:
    """Until they are judged as they now stand, nobody can know what they show."""
    if trial.parent_id or trial.is_scheduled:
        raise Refused("A round takes only the runs of its own time, so none can be admitted.")
    if trial.plan is None:
        raise Refused("Earlier runs can be admitted once the plan is agreed.")
    if trial.evaluation and not trial.is_evaluating:
        return trial.evaluation
    if trial.evaluation and trial.evaluation.plan_version == trial.plan:
        judged = Snapshot.of(trial.evaluation)
        earlier = trial.runs.filter(started_at__lt=trial.plan.proposal.closed_at)
        if judged.record == joint_record(trial) and all(
            judged.manifests.get(name, "") == manifest
            for name, manifest in earlier.values_list("name", "manifest")
        ):
            return trial.evaluation
    raise Refused("The earlier runs are still being judged. Try again in a moment.")
