"""The hardware and software that a run reports, and the conditions that its cards ran in."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from evidence.admission.admitted import AdmittedOutput, AdmittedRun, Origin, Place, Readings
from evidence.cards import Card
from evidence.columns import Coded, Groups
from evidence.measuring.timeline import quantile
from evidence.observations import Value, plain
from evidence.outputs import OutputKind
from evidence.plan.schema import Stage
from evidence.units import show_value, unit_of

FACTS = {
    "gpu.model": "Model",
    "gpu.serial": "Serial",
    "gpu.vbios": "VBIOS",
    "gpu.power_limit": "Power limit",
    "system.model": "Server",
    "system.serial": "Serial",
    "cpu.model": "CPU",
    "host.tenancy": "Tenancy",
    "ib.firmware": "InfiniBand firmware",
    "nic.firmware": "NIC firmware",
    "cpu.governor": "CPU governor",
    "gpu.application_clock": "Application clock",
    "host.mount_options": "Mount options",
}
VERSIONS = {
    "driver.version": "driver",
    "cuda.version": "CUDA",
    "rocm.version": "ROCm",
    "dcgm.version": "DCGM",
    "nccl.version": "NCCL",
    "nccl.library_version": "system NCCL",
    "host.kernel_version": "kernel",
    "bios.version": "BIOS",
    "bmc.version": "BMC",
}
#: A change in one of these makes a node a new test object.
WATCHED = {
    "driver.version": "The driver",
    "gpu.vbios": "A card's firmware",
    "bios.version": "The BIOS",
    "nccl.library_version": "The NCCL library",
    "gpu.power_limit": "A card's power limit",
}
#: All that judging, and a certificate's annex, look at.
JUDGED = (*WATCHED, "gpu.model", "gpu.serial", "system.model", "system.serial")
#: The rest of an inventory, which only the hardware pages need.
PARTS = {
    "gpu.memory_total": "Memory",
    "gpu.mig_enabled": "MIG",
    "gpu.slowdown_temperature": "Slowdown temperature",
    "ecc.enabled": "ECC",
    "pcie.max_width": "Most PCIe lanes",
    "pcie.max_generation": "Highest PCIe generation",
    "topology.numa_node": "NUMA node",
    "cpu.sockets": "CPU sockets",
    "cpu.count": "Logical CPUs",
    "memory.total": "RAM",
    "memory.module_size": "Memory module",
    "disk.model": "Disk",
    "disk.size": "Disk size",
    "nic.speed": "NIC speed",
    "ib.rate": "InfiniBand rate",
    "psu.max_power": "Power supply",
    "host.os_version": "Operating system",
}
#: Read at both ends of a run, so that their rise shows.
COUNTERS = {
    "ecc.corrected": "Corrected memory errors",
    "ecc.uncorrected": "Uncorrected memory errors",
    "ecc.remapped_rows": "Remapped memory rows",
    "pcie.replays": "PCIe replays",
}
TEMPERATURES = ("gpu.temperature", "burn.temperature")
DISK_SERIAL = "disk.serial"
INLET = "host.inlet_temperature"
TRAITS = {
    "gpu.model": "GPU model",
    "gpu.memory_total": "GPU memory",
    "gpu.vbios": "GPU firmware",
    "cpu.model": "CPU",
    "cpu.sockets": "CPU sockets",
    "cpu.count": "Logical CPUs",
    "memory.total": "RAM",
    "disk.size": "Disks",
    "nic.speed": "NICs",
    "ib.rate": "InfiniBand",
    "topology.path": "Topology",
    "host.tenancy": "Tenancy",
    "driver.version": "Driver",
    "bios.version": "BIOS",
}
#: For these it matters how many there are of each.
_COUNTED = ("gpu.model", "disk.size", "nic.speed", "ib.rate", "topology.path")
_CONDITIONS = {**dict.fromkeys(TEMPERATURES, "degC"), "gpu.power": "W", "gpu.sm_clock": "MHz"}
#: A median of so many readings is as good as one of all, for people to look at.
_MOST_READINGS = 20_000
_LONG_SERIES = 200


@dataclass(frozen=True)
class Fact:
    """An identity or a version."""

    metric: str
    node: str
    card: Card | None
    text: str
    #: Its other labels, in words.
    part: str = ""
    snapshot: str | None = None
    tool: str = ""


@dataclass(frozen=True)
class Conditions:
    """A card's medians after warm-up, in °C, W and MHz."""

    node: str
    card: Card | None
    temperature: float | None
    power: float | None
    clock: float | None


def _told(run: AdmittedRun, metric: str) -> Iterator[tuple[Origin, Place, str, Value]]:
    """Each distinct known value, with its place and its other labels in words."""
    for piece in run.pieces_from(metric, partial(_is_a_source_of, metric)):
        # A fabric's links are not parts of the node that listed them.
        if (origin := piece.origins[0]).output.objection or "src_port" in piece.labels:
            continue
        if len(piece) > _LONG_SERIES:
            codes, numbers = pd.factorize(piece.numbers, use_na_sentinel=False)
            values = Coded(codes, tuple(numbers.tolist()))
            piece = piece.take(Groups.by(piece.identities(), piece.texts, values).firsts)
        columns = piece.places, piece.numbers.tolist(), piece.texts, _parts_in_words(piece)
        for place, number, text, part in zip(*columns, strict=True):
            if place.node and (value := _plain(number) if text is None else text) is not None:
                yield origin, place, part, value


