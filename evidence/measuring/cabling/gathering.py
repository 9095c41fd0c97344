"""Gathers what a run's tools say of each port: where it goes, its state and its rate."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from evidence.admission.admitted import AdmittedOutput, AdmittedRun
from evidence.doubts import Doubt, Reason, Source
from evidence.hosts import HostNames
from evidence.measuring.cabling import flaps
from evidence.measuring.cabling.naming import NamedPorts, Row, rows_of
from evidence.measuring.cabling.ports import Port, Sighting, Wiring
from evidence.measuring.selection import COUNTER_MARGIN_SECONDS
from evidence.metrics.spellings import plain_word
from evidence.plan.cables import End
from evidence.plan.port_names import ETHERNET, INFINIBAND
from evidence.plan.schema import Plan

_LINK, _LINK_DOWNED = "link.connected", "link_downed"
_STATES = ("ib.state", "nic.state", "nic.link_up", _LINK)
_RATES = ("ib.rate", "nic.speed")
_COUNTERS = ("ib.errors", "nic.link_downs")
_INPUTS = (*_STATES, *_RATES, *_COUNTERS, "ib.link_layer")
_DOWN = ("false", "down", "lowerlayerdown", "notpresent")


class _Heard(NamedTuple):
    port: Port
    far_ends: list[End]
    source: Source


def wiring_of(plan: Plan, run: AdmittedRun) -> Wiring:
    return _Gatherer(plan, run).wiring()


class _Gatherer:
    def __init__(self, plan: Plan, run: AdmittedRun) -> None:
        self._run = run
        self._rows = {metric: list(self._read(metric)) for metric in _INPUTS}
        hosts = HostNames(plan.system.nodes.names or run.nodes)
        self._named = NamedPorts(hosts, chain(*self._rows.values()))
        self._ports = self._named.by_key
        self._has_list = bool(plan.system.cables)

    def wiring(self) -> Wiring:
        dumps = self._trace_links()
        self._read_states()
        self._read_rates()
        for metric in _COUNTERS:
            flaps.note_counters(self._run, self._named, metric, self._rows[metric])
        flaps.note_kernel_logs(self._run, self._named)
        flaps.settle(self._named)
        doubts = [
            Doubt(doubt.reason, doubt.what, doubt.nodes, doubt.source, doubt.remedy)
            for doubt in self._run.doubts
            if doubt.reason.hides_evidence
            and any(map(doubt.bears_on, (*_INPUTS, flaps.KERNEL_EVENTS)))
            if doubt.labels.get("kind", _LINK_DOWNED) == _LINK_DOWNED
        ]
        unread = {doubt.source.path for doubt in doubts if doubt.source}
        whole = None
        for output, one_sided in dumps.items():
            if output.source.path in unread:
                continue
            if not one_sided:
                whole = output.source
            elif not self._has_list:
                # A rail that it lacks for every node would look like unused ports.
                what = f"{output.source.path} shows {one_sided} from one end only, so it is partial"
                doubts.append(Doubt(Reason.CUT_OFF, what, self._run.nodes, output.source))
        doubts += self._objections()
        return Wiring(tuple(self._ports.values()), whole, bool(dumps), tuple(doubts))

    def _read(self, metric: str) -> Iterator[Row]:
        margin, end = COUNTER_MARGIN_SECONDS, self._run.end
        for piece in self._run.pieces(metric, frozenset()):
            if metric == "ib.errors":
                piece = piece.take(piece.label("kind").test(lambda kind: kind == _LINK_DOWNED))
            if piece.origins.values[0].timed:
                piece = piece.take((piece.seconds >= -margin) & (piece.seconds <= end + margin))
            rows = rows_of(piece, is_a_rate=metric in _RATES)
            yield from (row for row in rows if row.value is not None or metric in _COUNTERS)

    def _objections(self) -> Iterator[Doubt]:
        """An output that was set aside explains why its node shows no cable."""
        traced = {port.end.name for port in self._ports.values() if port.sightings}
        for output in self._run.outputs:
            if output.objection and _LINK in output.metrics and output.node not in traced:
                yield output.objection

    def _trace_links(self) -> dict[AdmittedOutput, str]:
        """The outputs in which switches report, each with a cable that only one end tells of."""
        heard: dict[AdmittedOutput, dict[object, _Heard]] = defaultdict(dict)
        for row in self._rows[_LINK]:
            if (port := self._named.of(row)) and not _is_down(row.value):
                far = self._named.far_end(row)
                told = heard[row.output]
                told.setdefault(port.end.key, _Heard(port, [], row.source)).far_ends.append(far)
                if row.output.format == "lldp":
                    port.layer = ETHERNET
                elif row.labels.keys() & {"src_guid", "dst_guid"}:
                    port.layer = INFINIBAND
                port.layer = row.labels.get("link_layer", port.layer)
        dumps = {}
        for output, told in heard.items():
            is_a_dump = len(told) > 1 and not all(port.end.is_node for port, *_ in told.values())
            if is_a_dump:
                dumps[output] = ""
            for port, far_ends, source in told.values():
                port.sightings += (Sighting(tuple(dict.fromkeys(far_ends)), source),)
                if is_a_dump and far_ends[0].key not in told:
                    dumps[output] = f"the cable from {port.end} to {far_ends[0]}"
                if not port.end.is_node and far_ends[0].is_node and far_ends[0].key not in told:
                    other = self._named.at(far_ends[0])
                    other.sightings += (Sighting((port.end,), source),)
                    other.layer = port.layer
        return dumps

    def _read_states(self) -> None:
        states: dict[object, list[Row]] = defaultdict(list)
        for metric in (*_STATES, "ib.link_layer"):
            for row in self._rows[metric]:
                if (port := self._named.of(row)) is None or plain_word(row.value) == "unknown":
                    continue
                port.is_rdma |= metric.startswith("ib.") and "device" in row.labels
                layer = row.value if metric == "ib.link_layer" else row.labels.get("link_layer")
                if layer and metric.startswith("ib."):
                    port.layer = ETHERNET if plain_word(layer) == "ethernet" else INFINIBAND
                # Nobody need bring up IP over InfiniBand for its cable to be sound.
                is_moot = metric.startswith("nic.") and port.layer == INFINIBAND
                if metric != "ib.link_layer" and not is_moot:
                    states[port.end.key].append(row)
        for key, rows in states.items():
            port, last = self._ports[key], max(row.moment for row in rows)
            port.up = next((row.source for row in rows if not _is_down(row.value)), None)
            for row in (row for row in rows if _is_down(row.value)):
                if row.moment == last:
                    port.down = port.down or row.source
                elif port.up:
                    port.flap, port.flap_source = "was down for part of the run", row.source

    def _read_rates(self) -> None:
        for metric in _RATES:
            for row in self._rows[metric]:
                port = self._named.of(row)
                if port is None or not isinstance(row.value, float) or row.value <= 0:
                    continue
                if metric == "nic.speed" and port.layer == INFINIBAND:
                    continue
                rate = round(row.value, 3)
                if port.rate_gb_per_s is None or rate < port.rate_gb_per_s:
                    port.rate_gb_per_s, port.rate_source = rate, row.source


def _is_down(value: float | str | None) -> bool:
    return value == 0 or plain_word(value) in _DOWN
