"""Holds what a run found against the plan's cable list."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evidence.doubts import Reason
from evidence.measuring.cabling.ports import TRACE_IT, Outcome, Port, Wiring, health
from evidence.plan import port_names
from evidence.plan.cables import Cable, End
from evidence.plan.port_names import node_port_key, same_switch_port, switch_key

_AS_PRINTED = "Agree a list that names it as the tool does"


class CableList:
    """The list, and what all the stage's runs tell of the switches that it names."""

    def __init__(self, cables: Sequence[Cable], wirings: Sequence[Wiring]) -> None:
        self.of_node: dict[str, list[tuple[End, End, Cable]]] = defaultdict(list)
        self.between_switches = [c for c in cables if not any(end.is_node for end in c.ends)]
        for cable in cables:
            for near, far in (cable.ends, cable.ends[::-1]):
                if near.is_node:
                    self.of_node[near.name].append((near, far, cable))
        listed = {end for cable in cables for end in cable.ends if not end.is_node}
        self._listed_switches = {end.box for end in listed}
        found = {end for wiring in wirings for port in wiring.ports for end in _ends_of(port)}
        self._guids: dict[str, set[str]] = defaultdict(set)
        self._switch_ports: dict[str, set[str]] = defaultdict(set)
        for end in (end for end in (*found, *listed) if not end.is_node):
            self._switch_ports[end.box].add(end.port)
            if end.guid and end in found:
                self._guids[switch_key(end.name)].add(end.guid)

    def names_switch(self, found: End) -> bool:
        return not self._listed_switches.isdisjoint((found.guid, switch_key(found.name)))

    def same_end(self, listed: End, found: End) -> bool | None:
        """None where their names do not tell."""
        box = self.same_box(listed, found)
        if box is False or listed.is_node != found.is_node:
            return None if box is None else False
        if listed.is_node:
            port: bool | None = node_port_key(listed.port) == node_port_key(found.port)
            if not port and _scheme(listed.port) != _scheme(found.port):
                port = None
        elif listed.port == found.port:
            port = True
        else:
            ports = self._switch_ports[listed.box] | self._switch_ports[found.box]
            port = same_switch_port(listed.port, found.port, ports)
        return port if port is False or box else None

    def same_box(self, listed: End, found: End) -> bool | None:
        if found.is_node:
            return listed.is_node and listed.name == found.name
        if listed.guid and found.guid:
            return listed.guid == found.guid
        is_shared = len(self._guids.get(switch_key(found.name), ())) > 1
        if port_names.same_switch(listed.name, found.name):
            return None if is_shared else True
        is_only_a_guid = not listed.name or port_names.guid_in(listed.name)
        if is_only_a_guid or port_names.is_factory_name(found.name):
            # Unless the listed switch is known to be another.
            return False if switch_key(listed.name) in self._guids else None
        return False


def _ends_of(port: Port) -> Iterator[End]:
    yield port.end
    for sighting in port.sightings:
        yield from sighting.far_ends


def _scheme(port: str) -> str:
    """`mlx5_0` cannot be told from `HCA-1` or `ib0`, but it is not `mlx5_1`."""
    return "".join(filter(str.isalpha, port.casefold()))[:2]


