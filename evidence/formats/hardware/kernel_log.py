"""Reads hardware events from a kernel log.

A log without events is evidence that there were none, so only a real kernel log is accepted.
"""

import re
from itertools import islice

from evidence.errors import UnreadableOutput
from evidence.formats.hardware import kernel_lines
from evidence.formats.hardware.cells import BUS_ID, bus_id, report
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.kernel_lines import KernelLine
from evidence.formats.hardware.vocabulary import METRICS, describe
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.observations import Value

_EVENTS = frozenset(
    f"kernel.{name}" for name in ("xid", "sxid", "aer", "amdgpu", "pcie_limited", "gpu_lost")
)
#: Most lines hold none of these words, and need no closer look.
_KEYWORDS = ("NVRM", "Xid", "PCIe", "amdgpu", "Hardware Error", "fallen off")
_KEYWORD = re.compile("|".join(_KEYWORDS))
_ADDRESS = re.compile(r"\b[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}(?:\.[0-7])?")
_IDENTITY = re.compile(rf"NVRM: GPU at (?:PCI:)?({BUS_ID}): (GPU-[\w-]{{1,60}})")
_XID = re.compile(r"\b(S?)Xid \(([^()]{0,80})\): {0,4}(\d{1,9})(.?)")
_XID_START = re.compile(r"NVRM: Xid|\bSXid \(|PCIe Bus Error")
_AER = re.compile(r"PCIe Bus Error: severity=(?:(Correct)|Uncorrect\w{2,4} \((Non-Fatal|Fatal))")
_AMD_ERROR = re.compile(r"(?:\b(\d{1,20}) (?:new )?)?\b((?:un)?correctable) hardware error", re.I)
_LIMITED = re.compile(r"\b(\d{1,6}\.\d{1,6}) Gb/s available PCIe bandwidth, limited by")
_LOST = re.compile(r"fallen off the bus|device lost from bus")
_FIRMWARE_FIELD = re.compile(
    r"\[Hardware Error\]:\s+(Error \d+, type|section_type|device_id): (.+)"
)
_FIRMWARE_SEVERITIES = {"corrected": "corrected", "recoverable": "nonfatal", "fatal": "fatal"}
_NO_ACCESS = re.compile(
    r"dmesg: (?:read kernel buffer failed|klogctl|cannot open)"
    r"|No journal files were (?:found|opened)|Hint: You are currently not seeing messages"
    r"|rackproof-agent: kernel messages may be missing"
)
_LINES_TO_RECOGNISE = 2000
#: Every file is offered to this reader, so it must give up on others quickly.
_LINES_TO_DISMISS = 100
_FELL_OFF_THE_BUS = 79


def recognise(head: str) -> Match:
    lines = [x for x in head.split("\n", _LINES_TO_RECOGNISE)[:_LINES_TO_RECOGNISE] if x.strip()]
    # Only the start of a line matters here, and a paste may hold a command or a comment.
    starts = (kernel_lines.split(x[:400]) for x in lines if x.lstrip()[0] not in "$#-")
    entries = list(islice(starts, _LINES_TO_DISMISS))
    if any(entry.is_stamped or entry.sounds_like_kernel for entry in entries):
        entries += starts
    stamped = [entry for entry in entries if entry.is_stamped or entry.is_tagged]
    if 2 * len(stamped) >= len(entries) and any(entry.sounds_like_kernel for entry in stamped):
        return Match.CERTAIN
    spoken = sum(entry.sounds_like_kernel for entry in entries)
    if spoken >= 3 and 3 * spoken >= len(entries):
        return Match.LIKELY
    # A whole syslog, or events among other text.
    if _holds_event(head) or any(
        kernel_lines.split(x[:400]).is_tagged for x in head.split("\n") if " kernel: " in x
    ):
        return Match.WEAK
    return Match.NO


def _holds_event(text: str) -> bool:
    if ("Xid (" in text and _XID.search(text)) or ("PCIe Bus Error" in text and _AER.search(text)):
        return True
    if "amdgpu 0" in text and ("GPU reset begin" in text or "correctable hardware error" in text):
        return True
    return "NVRM: " in text and "fallen off the bus" in text


def read(text: Text, found: Collector) -> None:
    if not any(_is_from_kernel(line) for _, line in text.lines()):
        raise UnreadableOutput(
            "This holds no kernel messages, so it cannot show that there were no errors. "
            "Save the output of `sudo dmesg`."
        )
    log = _Log(found)
    for number, line, unfinished in flagged_lines(text.edited(_blanked_if_quiet)):
        if not line:
            continue
        if _NO_ACCESS.match(line):
            report(found, "tool.error", line, number)
        elif _KEYWORD.search(line):
            log.read(kernel_lines.split(line), number, unfinished)


def _is_from_kernel(line: str) -> bool:
    entry = kernel_lines.split(line)
    return entry.is_stamped or entry.sounds_like_kernel or _holds_event(line)


