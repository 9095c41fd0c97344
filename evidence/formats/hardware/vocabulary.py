"""The hardware metrics. Each has one meaning and one unit, whichever tool reported it."""

from enum import Enum, auto
from typing import NamedTuple


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    FLAG = auto()


class Metric(NamedTuple):
    meaning: str
    unit: str | None = None
    kind: Kind = Kind.NUMBER


def _text(meaning: str) -> Metric:
    return Metric(meaning, kind=Kind.TEXT)


def _flag(meaning: str) -> Metric:
    return Metric(meaning, kind=Kind.FLAG)


METRICS = {
    "bios.version": _text("BIOS version"),
    "cpu.architecture": _text("Instruction set"),
    "cpu.cores_per_socket": Metric("Cores in each socket"),
    "cpu.count": Metric("Logical CPUs, offline ones included"),
    "cpu.hypervisor": _text("Hypervisor vendor; only a virtual machine has one"),
    "cpu.model": _text("CPU model"),
    "cpu.offline": _text("List of offline CPUs, if there are any"),
    "cpu.sockets": Metric("Sockets"),
    "cpu.threads_per_core": Metric("Threads in each core"),
    "dcgm.version": _text("DCGM version"),
    "diag.bandwidth": Metric("Bandwidth that a `test` measured, by `direction` for PCIe", "GB/s"),
    "diag.gpu_count": Metric("GPUs that the diagnostic covered"),
    "diag.latency": Metric("PCIe latency, by `direction`", "us"),
    "diag.power": Metric("Draw during a `test`, by `stat`: max or avg", "W"),
    "diag.rate": Metric("Arithmetic rate of a `test`, as printed", "Gflop/s"),
    "diag.status": _text("pass, fail, warn or skip, by `test`; with no `gpu`, of the whole test"),
    "diag.stress_level": Metric("Stress level that a `test` reached"),
    "driver.version": _text("GPU driver version"),
    "ecc.corrected": Metric("Corrected memory errors, by `scope`: volatile or aggregate"),
    "ecc.deferred": Metric("Uncorrected memory errors in data that has not been used yet"),
    "ecc.enabled": _flag("Whether ECC is on"),
    "ecc.remap_failure": _flag("Whether remapping a memory row has failed"),
    "ecc.remap_pending": _flag("Whether a row remap awaits a reset"),
    "ecc.remapped_rows": Metric("Remapped memory rows, by `cause`: correctable or uncorrectable"),
    "ecc.retired_pages": Metric("Retired memory pages, by `cause`: correctable or uncorrectable"),
    "ecc.retirement_pending": _flag("Whether a page retirement awaits a reset"),
    "ecc.sram_threshold_exceeded": _flag("Whether SRAM errors have passed the vendor's threshold"),
    "ecc.uncorrected": Metric("Uncorrected memory errors, by `scope`: volatile or aggregate"),
    "gpu.attached": Metric("GPUs that the tool counts, which may be more than it describes"),
    "gpu.clock_event": _flag("Whether a `reason` is holding the clocks down"),
    "gpu.device_id": _text("PCI device id; `gpu` is the position, where no index is printed"),
    "gpu.engine_active": Metric("Share of the time that the graphics engine is busy, 0 to 1"),
    "gpu.fan_speed": Metric("Fan speed", "%"),
    "gpu.last_xid": Metric("Code of the latest Xid; 0 means none"),
    "gpu.memory_clock": Metric("Current memory clock", "MHz"),
    "gpu.memory_temperature": Metric("Memory temperature", "degC"),
    "gpu.memory_total": Metric("Memory of the whole GPU", "MiB"),
    "gpu.memory_used": Metric("GPU memory in use", "MiB"),
    "gpu.mig_enabled": _flag("Whether MIG mode is on"),
    "gpu.model": _text("Product name"),
    "gpu.power": Metric("Plain or average draw", "W"),
    "gpu.power_instant": Metric("Instantaneous draw", "W"),
    "gpu.power_limit": Metric("Power limit in force", "W"),
    "gpu.power_violation": Metric("Share of the time that the power cap held the clocks down", "%"),
    "gpu.serial": _text("Board serial number"),
    "gpu.slowdown_margin": Metric("Thermal margin at which slowdown starts", "degC"),
    "gpu.slowdown_temperature": Metric("Temperature at which slowdown starts", "degC"),
    "gpu.sm_clock": Metric("Current SM or GFX clock", "MHz"),
    "gpu.temperature": Metric("GPU temperature; on AMD by `sensor`: edge or junction", "degC"),
    "gpu.thermal_margin": Metric("T.Limit reading; smaller is hotter", "degC"),
    "gpu.thermal_violation": _flag("Whether heat held the clocks down"),
    "gpu.throttled": _flag("Whether the GPU is throttled"),
    "gpu.unique_id": _text("Unique id of an AMD GPU"),
    "gpu.utilization": Metric("GPU utilization", "%"),
    "gpu.uuid": _text("UUID"),
    "gpu.vbios": _text("VBIOS version"),
    "ib.firmware": _text("Firmware version of a `device`"),
    "ib.link_layer": _text("InfiniBand or Ethernet, by `device` and `port`"),
    "ib.physical_state": _text("Physical state of a `port`"),
    "ib.rate": Metric("Rate of a `port`; one that is down prints a rate too", "Gb/s"),
    "ib.state": _text("Logical state of a `port`"),
    "kernel.aer": _text("A PCIe error: corrected, nonfatal or fatal"),
    "kernel.amdgpu": _text("An AMD GPU event: uncorrectable_error, correctable_error or reset"),
    "kernel.gpu_lost": _flag("A GPU fell off the bus, with or without an Xid"),
    "kernel.pcie_limited": Metric("Bandwidth left to a device behind a slower link", "Gb/s"),
    "kernel.sxid": Metric("Code of an NVSwitch error"),
    "kernel.xid": Metric("Code of an NVIDIA GPU error"),
    "memory.module_size": Metric("Size of the module in a `slot`", "MiB"),
    "memory.module_speed": Metric("Configured speed of the module in a `slot`", "MT/s"),
    "mig.profile": _text("Profile of a `mig` device"),
    "nic.device": _text("Device name of a `nic`"),
    "numa.cpus": _text("List of the CPUs in a `numa` node"),
    "numa.nodes": Metric("NUMA nodes"),
    "nvlink.active": _flag("Whether a `link` is up; with no `link`, whether any is"),
    "nvlink.bit_error_rate": Metric("Bit error rate of a `link`, by `kind`"),
    "nvlink.errors": Metric("Error counter, by `kind`"),
    "nvlink.rx_rate": Metric("NVLink traffic received", "B/s"),
    "nvlink.speed": Metric("Speed of a `link`", "GB/s"),
    "nvlink.tx_rate": Metric("NVLink traffic sent", "B/s"),
    "nvswitch.count": Metric("NVSwitches that the tool counts"),
    "pci.class": _text("Class of a PCI device"),
    "pci.device": _text("Vendor and name of a PCI device"),
    "pcie.generation": Metric("Current PCIe generation; an idle GPU lowers it"),
    "pcie.max_generation": Metric("Highest PCIe generation"),
    "pcie.max_width": Metric("Most PCIe lanes"),
    "pcie.replays": Metric("PCIe replay counter"),
    "pcie.rx_rate": Metric("PCIe traffic received", "B/s"),
    "pcie.tx_rate": Metric("PCIe traffic sent", "B/s"),
    "pcie.width": Metric("PCIe lanes in use"),
    "psu.max_power": Metric("Capacity of a `psu`", "W"),
    "psu.status": _text("Status of a `psu`, as printed"),
    "sensor.reading": Metric("Reading of an analogue `sensor`, in degC, W, RPM, V, A or %"),
    "sensor.status": _text("Status of a `sensor`, in lower case"),
    "system.manufacturer": _text("Maker of the server"),
    "system.model": _text("Product name of the server"),
    "system.serial": _text("Serial number of the server"),
    "tool.error": _text("A message that reports a failure"),
    "topology.cpu_affinity": _text("List of the CPUs nearest a GPU"),
    "topology.hops": Metric("Hops from `src` to `dst`"),
    "topology.numa_node": _text("NUMA node of a GPU"),
    "topology.p2p": _text("Peer-to-peer status from `src` to `dst`, such as OK or NS"),
    "topology.path": _text("Connection from `src` to `dst`, such as NV18, PIX or XGMI"),
}


def describe(*names: str) -> dict[str, str]:
    """The manual's entries for these metrics."""
    metrics = {name: METRICS[name] for name in sorted(names)}
    return {n: f"{m.meaning} ({m.unit})" if m.unit else m.meaning for n, m in metrics.items()}
