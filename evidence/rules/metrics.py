"""What the rules need to know about kinds of metric."""

import re
from functools import lru_cache

from evidence.formats import FORMATS
from evidence.metrics import METRICS

TOOL_ERROR = "tool.error"
#: Reported as a fraction of one, with no unit, and often agreed in per cent.
RATIOS = frozenset({"gpu.engine_active", "serve.error_rate"})
#: Facts that several tools repeat about one card. `count` takes each card once.
CARD_FACTS = frozenset({"gpu.uuid", "gpu.model", "gpu.serial"})

#: What a part of the machine is. Several files may tell it, but it is counted or added once.
PART_FACTS = frozenset(
    {"cpu.count", "cpu.sockets", "disk.model", "disk.size", "gpu.attached", "gpu.memory_total"}
    | {"gpu.vbios", "ib.firmware", "ib.link_layer", "ib.physical_state", "ib.rate", "ib.state"}
    | {"memory.module_size", "memory.module_speed", "memory.total", "nic.device", "nic.speed"}
    | {"nvlink.active", "nvlink.speed", "pci.class", "pci.device", "pcie.max_width"}
    | {"pcie.max_generation", "psu.max_power", "psu.status", "topology.path"}
)

_WRONG_VALUES = ("wrong", "errors", "nan_iterations")
_FAULT_WORDS = re.compile(
    r"wrong|error|fail|replay|xid|violation|mismatch|corrupt|timeout|retries|retransmit|restart"
    r"|throttl|clock_event|(?<![a-z])(?:nans?|ooms?|faults?|drops|dropped|errs?|status)(?![a-z])"
)
#: Failures that a benchmark reports under another name than its rates' family and `status`.
_OTHER_CHECKS = {"train": ("mlperf.status",), "ocp": ("ocp.diagnosis",)}
# These describe the machine, so one reading's errors cast no doubt on another.
_MACHINE_FAMILIES = frozenset(
    {"ecc", "gpu", "ib", "kernel", "nvlink", "pcie", "psu", "sensor", "validity"}
)


def family(metric: str) -> str:
    return metric.partition(".")[0]


@lru_cache(maxsize=1024)
def is_watched(metric: str) -> bool:
    """Whether some tool's log shows that it did not happen."""
    return any(metric in reader.watches for reader in FORMATS.values())


@lru_cache(maxsize=1024)
def is_event(metric: str) -> bool:
    """Whether each observation is something that happened. A table's own metric may be."""
    return is_watched(metric) or metric not in METRICS


def reports_faults(metric: str) -> bool:
    """Errors, error counters and statuses, which warm-up never drops."""
    return family(metric) in ("ecc", "kernel") or _FAULT_WORDS.search(metric) is not None


def self_checks(metric: str) -> list[str]:
    """The metrics in which a benchmark reports its own failure or wrong values."""
    if family(metric) in _MACHINE_FAMILIES:
        return []
    checks = [f"{family(metric)}.{quantity}" for quantity in ("status", *_WRONG_VALUES)]
    checks += _OTHER_CHECKS.get(family(metric), ())
    return [check for check in checks if check != metric]


def formats_reporting(metric: str) -> list[str]:
    return [reader.id for reader in FORMATS.values() if metric in reader.metrics]
