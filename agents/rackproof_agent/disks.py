"""The node's disks, and the commands that tell their health."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rackproof_agent import tools
from rackproof_agent.files import read_line, system_root
from rackproof_agent.sources import Part, Source
from rackproof_agent.tables import Fact
from rackproof_agent.tools import Printed

_OF_ANY = {"disk.status": "", "disk.temperature": "degC", "disk.power_on_time": "h"}
_OF_ATA = {"disk.reallocated_sectors": "", "disk.pending_sectors": ""}
_OF_NVME = {
    **{"disk.wear": "%", "disk.spare": "%", "disk.critical_warning": ""},
    **{"disk.media_errors": "", "disk.unsafe_shutdowns": ""},
}


def _folders() -> list[Path]:
    """A hidden one is a second path to a disk that is listed too."""
    found = (path.parent for path in sorted(system_root().glob("sys/block/*/device")))
    return [disk for disk in found if read_line(disk / "hidden") != "1"]


def facts() -> Iterator[Fact]:
    for disk in _folders():
        sectors, labels = read_line(disk / "size"), {"device": disk.name}
        yield Fact("disk.size", int(sectors) * 512 if sectors else None, "B", labels)
        yield Fact("disk.model", read_line(disk / "device/model"), labels=labels)


def sources() -> Iterator[Source]:
    has_only_nvme_cli = tools.find("nvme") and not tools.find("smartctl")
    for disk in _folders():
        # Optical drives and a BMC's virtual media have no health to tell.
        if re.match(r"(sr|fd)\d", disk.name) or re.search(r"/usb\d+/", str(disk.resolve())):
            continue
        path, part = shlex.quote(f"/dev/{disk.name}"), Part("disks", partial(_blanks, disk.name))
        if has_only_nvme_cli and disk.name.startswith("nvme"):
            command = f"nvme smart-log {path}"
            yield Source(f"nvme-{disk.name}.txt", command, True, is_headed=True, part=part)
        else:
            command = f"smartctl -x -j {path}"
            yield Source(f"smartctl-{disk.name}.json", command, True, _with_health, part=part)


def _with_health(printed: Printed) -> bytes | None:
    """smartctl's exit status is a mask, in which a failing disk sets bits too."""
    has_ended = printed.status is not None and printed.status >= 0
    return printed.output if has_ended and b'"smart_status"' in printed.output else None


def _blanks(disk: str, _: bytes) -> Iterator[Fact]:
    metrics = {**_OF_ANY, **(_OF_NVME if disk.startswith("nvme") else _OF_ATA)}
    for metric, unit in metrics.items():
        yield Fact(metric, None, unit, {"device": disk})
