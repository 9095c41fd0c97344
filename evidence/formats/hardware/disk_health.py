"""What smartctl and nvme-cli share: a disk's health figures, however a locale spells them."""

import re

from evidence.formats.hardware.cells import Labels, report
from evidence.formats.json_lines import Node
from evidence.formats.reader import Collector

#: The NVMe health log, by the names that either tool gives its fields in text or in JSON.
NVME_FIELDS = {
    "critical_warning": "disk.critical_warning",
    "temperature": "disk.temperature",
    **dict.fromkeys(("available_spare", "avail_spare"), "disk.spare"),
    **dict.fromkeys(("percentage_used", "percent_used"), "disk.wear"),
    "power_on_hours": "disk.power_on_time",
    "unsafe_shutdowns": "disk.unsafe_shutdowns",
    **dict.fromkeys(("media_errors", "media_and_data_integrity_errors"), "disk.media_errors"),
}
_MASK = re.compile(r"0x[0-9a-fA-F]{1,8}")
_CELSIUS = re.compile(r"(-?[0-9]{1,4}) ?.?C")
_KELVIN = re.compile(r"([0-9]{1,4}) ?K")
_THOUSANDS = re.compile(r"(?<=[0-9])[,.'’\s](?=[0-9]{3}(?![0-9]))")
#: As the NVMe tools round it.
ZERO_CELSIUS = 273


def device_name(path: str) -> str:
    return path.removeprefix("/dev/")


def report_figure(found: Collector, metric: str, printed: str, line: int, disk: Labels) -> None:
    if _MASK.fullmatch(printed):
        printed = str(int(printed, 16))
    elif metric != "disk.temperature":
        printed = _THOUSANDS.sub("", printed)
    elif celsius := _CELSIUS.match(printed):
        printed = celsius[1]
    elif kelvin := _KELVIN.search(printed):
        printed = str(int(kelvin[1]) - ZERO_CELSIUS)
    report(found, metric, printed, line, disk)


def report_member(found: Collector, metric: str, member: Node, disk: Labels) -> None:
    """A JSON figure, which some releases give as a string."""
    if member.text is not None or member.number is not None:
        report_figure(found, metric, member.text or str(member.value), member.line, disk)
