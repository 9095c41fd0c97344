"""What rocm-smi's keys mean. They are the same in its JSON, its CSV and its `GPU[0] : …` lines."""

import re

from evidence.formats.hardware.cells import Meaning, bus_id, pcie_generation
from evidence.formats.hardware.outline import Fields
from evidence.formats.hardware.partitions import Partitions
from evidence.formats.reader import Collector


def _megahertz(printed: str) -> str:
    clock = re.search(r"\(([0-9]{1,6})M[Hh]z\)", printed)
    return clock[1] if clock else printed


def _link_generation(printed: str) -> str:
    return pcie_generation(printed.partition("(")[2] or printed)


def _link_width(printed: str) -> str:
    width = re.search(r" x([0-9]{1,2})\b", printed)
    return width[1] if width else printed


_SM_CLOCK = Meaning("gpu.sm_clock", extract=_megahertz)
_MEMORY_CLOCK = Meaning("gpu.memory_clock", extract=_megahertz)
#: By key in snake case, which evens out the changes of letter case between versions.
_KEYS = {
    "card_series": [Meaning("gpu.model")],
    "unique_id": [Meaning("gpu.unique_id")],
    "serial_number": [Meaning("gpu.serial")],
    "vbios_version": [Meaning("gpu.vbios")],
    "temperature_sensor_edge_c": [Meaning("gpu.temperature", {"sensor": "edge"})],
    "temperature_sensor_junction_c": [Meaning("gpu.temperature", {"sensor": "junction"})],
    "temperature_sensor_memory_c": [Meaning("gpu.memory_temperature")],
    "temperature_sensor_mem_c": [Meaning("gpu.memory_temperature")],
    "sclk_clock_speed": [_SM_CLOCK],
    "mclk_clock_speed": [_MEMORY_CLOCK],
    "pcie_clock_level": [
        Meaning("pcie.generation", extract=_link_generation),
        Meaning("pcie.width", extract=_link_width),
    ],
    "fan_speed": [Meaning("gpu.fan_speed")],
    "max_graphics_package_power_w": [Meaning("gpu.power_limit")],
    "average_graphics_package_power_w": [Meaning("gpu.power")],
    "current_socket_graphics_package_power_w": [Meaning("gpu.power")],
    "gpu_use": [Meaning("gpu.utilization")],
    "pcie_replay_count": [Meaning("pcie.replays")],
    "vram_total_memory_b": [Meaning("gpu.memory_total", extract="{} B".format)],
    "topology_numa_node": [Meaning("topology.numa_node")],
}
#: The plain output gives a clock only after its level: `sclk clock level: 1: (1700Mhz)`.
_CLOCK_LEVELS = {"sclk": _SM_CLOCK, "mclk": _MEMORY_CLOCK}

METRIC_NAMES = frozenset(meaning.metric for meanings in _KEYS.values() for meaning in meanings)


def publish(
    gpu: str, fields: Fields, sample: int | None, partitions: Partitions, found: Collector
) -> None:
    """Record one device's fields."""
    address = bus_id(fields["pci_bus"].printed) if "pci_bus" in fields else None
    place = partitions.place(gpu, address=address)
    if "compute_partition" in fields:
        partitions.check_mode(gpu, *fields["compute_partition"])
    card = {**place.labels({"bus_id": address}), "sample": sample}
    readings = [(meaning, field) for key, field in fields.items() for meaning in _KEYS.get(key, ())]
    for clock, meaning in _CLOCK_LEVELS.items():
        level = fields.get(f"{clock}_clock_level")
        if level and "hz)" in level.printed.lower() and f"{clock}_clock_speed" not in fields:
            readings.append((meaning, level))
    for meaning, field in readings:
        if place.reports(meaning, field):
            meaning.report(found, *field, card)