class AgainstList:
    """One run."""

    def __init__(self, cables: CableList, wiring: Wiring) -> None:
        self._list, self._wiring = cables, wiring
        self._of_node: dict[str, list[Port]] = defaultdict(list)
        self._of_switch: dict[str, list[Port]] = defaultdict(list)
        for port in wiring.ports:
            if port.end.is_node:
                self._of_node[port.end.name].append(port)
            else:
                for name in {port.end.guid, switch_key(port.end.name)} - {""}:
                    self._of_switch[name].append(port)

    def of_node(self, node: str) -> Iterator[Outcome]:
        ports = self._of_node[node]
        accounted: set[object] = set()
        by_name = {name: port for port in ports for name in port.names}
        for near, far, cable in self._list.of_node.get(node, ()):
            port = by_name.get(node_port_key(near.port))
            if port and (port.sightings or port.down):
                accounted.add(port.end.key)
                yield self._found(port, far, cable)
                continue
            port = port or Port.listed(near, far)
            accounted.add(port.end.key)
            outcome, other = self._untraced(port, far, ports)
            accounted.add(other.key if other else None)
            yield outcome
        for port in (port for port in ports if port.far and port.end.key not in accounted):
            assert port.far
            if port.far.is_node or self._list.names_switch(port.far):
                yield _unlisted(port)

    def between_switches(self) -> Iterator[tuple[Cable | None, Outcome]]:
        """Those of the list that this run shows, and others between the same switches."""
        accounted = set()
        for cable in self._list.between_switches:
            for near, far in (cable.ends, cable.ends[::-1]):
                port = self._switch_port(near)
                if port and port.sightings:
                    accounted |= {port.end.key, port.far.key if port.far else None}
                    yield cable, self._found(port, far, cable)
                    break
            else:
                for near, far in (cable.ends, cable.ends[::-1]):
                    if absent := self._absent(Port(far, layer=port_names.INFINIBAND), near):
                        yield cable, absent
                        break
        for port in self._wiring.ports if self._list.between_switches else ():
            ends = [port.end, port.far] if port.far else []
            is_inside = all(not end.is_node and self._list.names_switch(end) for end in ends)
            if ends and is_inside and port.end.key not in accounted:
                accounted.add(ends[1].key)
                yield None, _unlisted(port)

    def _switch_port(self, listed: End) -> Port | None:
        ports = self._of_switch.get(listed.box, ())
        number = port_names.switch_port_key(listed.port)[1][-1:]
        likely = (p for p in ports if port_names.switch_port_key(p.end.port)[1][-1:] == number)
        return next((port for port in likely if self._list.same_end(listed, port.end)), None)

    def _found(self, port: Port, listed: End, cable: Cable) -> Outcome:
        unclear = None
        for far_ends, source in port.sightings:
            fits = [self._list.same_end(listed, far) for far in far_ends]
            words = f"{port.end} goes to {far_ends[0]}"
            if not any(fits) and None not in fits:
                return Outcome(port, "miswired", f"{words}, but the list says {listed}", source)
            if not any(fits):
                words += f", and the names do not tell whether that is the list's {listed}"
                remedy = f"{_AS_PRINTED}, with the GUID of a switch that has no name of its own"
                unclear = Outcome(port, Reason.MISSING_SUBJECT, words, source, remedy)
        if port.down:
            words = f"{port.end} is down, but the list says it goes to {listed}"
            return Outcome(port, "missing", words, port.down)
        outcome = health(port, cable.rate_gb_per_s, "the list says")
        outcome = outcome._replace(has_listed_rate=bool(cable.rate_gb_per_s))
        return unclear if unclear and outcome.status == "ok" else outcome

    def _untraced(self, port: Port, listed: End, own: Sequence[Port]) -> tuple[Outcome, End | None]:
        """No tool says where a port of this name goes. Its other end may tell, and name it."""
        near, far_port = port.end, self._switch_port(listed)
        there = next((p for p in own if p.far and self._list.same_end(listed, p.far)), None)
        found = there.end if there else far_port.far if far_port else None
        if (seen := there or far_port) and found:
            source, port.layer = seen.sightings[0].source, port.layer or seen.layer
            words = f"{listed} goes to {found}"
            if self._list.same_end(near, found) is False:
                words += f", but the list says {near}"
                return Outcome(port, "miswired", words, source), None
            words += f", and the names do not tell whether that is the list's {near}"
            return Outcome(port, Reason.MISSING_SUBJECT, words, source, _AS_PRINTED), found
        if absent := self._absent(port, listed):
            return absent, None
        if port.flap:
            words = f"the link from {near}, which the list takes to {listed}, {port.flap}"
            return Outcome(port, "flapping", words, port.flap_source), None
        words = f"no file shows the listed cable from {near} to {listed}"
        return Outcome(port, Reason.MISSING_SUBJECT, words, port.up, TRACE_IT), None

    def _absent(self, port: Port, listed: End) -> Outcome | None:
        """If the switch's port is shown to be down, or a whole dump has no cable there."""
        words = f"{listed} has no link, but the list says it goes to {port.end}"
        if far_port := self._switch_port(listed):
            return Outcome(port, "missing", words, far_port.down) if far_port.down else None
        others = self._of_switch.get(listed.box, ())
        is_plain = others and all(self._list.same_end(listed, p.end) is False for p in others)
        if self._wiring.whole_dump and is_plain:
            port.layer = port.layer or others[0].layer
            return Outcome(port, "missing", words, self._wiring.whole_dump)
        return None


def _unlisted(port: Port) -> Outcome:
    words = f"{port.end} goes to {port.far}, but the list has no such cable"
    return Outcome(port, "miswired", words, port.sightings[0].source)
