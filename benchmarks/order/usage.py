"""What running processes have used, as Linux tells it."""

import os
import re
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """With that of its children that have ended."""
    return sum(map(int, _status_fields(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    peak = re.search(r"VmHWM:\s*(\d+)", _text(pid, "status"))
    return int(peak[1]) / 1024 if peak else 0


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def family_of(pid: int) -> list[int]:
    """It and its children."""
    return [pid, *map(int, _text(pid, f"task/{pid}/children").split())]


def parent_if_named(pid: int, name: str) -> int | None:
    return int(_status_fields(pid)[1]) if _text(pid, "comm").strip() == name else None


def _status_fields(pid: int) -> list[str]:
    return _text(pid, "stat").rpartition(")")[2].split()


def _text(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:  # it has just ended
        return ""