def _is_a_source_of(metric: str, output: AdmittedOutput) -> bool:
    if metric in VERSIONS:
        return output.kind is not OutputKind.LOG  # it also tells of drivers loaded before this one
    return output.format != "lspci"  # it lists a hundred bridges as if they were cards


_plain = lru_cache(maxsize=1024)(plain)


def _parts_in_words(piece: Readings) -> list[str]:
    names = tuple(sorted(piece.labels))
    rows = zip(*map(piece.label, names), strict=True)
    return [_part(names, row) for row in rows] if names else [""] * len(piece)


@lru_cache(maxsize=1024)
def _part(names: tuple[str, ...], labels: tuple[str | None, ...]) -> str:
    return ", ".join(f"{name} {text}" for name, text in zip(names, labels, strict=True) if text)


def facts(run: AdmittedRun, metrics: Iterable[str]) -> Iterator[Fact]:
    for metric in metrics:
        told = list(_told(run, metric))
        if metric == "gpu.power_limit":
            # Within a run, the server may lower the limit in force and raise it again.
            told.sort(key=lambda one: one[3] if isinstance(one[3], int | float) else 0)
        found: dict[tuple[Any, ...], Fact] = {}
        keeps_one = metric in COUNTERS or metric == "gpu.power_limit"
        for origin, place, part, value in told:
            card, output = None if metric in VERSIONS else place.card, origin.output
            text = _in_words(metric, value, origin.unit)
            fact = Fact(metric, place.node or "", card, text, part, output.snapshot, output.format)
            found[place.node, card, part, fact.snapshot, fact.tool, keeps_one or text] = fact
        yield from found.values()


@lru_cache(maxsize=1024, typed=True)
def _in_words(metric: str, value: Value, unit: str | None) -> str:
    if isinstance(value, str):
        return {"true": "on", "false": "off"}.get(value, value[:200])
    if metric == "gpu.power_limit" and value is not None and unit_of(unit).dimension == "power":
        return f"{value * float(unit_of(unit).factor):.0f} W"
    return show_value(value, unit) if unit else str(value)


def disk_serials(run: AdmittedRun) -> Iterator[Fact]:
    """A disk's serial is a label of its readings."""
    found = (
        Fact(DISK_SERIAL, place.node, None, serial, device or "")
        for metric in ("disk.model", "disk.status")
        for piece in run.pieces(metric, frozenset())
        if "serial" in piece.labels and not piece.origins[0].output.objection
        for place, serial, device in zip(
            piece.places, piece.label("serial"), piece.label("device"), strict=True
        )
        if place.node and serial
    )
    yield from dict.fromkeys(found)


def new_xids(run: AdmittedRun) -> Iterator[Fact]:
    events = run.events("kernel.xid")
    found = (
        Fact("kernel.xid", place.node or "", place.card, str(plain(events.value(row))))
        for row, place in enumerate(events.places if events else ())
        if events and events.origins[row].output.objection is None
    )
    yield from dict.fromkeys(found)


def conditions(run: AdmittedRun, stage: Stage) -> Iterator[Conditions]:
    warm_up = stage.warm_up
    start = float(warm_up.amount) if warm_up and warm_up.dimension == "time" else 0
    found: dict[tuple[str, Card | None], dict[str, float]] = {}
    for metric, unit in _CONDITIONS.items():
        if not (readings := run.readings(metric)):
            continue
        rows = np.flatnonzero(~((readings.seconds < start) | (readings.seconds > run.end)))
        if len(rows) > _MOST_READINGS:
            # An even stride would keep meeting the same card.
            rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_READINGS, replace=False))
        readings = readings.take(rows)
        values = readings.in_unit(unit)
        for series in readings.identities().each():
            place, typical = readings.places[series[0]], quantile(values[series])
            if np.isfinite(typical):
                found.setdefault((place.node or "", place.card), {}).setdefault(unit, typical)
    for (node, card), medians in found.items():
        yield Conditions(node, card, medians.get("degC"), medians.get("W"), medians.get("MHz"))


def configuration_of(run: AdmittedRun) -> dict[str, dict[str, str]]:
    """What kind of machine each node is, in terms that hold for another of the same kind."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for metric, name in TRAITS.items():
        parts: dict[str, dict[object, str]] = defaultdict(dict)
        for origin, place, part, value in _told(run, metric):
            if origin.output.snapshot != "after":
                # ethtool's `interface` is the agent's `device`.
                named = part.replace("interface ", "device ")
                parts[place.node or ""][place.key, named] = _trait(value, origin.unit)
        for node, texts in parts.items():
            counts = sorted(Counter(texts.values()).items())
            words = (f"{count} × {text}" if metric in _COUNTED else text for text, count in counts)
            found[node][name] = ", ".join(words)[:1000]
    return dict(found)


@lru_cache(maxsize=1024)
def _trait(value: Value, unit: str | None) -> str:
    shown = plain(value)
    if isinstance(shown, int | float) and unit_of(unit).dimension == "data":
        # What the firmware keeps for itself differs a little between like machines.
        return f"{float(f'{shown * float(unit_of(unit).factor) / 2**30:.2g}'):g} GiB"
    return f"{shown} {unit}" if unit else str(shown)
