"""Physical network interfaces, and the commands that tell of each one's link."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from rackproof_agent import rdma, tools
from rackproof_agent.files import read_line, system_root
from rackproof_agent.sources import Part, Source, if_it_worked
from rackproof_agent.tables import Fact
from rackproof_agent.tools import Printed

_COUNTERS = {"nic.link_downs": "carrier_down_count", "nic.errors": "statistics/rx_crc_errors"}
#: mlx5 prints thousands of these, and their totals as well.
_OF_ONE_QUEUE = re.compile(rb"^ *(?:rx|tx|ch)\d+_.*\n", re.MULTILINE)
_ERROR_COUNTER = re.compile(rb"^ *(\S*(?:err|drop|discard|crc|fcs|down)\S*): \d", re.MULTILINE)


def _folders() -> list[Path]:
    return [path.parent for path in sorted(system_root().glob("sys/class/net/*/device"))]


def _physical() -> Iterator[tuple[Path, dict[str, object]]]:
    """Each with its labels, which name its RDMA device and port if it has one."""
    ports = rdma.ports()
    for folder in _folders():
        if (folder / "device/physfn").exists():
            continue
        labels: dict[str, object] = {"interface": folder.name}
        served = [port for port in ports if (port.adapter / "net" / folder.name).exists()]
        if len(served) > 1:  # one PCI function has several ports, which dev_port counts from 0
            number = int(read_line(folder / "dev_port") or 0) + 1
            served = [port for port in served if port.number == str(number)]
        yield folder, {**labels, **served[0].labels} if served else labels


def facts() -> Iterator[Fact]:
    for nic in _folders():
        speed, labels = read_line(nic / "speed") or "", {"device": nic.name}
        yield Fact("nic.speed", int(speed) if speed.isdecimal() else None, "Mb/s", labels)
        yield Fact("nic.state", read_line(nic / "operstate"), labels=labels)
        driver = tools.ask(f"ethtool -i {shlex.quote(nic.name)}", 10).output
        if firmware := re.search(r"firmware-version: *(\S.*)", driver.decode(errors="replace")):
            yield Fact("nic.firmware", firmware[1], labels=labels)


def error_counters() -> Iterator[Fact]:
    for folder, labels in _physical():
        for metric, file in _COUNTERS.items():
            count = read_line(folder / file) or ""
            yield Fact(metric, int(count) if count.isdecimal() else None, labels=labels)


def sources() -> Iterator[Source]:
    yield Source("ip-link.txt", "ip -details link")
    yield Source("lldp.txt", "lldpctl -f json", needs_root=True, is_headed=True)
    for folder, labels in _physical():
        name = shlex.quote(folder.name)
        part = Part("links", partial(_link_blanks, labels))
        yield Source(f"ethtool-{folder.name}.txt", f"ethtool {name}", part=part)
        part = Part("counters", partial(_counter_blanks, labels))
        file = f"ethtool-stats-{folder.name}.txt"
        yield Source(file, f"ethtool -S {name}", evidence=_totals, is_headed=True, part=part)


def _totals(printed: Printed) -> bytes | None:
    if b"no stats available" in printed.errors:  # the driver keeps none
        return b""
    output = if_it_worked(printed)
    return output and _OF_ONE_QUEUE.sub(b"", output)


def _link_blanks(labels: Mapping[str, object], _: bytes) -> Iterator[Fact]:
    yield Fact("nic.link_up", None, labels=labels)
    yield Fact("nic.speed", None, "Mb/s", labels)


def _counter_blanks(labels: Mapping[str, object], of_the_others: bytes) -> Iterator[Fact]:
    """A rule chooses counters by name, so the blanks take the names that the others printed."""
    for name in dict.fromkeys(_ERROR_COUNTER.findall(of_the_others)):
        yield Fact("nic.counter", None, labels={**labels, "name": name.decode(errors="replace")})
