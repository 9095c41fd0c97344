"""Reads the BIOS, system, memory and power supply records of `dmidecode`."""

import re
from collections.abc import Iterator
from itertools import count

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels, is_unavailable, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind, Severity

_BIOS, _SYSTEM, _MEMORY_DEVICE, _POWER_SUPPLY, _END = 0, 1, 17, 39, 127
_KEYS = {
    _BIOS: {"Version": "bios.version"},
    _SYSTEM: {
        "Manufacturer": "system.manufacturer",
        "Product Name": "system.model",
        "Serial Number": "system.serial",
    },
    _MEMORY_DEVICE: {
        "Size": "memory.module_size",
        "Configured Memory Speed": "memory.module_speed",
        "Configured Clock Speed": "memory.module_speed",
    },
    _POWER_SUPPLY: {"Max Power Capacity": "psu.max_power", "Status": "psu.status"},
}
#: `--quiet` leaves out the handles, and with them the types.
_TITLES = {
    "BIOS Information": _BIOS,
    "Platform Firmware Information": _BIOS,
    "System Information": _SYSTEM,
    "Memory Device": _MEMORY_DEVICE,
    "System Power Supply": _POWER_SUPPLY,
}
_TITLE_ENDINGS = {title.rpartition(" ")[2] for title in _TITLES}
_HANDLE = re.compile(r"Handle 0x[0-9A-Fa-f]{4}, DMI type ([0-9]{1,3}), ")
_BANNER = re.compile(r"^ {0,8}# dmidecode [0-9]", re.MULTILINE)
_QUIET = re.compile(
    rf"^(?:{'|'.join(_TITLES)})\n[ \t]{{1,8}}"
    r"(?:Vendor|Manufacturer|Total Width|Power Unit Group): ",
    re.MULTILINE,
)
_FAILURE = re.compile(r"\S{1,80}: Permission denied|# No SMBIOS nor DMI entry point|Can't read mem")
_EMPTY_SLOT = re.compile(r"No Module Installed|Not Installed|0(?: [kKMG]i?B)?")


def recognise(head: str) -> Match:
    if _HANDLE.search(head) or (contains(head, "# dmidecode") and _BANNER.search(head)):
        return Match.CERTAIN
    is_titled = any(contains(head, f"{word}\n") for word in _TITLE_ENDINGS)
    return Match.LIKELY if is_titled and _QUIET.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    supplies = count()
    for kind, fields in _records(text, found):
        labels: Labels = {}
        if kind == _POWER_SUPPLY:
            labels = {"psu": next(supplies)}
        elif kind == _MEMORY_DEVICE:
            if "Locator" not in fields or "Size" not in fields:
                problem = "a memory record has no size or no slot, and is left out"
                line = min((field.line for field in fields.values()), default=0)
                found.problem(Severity.LEFT_OUT, problem, line=line, metrics=["memory"])
                continue
            if _EMPTY_SLOT.fullmatch(fields["Size"].printed):
                continue
            # Some boards give every channel a `DIMM 0`, and tell them apart by bank.
            bank = fields.get("Bank Locator", Field("", 0)).printed
            labels = {
                "slot": fields["Locator"].printed,
                "bank": None if is_unavailable(bank) else bank,
            }
        for key, metric in _KEYS[kind].items():
            if key in fields:
                report(found, metric, *fields[key], labels)
    return coverage(found, has_closing="\nTable at " in text.head, cards=())


def _records(text: Text, found: Collector) -> Iterator[tuple[int, Fields]]:
    """The records of the types that are read."""
    kind: int | None = None
    fields: Fields = {}
    end_is_due = False
    for number, raw in whole_lines(text, found, _is_safe):
        line = raw.strip()
        handle = _HANDLE.match(line)
        # In a paste with blank lines everywhere, only the next heading ends a record.
        is_title = bool(line and ":" not in line and not raw[0].isspace() and fields)
        if handle or is_title or (line in _TITLES and kind is None):
            if kind in _KEYS:
                yield kind, fields
            kind, fields = int(handle[1]) if handle else _TITLES.get(line), {}
            end_is_due = end_is_due and kind != _END
        elif line.startswith("Table at "):
            # Only a dump of the whole table says where it is.
            end_is_due = True
        elif _FAILURE.match(line):
            report(found, "tool.error", line, number)
        elif kind is not None and ":" in line:
            key, _, value = line.partition(":")
            fields.setdefault(key, Field(value.strip(), number))
    if kind in _KEYS:
        yield kind, fields
    if end_is_due:
        found.cut_off("The dump stops before its End Of Table record.")


def _is_safe(line: str) -> bool:
    key = line.partition(":")[0].strip()
    is_read = key.endswith("Locator") or any(key in keys for keys in _KEYS.values())
    return not is_read or bool(re.search(r"[0-9] (?:[MG]i?B|MT/s|MHz|W)$", line[-20:]))


FORMAT = Format(
    id="dmidecode",
    title="System, memory modules and power supplies",
    command="sudo dmidecode",
    metrics=metric_names(
        *(metric for keys in _KEYS.values() for metric in keys.values()), "tool.error"
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
