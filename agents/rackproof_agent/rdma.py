"""RDMA ports: their error counters, and the commands that tell of each one's link."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rackproof_agent import tools
from rackproof_agent.files import read_line, system_root
from rackproof_agent.sources import Answer, Part, Source
from rackproof_agent.tables import Fact

#: Each counter's file, with its `kind` and its width in bits. A full counter stops counting.
_COUNTERS = {
    "symbol_error": ("symbol", 16),
    "link_error_recovery": ("link_recovery", 8),
    "link_downed": ("link_downed", 8),
    "port_rcv_errors": ("receive", 16),
    "port_rcv_remote_physical_errors": ("remote_physical", 16),
    "port_rcv_switch_relay_errors": ("switch_relay", 16),
    "port_xmit_discards": ("transmit_discards", 16),
    "port_xmit_constraint_errors": ("transmit_constraint", 8),
    "port_rcv_constraint_errors": ("receive_constraint", 8),
    "local_link_integrity_errors": ("link_integrity", 4),
    "excessive_buffer_overrun_errors": ("buffer_overrun", 4),
    "VL15_dropped": ("vl15_dropped", 16),
}
_FIRMWARE_SECONDS = 30


class Port(NamedTuple):
    device: str
    number: str
    link_layer: str | None
    folder: Path

    @property
    def labels(self) -> dict[str, object]:
        return {"device": self.device, "port": self.number, "link_layer": self.link_layer}

    @property
    def adapter(self) -> Path:
        """Its PCI function."""
        return self.folder.parents[1] / "device"

    def source(self, tool: str, options: str = "", part: Part | None = None) -> Source:
        command = f"{tool} {options}-C {shlex.quote(self.device)} -P {self.number}"
        file = f"{tool}-{self.device}-{self.number}.txt"
        return Source(file, command, needs_root=True, is_headed=True, part=part)


def ports() -> list[Port]:
    """Without virtual functions, which share their physical function's cable."""
    found = (
        Port(folder.parents[1].name, folder.name, read_line(folder / "link_layer"), folder)
        for folder in sorted(system_root().glob("sys/class/infiniband/*/ports/*"))
    )
    return [port for port in found if not (port.adapter / "physfn").exists()]


def sources() -> Iterator[Source]:
    if tools.find("ibstatus") and not tools.find("ibstat"):
        yield Source("ibstatus.txt", "ibstatus")
    else:
        yield Source("ibstat.txt", "ibstat")
    if not (found := ports()):
        return
    yield Source("ibv-devinfo.txt", "ibv_devinfo")
    yield Source("rdma-link.txt", "rdma link")
    for device, port in {port.device: port for port in found[::-1] if _is_mlx5(port)}.items():
        command = f"mlxlink -d {shlex.quote(device)} -c -m"
        part = Part("mlxlink", partial(_link_quality_blanks, port))
        yield Source(f"mlxlink-{device}.txt", command, True, is_headed=True, part=part)
    for port in found:
        if port.link_layer == "InfiniBand":
            # From this port (-D 0), one hop (-n 1). With neither, it discovers the whole fabric.
            source = port.source("iblinkinfo", "-l ", Part("cables", partial(_cable_blanks, port)))
            yield source._replace(command=f"{source.command} -D 0 -n 1")
            if not (port.folder / "counters").is_dir():
                yield port.source("perfquery")


def _is_mlx5(port: Port) -> bool:
    """udev may have renamed the device. A subfunction has a driver of its own."""
    driver = port.adapter / "driver"
    if driver.is_symlink():
        return driver.resolve().name == "mlx5_core"
    return port.device.startswith("mlx5_")


def _link_quality_blanks(port: Port, _: bytes) -> Iterator[Fact]:
    for kind in ("raw", "effective", "symbol"):
        yield Fact("ib.bit_error_rate", None, labels={**port.labels, "kind": kind})
    yield Fact("ib.errors", None, labels={**port.labels, "kind": "effective_physical"})
    units = {"temperature": "degC", "voltage": "mV", "rx_power": "dBm", "tx_power": "dBm"}
    for name, unit in {**units, "bias": "mA"}.items():
        yield Fact(f"optic.{name}", None, unit, port.labels)


def _cable_blanks(port: Port, _: bytes) -> Iterator[Fact]:
    yield Fact("link.connected", None, labels={**port.labels, "src_port": port.number})


def error_counters(answers: dict[Source, Answer]) -> Iterator[Fact]:
    """From sysfs, where the adapter's firmware answers, and no packet leaves the port."""
    told = {source for source, answer in answers.items() if answer.content}
    left = [port for port in ports() if port.source("perfquery") not in told]
    readers = [partial(_counts, port.folder / "counters") for port in left]
    with ThreadPoolExecutor(16) as pool:
        counts = list(pool.map(partial(tools.within, _FIRMWARE_SECONDS), readers))
    for port, found in zip(left, counts):
        for kind, _ in _COUNTERS.values():
            yield Fact("ib.errors", (found or {}).get(kind), labels={**port.labels, "kind": kind})


def _counts(folder: Path) -> dict[str, int]:
    counts = {}
    for name, (kind, bits) in _COUNTERS.items():
        text = read_line(folder / name) or ""
        if text.isdecimal() and int(text) != 2**bits - 1:
            counts[kind] = int(text)
    return counts
