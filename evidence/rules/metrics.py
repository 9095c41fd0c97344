"""What the rules need to know about kinds of metric."""

from evidence.formats import FORMATS, known_metrics

TOOL_ERROR = "tool.error"
#: Reported as a fraction of one, with no unit, and often agreed in per cent.
RATIOS = frozenset({"gpu.engine_active", "serve.error_rate"})
#: Facts that several tools repeat about one card. `count` takes each card once.
CARD_FACTS = frozenset({"gpu.uuid", "gpu.model", "gpu.serial"})

_WRONG_VALUES = ("wrong", "errors", "nan_iterations")
_FAULT_WORDS = (*_WRONG_VALUES, "error", "failure", "replay", "xid", "violation")
# These describe the machine, so one reading's errors cast no doubt on another.
_MACHINE_FAMILIES = frozenset({"ecc", "gpu", "ib", "kernel", "nvlink", "pcie", "psu", "sensor"})


def family(metric: str) -> str:
    return metric.partition(".")[0]


def is_event(metric: str) -> bool:
    """Whether each observation is something that happened. A table's own metric may be."""
    watched = any(metric in reader.watches for reader in FORMATS.values())
    return watched or metric not in known_metrics()


def reports_faults(metric: str) -> bool:
    """Errors and error counters, which warm-up never drops."""
    quantity = metric.partition(".")[2] or metric
    return family(metric) in ("ecc", "kernel") or any(word in quantity for word in _FAULT_WORDS)


def self_checks(metric: str) -> list[str]:
    """The metrics in which a benchmark reports its own failure or wrong values."""
    if family(metric) in _MACHINE_FAMILIES:
        return []
    checks = (f"{family(metric)}.{quantity}" for quantity in ("status", *_WRONG_VALUES))
    return [check for check in checks if check != metric]


def formats_reporting(metric: str) -> list[str]:
    return [reader.id for reader in FORMATS.values() if metric in reader.metrics]
