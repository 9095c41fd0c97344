"""Like ports go to like switches. Like ports are those of one name on the nodes of a partition."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

from evidence.doubts import Reason, Source
from evidence.measuring.cabling.ports import TRACE_IT, Outcome, Port, Wiring, health
from evidence.plan.cables import End
from evidence.plan.port_names import is_unnamed_adapter

#: A node's ports, by the key of their name.
Ports = Mapping[object, Port]
_A_LIST = "Mend it if it is wrong, or agree a cable list"


class _Dissent(NamedTuple):
    """Where like ports go instead, and whether they are more than those that go the same way."""

    switch: str
    nodes: int
    is_a_majority: bool


class LikePorts:
    def __init__(self, nodes: Sequence[Ports]) -> None:
        self._nodes = nodes
        self._wired = [_switches_of(ports) for ports in nodes]
        self._traced = Counter(name for ports in nodes for name in ports if ports[name].sightings)
        self._switches: dict[str, End] = {}
        self._examples: dict[object, Port] = {}
        self._rates: dict[object, Counter[float]] = defaultdict(Counter)
        self._fastest: dict[tuple[object, str], float] = defaultdict(float)
        for name, port in (pair for ports in nodes for pair in ports.items()):
            if far := port.far:
                self._switches[far.box], self._examples[name] = far, port
            if far and port.rate_gb_per_s and not port.down:
                self._rates[name][port.rate_gb_per_s] += 1
                self._fastest[name, far.box] = max(self._fastest[name, far.box], port.rate_gb_per_s)

    def health(self, port: Port) -> Outcome:
        """It owes the rate of most like ports, and that of the fastest on its own switch."""
        name = port.end.key[1]
        on_its_switch = self._fastest.get((name, port.far.box), 0) if port.far else 0
        return health(port, max(self._usual_rate(name), on_its_switch), "like ports run at")

    def _usual_rate(self, name: object) -> float:
        rates = self._rates.get(name, Counter())
        return max(rates, key=lambda rate: (rates[rate], rate), default=0)

    @cached_property
    def _on_switch(self) -> dict[tuple[str, object], Counter[str]]:
        """Of the nodes that have any cable to a switch, where each of their ports goes."""
        found: dict[tuple[str, object], Counter[str]] = defaultdict(Counter)
        for wired, times in Counter(tuple(one.items()) for one in self._wired).items():
            for switch in {switch for _, switch in wired}:
                for name, own in wired:
                    found[switch, name][own] += times
        return found

    @cached_property
    def _following(self) -> dict[object, dict[object, dict[str, Counter[str]]]]:
        """For each port, those of the same fabric, and where it goes for each of their switches."""
        pairs: dict[tuple[object, object], Counter[tuple[str, str]]] = defaultdict(Counter)
        fabric = {name: (one.layer, self._usual_rate(name)) for name, one in self._examples.items()}
        for wired, times in Counter(tuple(one.items()) for one in self._wired).items():
            for (name, switch), (other, its_switch) in permutations(wired, 2):
                if fabric[name] == fabric[other]:
                    pairs[name, other][switch, its_switch] += times
        found: dict[object, dict[object, dict[str, Counter[str]]]] = defaultdict(dict)
        for (name, other), counts in pairs.items():
            if _are_in_step(counts):
                given = found[name][other] = defaultdict(Counter)
                for (switch, its_switch), times in counts.items():
                    given[its_switch][switch] = times
        return found

    def of_node(self, node: str, ports: Ports, wiring: Wiring) -> Iterator[Outcome]:
        wired = _switches_of(ports)
        fastest = max((p.rate_gb_per_s or 0 for p in ports.values() if p.sightings), default=0)
        for port in (port for port in ports.values() if port.sightings):
            yield self._of_traced(port, wired, fastest)
        is_reported = any(port.sightings or port.down for port in ports.values())
        for name, example in self._examples.items() if is_reported else ():
            port = ports.get(name) or Port(End(node, example.end.port, is_node=True), example.names)
            if not port.sightings and 2 * self._traced[name] >= len(self._nodes):
                yield self._of_lacking(replace(port, layer=example.layer), wired, wiring)
        yield from _untraced_adapters(ports, fastest)

    def _of_traced(self, port: Port, wired: Mapping[object, str], fastest: float) -> Outcome:
        name, (_, source) = port.end.key[1], port.sightings[0]
        words, unclear = f"{port.end} goes to {port.far}", None
        first = {end.box for end in port.sightings[0].far_ends}
        for later in port.sightings[1:]:
            if first.isdisjoint(end.box for end in later.far_ends):
                words += f", and in the same run to {later.far_ends[0]}"
                return Outcome(port, "miswired", words, later.source)
        if name in wired and (dissent := self._dissent(name, wired)):
            where = f"{port.end.port} of {_nodes(dissent.nodes)} goes to"
            words += f", but {where} {self._switches[dissent.switch].box_words}"
            if dissent.is_a_majority:
                return Outcome(port, "miswired", words, source)
            words += ", and it cannot be told which is right"
            unclear = Outcome(port, Reason.TOO_FEW_SAMPLES, words, source, _A_LIST)
        elif 2 * self._traced[name] < len(self._nodes) and _is_as_fast(port, fastest):
            # Either it is in the wrong socket, or most nodes lack it.
            words += f", but most nodes have no cable at {port.end.port}"
            unclear = Outcome(port, Reason.TOO_FEW_SAMPLES, words, source, _A_LIST)
        elif port.far and not (port.far.name or port.far.guid):
            remedy = "Have the switch announce its name"
            unclear = Outcome(port, Reason.UNAVAILABLE, words, source, remedy)
        if port.down:
            return Outcome(port, "missing", f"{port.link_words} is down", port.down)
        outcome = self.health(port)
        return unclear if unclear and outcome.status == "ok" else outcome

    def _dissent(self, name: object, wired: Mapping[object, str]) -> _Dissent | None:
        own = wired[name]
        # On the wrong rail: the other nodes at its switch take this port elsewhere.
        by_switch = _outvoted(own, self._on_switch.get((own, name), Counter()))
        # In the wrong group: nodes whose other ports go where this one's do take it elsewhere.
        votes = [_outvoted(own, counts) for counts in self._guides(name, wired)]
        against = [vote for vote in votes if vote]
        by_group = None
        if against and 2 * len(against) >= len(votes):
            sure = [vote for vote in against if vote.is_a_majority]
            by_group = Counter(sure or against).most_common(1)[0][0]
            by_group = by_group._replace(is_a_majority=2 * len(sure) >= len(votes))
        found = (one for one in (by_group, by_switch) if one)
        return max(found, key=lambda one: one.is_a_majority, default=None)

    def _guides(self, name: object, wired: Mapping[object, str]) -> list[Counter[str]]:
        following = self._following.get(name, {}).items()
        return [given[wired[other]] for other, given in following if wired.get(other) in given]

    def _of_lacking(self, port: Port, wired: Mapping[object, str], wiring: Wiring) -> Outcome:
        name = port.end.key[1]
        usual: Counter[str] = Counter()
        for counts in self._guides(name, wired) or [
            self._on_switch.get((switch, name), Counter()) for switch in wired.values()
        ]:
            usual |= counts
        switch, nodes = usual.most_common(1)[0] if usual else ("", self._traced[name])
        where = f"goes to {self._switches[switch].box_words}" if switch else "has a cable"
        others = f"{port.end.port} of {_nodes(nodes)} {where}"
        source: Source | None
        if port.down:
            words, source = f"{port.end} is down, but {others}", port.down
        elif not port.up and _would_show(wiring, switch):
            words, source = f"{port.end} has no link, but {others}", wiring.whole_dump
        else:
            words = f"no file shows where {port.end} goes, though {others}"
            return Outcome(port, Reason.MISSING_SUBJECT, words, port.up, TRACE_IT)
        if 2 * self._traced[name] > len(self._nodes):
            return Outcome(port, "missing", words, source)
        return Outcome(port, Reason.TOO_FEW_SAMPLES, words, source, _A_LIST)


def _switches_of(ports: Ports) -> dict[object, str]:
    ends = ((name, port.far) for name, port in ports.items())
    return {name: far.box for name, far in ends if far and not far.is_node}


def _is_as_fast(port: Port, fastest: float) -> bool:
    """A slower port serves management or storage."""
    return (port.rate_gb_per_s or fastest) >= fastest


def _nodes(count: int) -> str:
    return "1 like node" if count == 1 else f"{count:,} like nodes"


def _outvoted(own: str, counts: Counter[str]) -> _Dissent | None:
    rivals = [(switch, nodes) for switch, nodes in counts.most_common(2) if switch != own]
    if not rivals or rivals[0][1] < counts[own]:
        return None
    return _Dissent(*rivals[0], rivals[0][1] > max(counts[own], 1))


def _are_in_step(counts: Counter[tuple[str, str]]) -> bool:
    """Whether two ports put the nodes in the same groups, but for a few. Storage need not."""
    taken: tuple[set[str], set[str]] = set(), set()
    strays = 0
    for (first, second), nodes in counts.most_common():
        if first in taken[0] or second in taken[1]:
            strays += nodes
        else:
            taken[0].add(first)
            taken[1].add(second)
    total = counts.total()
    return strays <= max(1, min(total // 3, 4), total // 8)


def _would_show(wiring: Wiring, switch: str) -> bool:
    """A whole dump has this switch, and no adapter there that might be anybody's."""
    there = [port for port in wiring.ports if port.end.box == switch and port.far]
    is_anybodys = any(port.far and is_unnamed_adapter(port.far.name) for port in there)
    return bool(wiring.whole_dump and there and not is_anybodys)


def _untraced_adapters(ports: Ports, fastest: float) -> Iterator[Outcome]:
    """Fabric ports that are up. With no far end on any node, they would look like unused ones."""
    fabric = [port for port in ports.values() if _is_as_fast(port, fastest)]
    untraced = [p for p in fabric if p.is_rdma and p.up and not (p.down or p.sightings)]
    # `HCA-1` and `eth2` may be these very adapters, under names that no file ties to them.
    renamed = Counter(port.layer for port in fabric if port.sightings and not port.is_rdma)
    layers = Counter(port.layer for port in untraced)
    for port in (port for port in untraced if layers[port.layer] > renamed[port.layer]):
        words = f"{port.end} is up, but no file shows where it goes"
        yield Outcome(port, Reason.MISSING_SUBJECT, words, port.up, TRACE_IT)
