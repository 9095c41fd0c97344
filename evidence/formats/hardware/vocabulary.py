"""Which hardware metrics are printed as text, as on or off, or as a number."""

from enum import Enum, auto

from evidence.metrics import METRICS

_TEXTS = """
    bios.version cpu.architecture cpu.hypervisor cpu.model cpu.offline dcgm.version
    diag.status driver.version gpu.device_id gpu.model gpu.serial gpu.unique_id gpu.uuid
    gpu.vbios ib.firmware ib.link_layer ib.physical_state ib.state kernel.aer kernel.amdgpu
    disk.firmware disk.model gpu.fabric_clique gpu.fabric_state gpu.fabric_status
    gpu.recovery_action
    mig.profile nic.device numa.cpus pci.class pci.device psu.status sensor.status
    system.manufacturer system.model system.serial tool.error topology.cpu_affinity
    topology.numa_node topology.p2p topology.path
    nic.duplex optic.model
"""
_FLAGS = """
    link.connected nic.autonegotiation nic.link_up
    ecc.enabled ecc.remap_failure ecc.remap_pending ecc.retirement_pending
    ecc.sram_threshold_exceeded gpu.clock_event gpu.mig_enabled gpu.thermal_violation
    gpu.reset_required gpu.throttled kernel.gpu_lost nvlink.active xgmi.error_seen
"""


class ValueType(Enum):
    NUMBER = auto()
    TEXT = auto()
    FLAG = auto()


_TYPES = {
    **dict.fromkeys(_TEXTS.split(), ValueType.TEXT),
    **dict.fromkeys(_FLAGS.split(), ValueType.FLAG),
}


def type_of(metric: str) -> ValueType:
    return _TYPES.get(metric, ValueType.NUMBER)


def unit_of(metric: str) -> str | None:
    """The unit that every tool's values are given in. A ratio is a bare number."""
    unit = METRICS[metric].unit
    return None if unit == "ratio" else unit


def metric_names(*names: str) -> tuple[str, ...]:
    return tuple(sorted(set(names)))
