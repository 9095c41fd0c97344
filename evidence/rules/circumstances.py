"""What a run was made on."""

from collections.abc import Iterable, Iterator

import numpy as np

from evidence.analysis.timeline import quantile
from evidence.observations import plain
from evidence.plan.schema import Stage
from evidence.rules.figures import Card
from evidence.rules.results import show_value
from evidence.rules.summary import Conditions, Fact
from evidence.rules.timelines import RunSeries, any_reading, numbers
from evidence.rules.timing import Window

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
INLET = "host.inlet_temperature"
#: What every run's summary keeps a coarse trace of.
TRACED = (*TEMPERATURES, INLET, "gpu.sm_clock", "gpu.power")
_CONDITIONS = {**dict.fromkeys(TEMPERATURES, "degC"), "gpu.power": "W", "gpu.sm_clock": "MHz"}


def facts(series: RunSeries, metrics: Iterable[str]) -> Iterator[Fact]:
    for metric in metrics:
        found = []
        for one in (one for one in series.of(metric) if one.readings.known.any()):
            assert one.node
            readings = one.readings[one.readings.known]
            if metric == "gpu.power_limit":
                # Within a run the limit in force may be lowered and raised again by the server.
                watts = numbers(one, "W")
                texts = [] if np.isnan(watts).all() else [f"{np.nanmax(watts):.0f} W"]
            else:
                values = readings.values[-1:] if metric in COUNTERS else readings.values
                texts = [_text(value, readings.unit(0)) for value in dict.fromkeys(values.tolist())]
            part = ", ".join(f"{name} {text}" for name, text in sorted(one.labels.items()))
            card, tool = (
                None if metric in VERSIONS else one.card,
                readings.outputs[0].section.format,
            )
            found += [
                Fact(metric, one.node, card, text, part, one.snapshot, tool) for text in texts
            ]
        yield from dict.fromkeys(found)


def conditions(series: RunSeries, stage: Stage) -> Iterator[Conditions]:
    found: dict[tuple[str, Card | None], dict[str, float]] = {}
    for metric, unit in _CONDITIONS.items():
        window = Window(any_reading(metric), stage, series.run)
        for one in (window.inside(one) for one in series.of(metric) if one.snapshot is None):
            if one.node and len(one.readings):
                typical = quantile(numbers(one, unit)[window.warm_up_rows([one])[0] :])
                if np.isfinite(typical):
                    found.setdefault((one.node, one.card), {}).setdefault(unit, typical)
    for (node, card), own in found.items():
        yield Conditions(node, card, own.get("degC"), own.get("W"), own.get("MHz"))


def new_xids(series: RunSeries) -> Iterator[Fact]:
    for one in series.events("kernel.xid"):
        for code in dict.fromkeys(one.readings.values[one.readings.known].tolist()):
            yield Fact("kernel.xid", one.node or "", one.card, str(plain(code)))


def _text(value: object, unit: str | None) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    shown = plain(value)
    return (show_value(shown, unit) if unit and not isinstance(shown, str) else str(shown))[:200]
