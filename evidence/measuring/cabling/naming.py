"""Which port a reading is about. Each of a node's tools has its own name for it."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evidence.admission.admitted import AdmittedOutput, Readings
from evidence.doubts import Source
from evidence.hosts import HostNames
from evidence.measuring.cabling.ports import Port
from evidence.plan import port_names
from evidence.plan.cables import End
from evidence.plan.port_names import adapter_port, node_port_key

_ORDER = {"before": 0, None: 1, "after": 2}


class Row(NamedTuple):
    output: AdmittedOutput
    node: str | None
    labels: dict[str, str]
    #: A rate is in Gb/s. None where the tool gave no reading.
    value: float | str | None
    source: Source
    is_timed: bool

    @property
    def moment(self) -> tuple[int, float]:
        return _ORDER[self.output.snapshot], self.source.seconds or 0


def rows_of(readings: Readings, *, is_a_rate: bool = False) -> Iterator[Row]:
    """Those that are the run's own."""
    numbers = readings.in_unit("Gb/s") if is_a_rate else readings.numbers
    names = [*readings.labels, "bus_id"]
    columns = (readings.origins, readings.places, numbers.tolist(), readings.texts)
    for row, (origin, place, number, text, *cells) in enumerate(
        zip(*columns, *map(readings.label, names), strict=True)
    ):
        if not origin.output.objection and not place.stranger:
            labels = {name: cell for name, cell in zip(names, cells, strict=True) if cell}
            value = text if math.isnan(number) else number
            yield Row(origin.output, place.node, labels, value, readings.source(row), origin.timed)


class NamedPorts:
    """A run's ports. A reading that gives two names, as `rdma link` does, makes them one."""

    def __init__(self, hosts: HostNames, rows: Iterable[Row]) -> None:
        self._hosts = hosts
        self.by_key: dict[object, Port] = {}
        self._aliases: dict[object, End] = {}
        self._lids: dict[tuple[str | None, ...], End] = {}
        for row in rows:
            best, *others = self._names(row) or [End("", "")]
            for other in others:
                self._aliases[other.key] = self._aliases.get(best.key, best)
            if best.port and "lid" in row.labels:
                self._lids[row.labels["lid"], row.labels.get("src_port")] = best

    def at(self, end: End) -> Port:
        best = self._aliases.get(end.key, end)
        if (port := self.by_key.get(best.key)) is None:
            port = self.by_key[best.key] = Port.listed(best, best)
        if end.is_node and node_port_key(end.port) not in port.names:
            port.names += (node_port_key(end.port),)
        return port

    def of(self, row: Row) -> Port | None:
        names = self._names(row)
        if not names and (known := self._lids.get((row.labels.get("lid"), row.labels.get("port")))):
            names = [known]
        ports = [self.at(end) for end in names]
        return ports[0] if ports else None

    def or_unnamed(self, row: Row) -> Port:
        """A count that names no port still tells of some port."""
        if port := self.of(row):
            return port
        lid, file = row.labels.get("lid"), row.source.path.rpartition("/")[2]
        name = f"LID {lid}" if lid else f"(in {file})"
        if row.node:
            return self.at(End(row.node, name, is_node=True))
        return self.at(End(name, row.labels.get("port", "")))

    def far_end(self, row: Row) -> End:
        far = self._described(row.labels, "dst")
        return self._aliases.get(far.key, far)

    def _described(self, labels: dict[str, str], side: str) -> End:
        """An adapter's description is its node and its own name, as `gpu-01 HCA-1`."""
        name, port = labels.get(side, ""), labels.get(f"{side}_port") or labels.get("port", "")
        host, _, adapter = name.strip().partition(" ")
        if node := self._hosts.find(host):
            return End(node, adapter_port(adapter.strip(), port) if adapter else port, is_node=True)
        return End(port_names.switch_name(name), port, labels.get(f"{side}_guid", ""))

    def _names(self, row: Row) -> list[End]:
        """Those that a row gives its port, the best first."""
        labels, names = row.labels, []
        described = self._described(labels, "src") if labels.keys() & {"src", "src_guid"} else None
        node = described.name if described and described.is_node else row.node
        if "device" in labels:
            number = labels.get("port") or labels.get("src_port", "")
            names.append(adapter_port(labels["device"], number))
        if "interface" in labels:
            names.append(labels["interface"])
        if not names and not described and (name := labels.get("src_port") or labels.get("bus_id")):
            names.append(name)
        ends = [End(node, name, is_node=True) for name in names if node]
        # A description such as `gpu-01 mlx5_1` may date from before the adapters were renamed.
        if described and (not ends or re.match(r"HCA-\d", described.port)):
            ends.append(described)
        return ends
