"""What AMD's compute driver tells any user, where amd-smi does not."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from rackproof_agent.files import read_line, system_root


class TopologyNode(NamedTuple):
    #: HIP numbers the cards in the order of these.
    number: int
    gpu_id: str


def _folder() -> Path:
    return system_root() / "sys/class/kfd/kfd"


def nodes_by_bus_id() -> dict[str, TopologyNode]:
    found = {}
    for node in _folder().glob("topology/nodes/[0-9]*"):
        words = (read_line(node / "properties") or "").split()
        properties, gpu_id = dict(zip(words[::2], words[1::2])), read_line(node / "gpu_id")
        if gpu_id and gpu_id != "0" and "location_id" in properties:  # a CPU has the id 0
            domain, place = int(properties.get("domain", 0)), int(properties["location_id"])
            bus_id = f"{domain:04x}:{place >> 8:02x}:{place >> 3 & 31:02x}.{place & 7}"
            found[bus_id] = TopologyNode(int(node.name), gpu_id)
    return found


def processes(node: TopologyNode | None) -> int | None:
    """Every user's processes that hold memory on a card. None if that cannot be told."""
    try:
        running = list((_folder() / "proc").iterdir())
    except OSError:
        return None
    if node is None:
        return None if running else 0
    # A process has no such file for a card that it may not use.
    return sum(read_line(one / f"vram_{node.gpu_id}") not in (None, "0") for one in running)
