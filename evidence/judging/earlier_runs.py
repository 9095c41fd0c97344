"""Runs from before the agreement. Both parties may admit all of a stage and node, or none."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from evidence.documents.model import nearest
from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.measuring.measured import MeasuredRun
from evidence.plan.schema import Plan
from evidence.runs.record import Admitted, Record


def nodes_reached(plan: Plan, run: MeasuredRun) -> tuple[str, ...]:
    """Its own nodes, and the far ends of its pairs."""
    ends = (plan.host_names.find(run.run.labels.get(end, "")) for end in ("src", "dst"))
    pairs = (
        subject
        for measurement in run.measurements.values()
        for subject in measurement.figures.subjects.values
        if subject.tied and subject.src and subject.dst
    )
    named = (*run.nodes, *ends, *(node for pair in pairs for node in pair.nodes))
    return tuple(dict.fromkeys(filter(None, named)))


def linked_nodes(nodes: Iterable[str], runs: Iterable[Collection[str]]) -> set[str]:
    """These nodes and all that share a run with one of them, however indirectly. In lower case."""
    runs_on: dict[str, list[set[str]]] = defaultdict(list)
    for run in runs:
        names = {node.lower() for node in run}
        for name in names:
            runs_on[name].append(names)
    linked = {node.lower() for node in nodes}
    unvisited = list(linked)
    while unvisited:
        for names in runs_on.pop(unvisited.pop(), ()):
            unvisited += names - linked
            linked |= names
            names.clear()  # Its other nodes need not walk it again.
    return linked


class EarlierRuns:
    """`earlier` are those of `runs` that began before the agreement, rehearsals aside."""

    def __init__(
        self,
        plan: Plan,
        record: Record,
        runs: Iterable[MeasuredRun],
        earlier: Sequence[MeasuredRun],
    ) -> None:
        self._plan, self._entries = plan, record.all(Admitted)
        self._runs = {one.run.id: one for one in runs}
        #: By stage, the nodes that each earlier run reaches.
        self._reach: dict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
        for one in earlier if self._entries else ():
            self._reach[one.run.stage][one.run.id] = nodes_reached(plan, one)
        #: For each admission of a whole stage, the nodes that it leaves out.
        self._whole = [
            (one.stage, set(map(self._key, one.without)))
            for one in self._entries
            if one.stage and not one.nodes
        ]
        self._nodes = self._admitted_nodes()
        self.admitted = {
            name
            for stage in plan.stages
            for name, nodes in self._reach[stage].items()
            if all(self.covers(stage, node) for node in nodes)
        }

    def covers(self, stage: str, node: str) -> bool:
        is_whole = any(name == stage and node.lower() not in but for name, but in self._whole)
        return is_whole or node.lower() in self._nodes.get(stage, ())

    def doubts(self, stage: str) -> Iterator[Doubt]:
        """Earlier runs that are left out, though the record may have meant them."""
        reach = self._reach[stage]
        left_out = {name: nodes for name, nodes in reach.items() if name not in self.admitted}
        for name, nodes in left_out.items():
            # It came after the parties had named the nodes, and must not widen what they signed.
            if covered := tuple(node for node in nodes if self.covers(stage, node)):
                others = name_some([node for node in nodes if node not in covered])
                what = f"run {name} also covers {others}, whose earlier runs are not admitted"
                yield Doubt(Reason.BEFORE_AGREEMENT, what, covered, remedy="Admit those too")
        if left_out and (unmatched := list(self._unmatched(stage))):
            what = f"the record admits {name_some(unmatched)}, which matches no earlier run"
            nodes = tuple(dict.fromkeys(node for own in left_out.values() for node in own))
            yield Doubt(Reason.UNMATCHED_RECORD, what, nodes)
        yield from self._misspelt(stage)

    def _admitted_nodes(self) -> dict[str, set[str]]:
        named: dict[str, set[str]] = defaultdict(set)
        for one in self._named_runs():
            named[one.run.stage].update(nodes_reached(self._plan, one))
        admitted = defaultdict(set)
        for stage, nodes in named.items():
            admitted[stage] = linked_nodes(nodes, self._reach[stage].values())
        for entry in self._entries:
            if entry.stage:
                admitted[entry.stage].update(map(self._key, entry.nodes))
        return admitted

    def _key(self, node: str) -> str:
        return self._plan.host_names.spelt(node).lower()

    def _named_runs(self) -> Iterator[MeasuredRun]:
        return (self._runs[one.run] for one in self._entries if one.run in self._runs)

    def _unmatched(self, stage: str) -> Iterator[str]:
        reached = {
            (name, node.lower())
            for name, runs in self._reach.items()
            for nodes in runs.values()
            for node in nodes
        }
        for one in self._named_runs():
            if all((one.run.stage, node.lower()) not in reached for node in one.nodes):
                yield f"run {one.run.id}"
        known = {node for _, node in reached} | set(map(self._key, self._plan.system.nodes.names))
        for entry in self._entries:
            if entry.stage and entry.stage not in self._plan.stages:
                yield f"stage {entry.stage}"
            elif entry.stage == stage:
                yield from (f"node {node}" for node in entry.nodes if self._key(node) not in known)

    def _misspelt(self, stage: str) -> Iterator[Doubt]:
        """A slip in a run's stage must not hide it. A portal checks stages, and names no run."""
        if all(one.run.stage != stage for one in self._named_runs()):
            return
        for other in sorted(self._reach.keys() - self._plan.stages.keys()):
            for name, nodes in self._reach[other].items() if nearest(other, [stage]) else ():
                if covered := tuple(node for node in nodes if self.covers(stage, node)):
                    what = f"the earlier run {name} is of stage {other}, which the plan lacks"
                    remedy = f"If it is of stage {stage}, file it there"
                    yield Doubt(Reason.UNMATCHED_RECORD, what, covered, remedy=remedy)


def with_all_admitted(plan: Plan, record: Record) -> Record:
    entries = (Admitted(kind="admitted", stage=stage) for stage in plan.stages)
    return record.model_copy(update={"entries": (*record.entries, *entries)})