def _blanked_if_quiet(block: str) -> str:
    """Searching a whole block for plain words is many times faster than trying each line."""
    if any(
        word in block for word in (*_KEYWORDS, "dmesg: ", "journal files", "Hint: ", "-agent: ")
    ):
        return block
    return "\n" * block.count("\n")


class _Log:
    """Follows the incidents and identities that span several lines."""

    def __init__(self, found: Collector) -> None:
        self._found = found
        self._uuids: dict[str | None, str] = {}
        self._last_nvidia_address: str | None = None
        self._lost_with_xid: set[str | None] = set()
        self._firmware_record: dict[str, str] = {}

    def read(self, entry: KernelLine, line: int, unfinished: bool) -> None:
        message = entry.message
        first_address = _ADDRESS.search(message)
        address = bus_id(first_address[0]) if first_address else None
        if address and "NVRM" in message:
            self._last_nvidia_address = address
        if (xid := _XID.search(message)) and (xid[4] or not unfinished):
            self._read_xid(xid, entry, line)
        elif aer := _AER.search(message):
            severity = "corrected" if aer[1] else aer[2].lower().replace("-", "")
            self._add("kernel.aer", severity, address, entry, line)
        elif _XID_START.search(message):
            self._read_damaged(entry, line, unfinished)
        elif _LOST.search(message):
            self._read_loss(address or self._last_nvidia_address, entry, line)
        elif identity := _IDENTITY.search(message):
            if not unfinished or len(identity[2]) == len("GPU-") + 36:
                self._uuids[address] = identity[2]
                labels = {"uuid": identity[2], "bus_id": address}
                report(self._found, "gpu.uuid", identity[2], line, labels)
        elif limited := _LIMITED.search(message):
            self._add("kernel.pcie_limited", float(limited[1]), address, entry, line)
        elif "amdgpu" in message:
            if event := _amdgpu_event(message):
                self._add("kernel.amdgpu", event, address, entry, line)
        elif field := _FIRMWARE_FIELD.search(message):
            self._read_firmware_field(field, address, entry, line)

    def _read_xid(self, xid: re.Match[str], entry: KernelLine, line: int) -> None:
        device = re.search(BUS_ID, xid[2])
        address, code = bus_id(device[0]) if device else None, int(xid[3])
        self._add("kernel.sxid" if xid[1] else "kernel.xid", code, address, entry, line)
        if not xid[1] and code == _FELL_OFF_THE_BUS:
            self._lost_with_xid.add(address)
            self._add("kernel.gpu_lost", True, address, entry, line)

    def _read_damaged(self, entry: KernelLine, line: int, unfinished: bool) -> None:
        """An event whose code or severity cannot be read is still an event."""
        if unfinished:
            report_unfinished(self._found, line)
            self._add("tool.error", "The log stops inside an event.", None, entry, line)
            return
        name = "aer" if "PCIe" in entry.message else "sxid" if "SXid" in entry.message else "xid"
        self._add(f"kernel.{name}", None, None, entry, line)
        self._found.warn("Some events are damaged, and are reported without their code.")

    def _read_loss(self, address: str | None, entry: KernelLine, line: int) -> None:
        if address in self._lost_with_xid:
            self._lost_with_xid.remove(address)
            return
        self._add("kernel.gpu_lost", True, address, entry, line)
        # With no Xid to count, this is what keeps "no Xid" from passing.
        self._add("tool.error", "A GPU fell off the bus without an Xid.", address, entry, line)

    def _read_firmware_field(
        self, field: re.Match[str], address: str | None, entry: KernelLine, line: int
    ) -> None:
        """Where the firmware handles PCIe errors first, no `PCIe Bus Error` line is printed."""
        record = self._firmware_record
        if field[1].startswith("Error"):
            self._firmware_record = {"severity": field[2]}
        elif field[1] == "section_type":
            record["section"] = field[2]
        elif record.pop("section", None) == "PCIe error":
            severity = _FIRMWARE_SEVERITIES.get(record.get("severity", ""))
            self._add("kernel.aer", severity, address, entry, line)

    def _add(
        self, metric: str, value: Value, address: str | None, entry: KernelLine, line: int
    ) -> None:
        labels = {
            "uuid": self._uuids.get(address),
            "bus_id": address,
            "uptime": entry.uptime,
            "message": entry.message,
        }
        unit = METRICS[metric].unit
        self._found.add(metric, value, unit, line=line, time=entry.time, labels=labels)


def _amdgpu_event(message: str) -> str | None:
    if "GPU reset begin" in message:
        return "reset"
    error = _AMD_ERROR.search(message)
    # The driver also prints counts of zero.
    if error and (error[1] is None or int(error[1])):
        return f"{error[2].lower()}_error"
    return None


FORMAT = Format(
    id="kernel-log",
    title="Kernel log",
    command="sudo dmesg",
    metrics=describe(*_EVENTS, "gpu.uuid", "tool.error"),
    recognise=recognise,
    read=read,
    watches=_EVENTS,
    keeps_timestamps=True,
    marks=("Xid (", "PCIe Bus Error", "fallen off the bus", "amdgpu 0", " kernel: "),
)
