"""The fields in which a card says that it, or its fabric, cannot be used.

Its other readings may all be normal meanwhile. Fields go by their paths in `nvidia-smi -q`, which
the names in `--query-gpu` follow.
"""

import re

_NOT_READ = re.compile(
    r"|n/a|not supported|insufficient permissions|requested functionality has been deprecated"
    r"|deprecated|function not found"
)
#: What people call each field, and what it says when all is well.
_FIELDS = {
    "gpu_recovery_action": ("recovery action", ("none",)),
    **{
        f"{section}/{key}": (key.replace("_", " "), ("no",))
        for section in ("gpu_reset_status", "reset_status")
        for key in ("reset_required", "drain_and_reset_recommended")
    },
    "ecc_errors/unrepairable_memory": ("unrepairable memory", ("no",)),
    "ecc_errors/channel_repair_pending": ("channel repair pending", ("no",)),
    "ecc_errors/tpc_repair_pending": ("TPC repair pending", ("no",)),
    # CUDA does not start on a card that has not joined its fabric.
    "fabric/state": ("fabric state", ("completed",)),
    "fabric/status": ("fabric status", ("success", "nvml_success")),
    "fabric/health/summary": ("fabric health", ("healthy",)),
    "fabric/health/bandwidth": ("fabric bandwidth", ("full",)),
    "fabric/health/route_unhealthy": ("unhealthy fabric route", ("false",)),
    "fabric/health/incorrect_configuration": ("incorrect fabric configuration", ("none", "false")),
}
PATHS = tuple(_FIELDS)


def fault(path: str, printed: str) -> str | None:
    """The message for a field that reports a fault."""
    title, healthy = _FIELDS[path]
    word = printed.strip(" []").lower()
    if word in healthy or _NOT_READ.fullmatch(word):
        return None
    return f"nvidia-smi reports: {title}: {printed.strip()[:100]}"
