"""The cores and the memory that this process may use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")
#: Where the system does not say.
_ASSUMED_BYTES = 4 * 2**30


def usable_cores() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    quotas = (limit for limit in _group_limits("cpu.max") if len(limit) == 2)
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def free_memory_bytes() -> int:
    free = _ASSUMED_BYTES
    if told := re.search(r"MemAvailable: *(\d+) kB", _text(_ROOT / "proc/meminfo")):
        free = int(told[1]) * 1024
    else:
        with suppress(AttributeError, ValueError, OSError):
            free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    limits = (*_group_limits("memory.max"), *_group_limits("memory.limit_in_bytes", "memory"))
    return min([free, *(limit[0] for limit in limits if limit)])


def _group_limits(name: str, controller: str = "") -> Iterator[list[int]]:
    """A container or a Slurm job is held to less than the machine has, by any group above it."""
    own = re.search(rf"^\d+:{controller}:/(.*)", _text(_ROOT / "proc/self/cgroup"), re.MULTILINE)
    group = Path(own[1] if own else "")
    for folder in (group, *group.parents):
        words = _text(_ROOT / "sys/fs/cgroup" / controller / folder / name).split()
        yield [int(word) for word in words if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
