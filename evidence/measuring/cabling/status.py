"""Works out `cable.status` for a stage's runs, which only all of them together can tell."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from evidence.columns import Coded, repeated
from evidence.doubts import Doubt, Reason, Source
from evidence.hosts import name_some
from evidence.measuring.cabling.alike import LikePorts, Ports
from evidence.measuring.cabling.listed import AgainstList, CableList
from evidence.measuring.cabling.ports import TRACE_IT, Outcome, Port, health
from evidence.measuring.figures import Citation, Figures, Measurement, Subject
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.subjects import selects_node
from evidence.metrics.spellings import same_label
from evidence.plan.cables import Cable, read_cables
from evidence.plan.port_names import node_port_key
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan

#: With fewer nodes, no majority can say which of two cables is the wrong one.
_FEWEST_TO_COMPARE = 3
_MOST_DOUBTS_OF_A_RUN = 200


class Counted(NamedTuple):
    run: MeasuredRun
    #: Those of its nodes for which it still counts.
    nodes: tuple[str, ...]


class StageCabling:
    def __init__(self, plan: Plan, stage: str, runs: Sequence[Counted]) -> None:
        """`runs` are those of the stage that count, in order of time."""
        self._plan, self._stage = plan, stage
        self._latest: dict[tuple[str, bool], dict[str, Ports]] = defaultdict(dict)
        for run, nodes in runs:
            ports = _by_node(run)
            for node in (node for node in nodes if any(p.sightings for p in ports[node].values())):
                self._latest[self._group(run, node)][node] = ports[node]
        self._alike: dict[tuple[str, bool], LikePorts] = {}
        self._outcomes: dict[str, list[Outcome]] = {}
        self._shown: dict[str, set[Cable | None]] = defaultdict(set)
        self._list: CableList | None = None
        if plan.system.cables:
            ran = tuple(dict.fromkeys(node for one in runs for node in one.run.nodes))
            cables = read_cables(plan.system.cables, plan.system.nodes.names or ran, strict=False)
            self._list = CableList(cables, [one.run.wiring for one in runs])
        self._twins = self._find_twins()
        for one in runs:
            self._outcomes_of(one.run)
        shown = {cable for cables in self._shown.values() for cable in cables}
        listed = self._list.between_switches if self._list else []
        self._unseen = [cable for cable in listed if cable not in shown]
        self._last = runs[-1].run.run.id if runs else None

    def _group(self, run: MeasuredRun, node: str) -> tuple[str, bool]:
        """A dump has its own names for the ports, and lacks those of other networks."""
        return self._plan.system.partition_of.get(node, ""), run.wiring.has_dump

    def _like_ports(self, run: MeasuredRun, node: str) -> LikePorts:
        if (group := self._group(run, node)) not in self._alike:
            self._alike[group] = LikePorts(list(self._latest[group].values()))
        return self._alike[group]

    def _find_twins(self) -> dict[str, str]:
        """Nodes whose every cable ends where an earlier node's does: one's files stand for both."""
        twins: dict[str, str] = {}
        for nodes in self._latest.values():
            first: dict[object, str] = {}
            for node, ports in nodes.items():
                ends = frozenset(port.far.key for port in ports.values() if port.far)
                if (other := first.setdefault(ends, node)) != node:
                    twins |= {node: other, other: node}
        return twins

    def _outcomes_of(self, run: MeasuredRun) -> list[Outcome]:
        if run.run.id not in self._outcomes:
            found: dict[object, Outcome] = {}
            for outcome in self._work_out(run):
                found.setdefault(outcome.port.end.key, outcome)
            self._outcomes[run.run.id] = list(found.values())
        return self._outcomes[run.run.id]

    def _work_out(self, run: MeasuredRun) -> Iterator[Outcome]:
        """A port takes the first that is said of it."""
        ports, listed = _by_node(run), AgainstList(self._list, run.wiring) if self._list else None
        for node in run.nodes:
            alike = self._like_ports(run, node)
            if listed:
                own = [one.rated_by(alike.health) for one in listed.of_node(node)]
            else:
                own = list(alike.of_node(node, ports[node], run.wiring))
            yield from _unplaced_flaps(list(ports[node].values()), own)
            yield from own
        trunks = _Trunks(run.wiring.ports)
        said = set()
        for cable, outcome in listed.between_switches() if listed else ():
            self._shown[run.run.id].add(cable)
            said.add(outcome.port.far.key if outcome.port.far else None)
            yield outcome.rated_by(trunks.health)
        yield from (trunks.health(port) for port in trunks.ports if port.end.key not in said)

    def measurement(self, rule: Requirement, run: MeasuredRun) -> Measurement:
        nodes = tuple(node for node in run.nodes if selects_node(rule, "node", node))
        chosen = [one for one in self._outcomes_of(run) if _is_chosen(rule, one.port)]
        judged = [one for one in chosen if not isinstance(one.status, Reason)]
        doubts = [*run.wiring.doubts, *_doubts_among(chosen, nodes)] if nodes else []
        doubts += self._lacks(rule, run, nodes, chosen)
        files = (one.source for one in judged if one.source)
        sources = tuple(dict.fromkeys(Source(one.file, member=one.member) for one in files))
        notes = tuple(self._notes(rule, run, judged))
        return Measurement(_figures(run.run.id, judged), tuple(doubts), notes, sources)

    def _lacks(
        self, rule: Requirement, run: MeasuredRun, nodes: tuple[str, ...], chosen: Sequence[Outcome]
    ) -> Iterator[Doubt]:
        names: dict[str, set[str]] = defaultdict(set)
        for port in (one.port for one in chosen if one.port.end.is_node):
            names[port.end.name].update(port.names)
        if silent := tuple(node for node in nodes if node not in names):
            what, remedy = "no file shows a cable", TRACE_IT
            if self._list:
                what, remedy = "the list has no cable", "Agree a list that has them"
            what += f"{' that fits `where`' if rule.where else ''} of {name_some(silent)}"
            yield Doubt(Reason.NO_DATA, what, silent, remedy=remedy)
        for device in rule.where.get("device", ()):
            key = node_port_key(device)
            if lacking := tuple(node for node in nodes if node in names and key not in names[node]):
                what = f"no result for {device} of {name_some(lacking)}"
                yield Doubt(Reason.MISSING_SUBJECT, what, lacking)
        for node in (node for node in nodes if node in self._twins and not self._list):
            what = f"{node}'s cables all end at the same switch ports as {self._twins[node]}'s"
            yield Doubt(Reason.COUNTED_TWICE, what, (node,), remedy="Add each node's own output")
        tested, delivered = self._plan.nodes_in(self._stage).count, self._plan.system.nodes.count
        if not self._list and tested < min(delivered, _FEWEST_TO_COMPARE):
            what = f"the cables of only {tested} of the {delivered} nodes are there to compare"
            remedy = f"Test at least {min(delivered, _FEWEST_TO_COMPARE)} nodes"
            yield Doubt(Reason.TOO_FEW_SAMPLES, what, nodes, remedy=remedy)
        unseen = [cable for cable in self._unseen if _is_chosen(rule, Port.listed(*cable.ends))]
        if unseen and run.run.id == self._last:
            cables = name_some([f"{cable.ends[0]} to {cable.ends[1]}" for cable in unseen], 3)
            what = f"no run shows the listed cables from {cables}"
            remedy = "Add a dump of the whole fabric, such as `ibnetdiscover` prints"
            yield Doubt(Reason.MISSING_SUBJECT, what, run.nodes, remedy=remedy)

    def _notes(
        self, rule: Requirement, run: MeasuredRun, judged: Sequence[Outcome]
    ) -> Iterator[str]:
        """What a pass does not show."""
        sound = [one.port for one in judged if one.status == "ok" and one.port.end.is_node]
        if not self._list and self._plan.system.nodes.count == 1:
            yield "with one node and no cable list, nothing says where its cables should go."
        if any(port.rate_gb_per_s is None for port in sound):
            yield "no file gives some links' rates, so those are not compared."
        if sound and not any(port.is_watched for port in sound):
            yield "no counter is read before and after it, so a link that flapped may not show."
        said = {one.port.end.key for one in self._outcomes_of(run)}
        others = (p for p in run.wiring.ports if p.end.name in run.nodes and p.end.key not in said)
        if unlisted := [str(port.end) for port in others if port.far and _is_chosen(rule, port)]:
            yield f"not judged, as the list lacks their switches: {name_some(unlisted, 3)}."


def _by_node(run: MeasuredRun) -> dict[str, dict[object, Port]]:
    ports: dict[str, dict[object, Port]] = defaultdict(dict)
    for port in (port for port in run.wiring.ports if port.end.is_node):
        ports[port.end.name][port.end.key[1]] = port
    return ports


def _unplaced_flaps(ports: Sequence[Port], outcomes: Sequence[Outcome]) -> Iterator[Outcome]:
    """A counter or a log may know one of the judged ports by a name that nothing ties to it."""
    layers = {"", *(one.port.layer for one in outcomes)}
    said = {one.port.end.key for one in outcomes if not isinstance(one.status, Reason)}
    for port in (port for port in ports if not port.sightings and port.end.key not in said):
        is_unused = port.down and not port.up
        if (port.flap or port.doubt) and port.layer in layers and not is_unused:
            yield health(port, None, "")


class _Trunks:
    """The cables between switches, each from one of its ends."""

    def __init__(self, ports: Sequence[Port]) -> None:
        cabled = [port for port in ports if port.far and not port.end.is_node]
        sizes = Counter(port.end.box for port in cabled)
        self.ports: list[Port] = []
        self._rates: dict[str, Counter[float]] = defaultdict(Counter)
        seen = set()
        for port in cabled:
            assert port.far
            # An adapter of some other machine has one port, or two.
            if sizes[port.end.box] > 1 and sizes[port.far.box] > 1:
                self._rates[port.end.box].update([port.rate_gb_per_s] if port.rate_gb_per_s else [])
                if port.far.key not in seen:
                    self.ports.append(port)
                seen.add(port.end.key)

    def health(self, port: Port) -> Outcome:
        """It owes the rate that is usual at both its switches."""
        counts = [self._rates[end.box] for end in (port.end, port.far or port.end)]
        usual = (max(own, key=lambda rate: (own[rate], rate), default=0) for own in counts)
        return health(port, min(usual), "like cables run at")


def _is_chosen(rule: Requirement, port: Port) -> bool:
    """A port of unknown link layer may be of the chosen one."""
    layers, devices = rule.where.get("link_layer"), rule.where.get("device")
    if layers and port.layer and not any(same_label(port.layer, one) for one in layers):
        return False
    if not port.end.is_node:
        return not devices and "node" not in rule.where
    is_unplaced = bool(port.flap) and not port.sightings and not port.up
    if devices and not is_unplaced and set(port.names).isdisjoint(map(node_port_key, devices)):
        return False
    return selects_node(rule, "node", port.end.name)


def _doubts_among(outcomes: Sequence[Outcome], nodes: tuple[str, ...]) -> Iterator[Doubt]:
    """Of a fleet's, the first are spelt out, but each keeps its node from passing."""
    doubted = (one for one in outcomes if isinstance(one.status, Reason))
    for number, (port, reason, words, source, remedy, _) in enumerate(doubted):
        own = (port.end.name,) if port.end.is_node else nodes
        doubt = Doubt(Reason(reason), words, own, source, remedy)
        yield replace(doubt, is_explained=number >= _MOST_DOUBTS_OF_A_RUN)


def _figures(run: str, outcomes: Sequence[Outcome]) -> Figures:
    """No node answers for a cable between switches."""
    subjects = [
        Subject(str(end), (end.name,), end.name) if end.is_node else Subject(str(end), ())
        for end in (one.port.end for one in outcomes)
    ]
    sources = [one.source or Source("") for one in outcomes]
    cited = [Citation(run, source.file, source.member, None) for source in sources]
    return replace(
        Figures.of(subjects, cited, Fraction()),
        numbers=repeated(np.nan, len(outcomes)),
        amounts=Coded.constant(None, len(outcomes)),
        texts=Coded.of([one.status for one in outcomes]),
        lines=np.array([source.line or 0 for source in sources], np.int32),
        details=Coded.of([one.words for one in outcomes]),
    )
