"""The kernel's messages that report a hardware fault."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware import kernel_host_events
from evidence.formats.hardware.cells import BUS_ID, Labels, bus_id, report
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.kernel_lines import KernelLine
from evidence.formats.hardware.vocabulary import unit_of
from evidence.formats.reader import Collector
from evidence.observations import Value

EVENTS = kernel_host_events.EVENTS | frozenset(
    f"kernel.{name}" for name in ("xid", "sxid", "aer", "amdgpu", "pcie_limited", "gpu_lost")
)
#: Most lines hold none of these words, and need no closer look.
KEYWORDS = (
    "NVRM",
    "Xid",
    "PCIe",
    "DPC: ",
    "amdgpu",
    "Hardware Error",
    "fallen off",
    "failed with error",
    "systemd-journal",
    *kernel_host_events.KEYWORDS,
)
_ADDRESS = re.compile(r"\b[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}(?:\.[0-7])?")
_IDENTITY = re.compile(rf"NVRM: GPU at (?:PCI:)?({BUS_ID}): (GPU-[\w-]{{1,60}})")
_DRIVER = re.compile(
    r"NVRM: loading NVIDIA UNIX (?:\S+ Kernel Module|Open Kernel Module for \S+) +([0-9.]{5,20}) "
)
_XID = re.compile(r"\b(S?)Xid \(([^()]{0,80})\): {0,4}(\d{1,9})(.?)")
_XID_START = re.compile(r"NVRM: Xid|\bSXid \(|PCIe Bus Error")
_AER = re.compile(r"PCIe Bus Error: severity=(?:(Correct)|Uncorrect\w{2,4} \((Non-Fatal|Fatal))")
#: The port shut its link to contain an error. It need not print a `PCIe Bus Error` too.
_CONTAINED = re.compile(r"DPC: .{0,60}(?:unmasked uncorrectable error|ERR_(NON)?FATAL) [dr]e")
_AMD_ERROR = re.compile(
    r"(?:\b(\d{1,20}) (?:new )?)?\b((?:un)?correctable|deferred) hardware error", re.I
)
_LIMITED = re.compile(r"\b(\d{1,6}\.\d{1,6}) Gb/s available PCIe bandwidth, limited by")
_LANES = re.compile(r"\bx(\d{1,2}) link")
_LOST = re.compile(r"fallen off the bus|device lost from bus")
_FIRMWARE_FIELD = re.compile(
    r"\[Hardware Error\]:\s+(event severity|Error \d+, type|section_type|device_id): (.+)"
)
_FIRMWARE_SEVERITIES = {"corrected": "corrected", "recoverable": "nonfatal", "fatal": "fatal"}
_OF_THE_HOST = re.compile("memory error|processor error")
#: A card that does not start logs no Xid, and is then simply missing.
_NOT_STARTED = re.compile(
    r"RmInitAdapter failed|Fatal error during GPU init"
    r"|(?:nvidia|amdgpu)[\w-]{0,12}"
    rf"(?:: probe of {BUS_ID}| {BUS_ID}: probe with driver \S+) failed"
)
#: Only in a journal or syslog. In dmesg's output, the same words are about another log.
_MESSAGES_LOST = re.compile(
    r"\S+ systemd-journald?\[\d+\]: (?:Missed \d+ kernel messages|/dev/kmsg buffer overrun)"
)
_AMD_EVENTS = {
    "reset": re.compile("GPU reset begin"),
    # Newer kernels then reset only that ring, or recover it without any reset.
    "ring_timeout": re.compile(r"\bring \S{1,40} timeout"),
    "page_fault": re.compile(r"\] (?:no-retry |retry )?page fault \("),
    "firmware_timeout": re.compile("SMU: (?:I'm not done with your|No response)"),
    "overheated": re.compile(r"GPU (?:over temperature range\(SW CTF\)|HW Critical Temperature)"),
}
_FELL_OFF_THE_BUS = 79


def holds_event(text: str) -> bool:
    if contains(text, "Xid (") and _XID.search(text):
        return True
    if contains(text, "PCIe Bus Error") and _AER.search(text):
        return True
    if contains(text, "DPC: ") and _CONTAINED.search(text):
        return True
    if contains(text, "amdgpu 0") and any(map(_amdgpu_event, re.findall("amdgpu 0.*", text))):
        return True
    if kernel_host_events.holds_fault(text):
        return True
    return contains(text, "NVRM: ") and (
        "fallen off the bus" in text or "RmInitAdapter failed" in text
    )


class Events:
    """Follows the incidents and identities that span several lines."""

    def __init__(self, found: Collector, *, names_hosts: bool) -> None:
        self._found, self._names_hosts = found, names_hosts
        self._uuids: dict[tuple[str | None, str | None], str] = {}
        self._last_nvidia_address: str | None = None
        self._lost_with_xid: set[tuple[str | None, str | None]] = set()
        self._firmware_severity = ""
        #: A firmware record's PCIe section, which a later line may give an address.
        self._pcie_section: tuple[KernelLine, int] | None = None
        self._host = kernel_host_events.HostEvents()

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
        elif contained := _CONTAINED.search(message):
            self._add("kernel.aer", "nonfatal" if contained[1] else "fatal", address, entry, line)
        elif _XID_START.search(message):
            self._read_damaged(entry, line, unfinished)
        elif _LOST.search(message):
            self._read_loss(address or self._last_nvidia_address, entry, line)
        elif identity := _IDENTITY.search(message):
            if not unfinished or len(identity[2]) == len("GPU-") + 36:
                self._uuids[self._node(entry), address] = identity[2]
                labels = {"node": self._node(entry), "uuid": identity[2], "bus_id": address}
                report(self._found, "gpu.uuid", identity[2], line, labels)
        elif driver := _DRIVER.search(message):
            labels = {"node": self._node(entry)}
            report(self._found, "driver.version", driver[1], line, labels, entry.time)
        elif limited := _LIMITED.search(message):
            lanes = [int(count) for count in _LANES.findall(message)]
            narrow = {"narrow": "true" if lanes[:1] < lanes[1:] else "false"}
            self._add("kernel.pcie_limited", float(limited[1]), address, entry, line, narrow)
        elif _NOT_STARTED.search(message) or _MESSAGES_LOST.match(message):
            self._add("tool.error", message[:500], address, entry, line)
        elif of_host := self._host.read(entry, unfinished=unfinished):
            self._add(of_host.metric, of_host.value, address, entry, line, of_host.labels)
        elif "amdgpu" in message:
            if event := _amdgpu_event(message):
                self._add("kernel.amdgpu", event, address, entry, line)
        elif field := _FIRMWARE_FIELD.search(message):
            self._read_firmware_field(field, address, entry, line)

    def close(self) -> None:
        """Reports a PCIe section that has named no device."""
        if self._pcie_section:
            self._add_pcie_section(None, *self._pcie_section)

    def _read_xid(self, xid: re.Match[str], entry: KernelLine, line: int) -> None:
        device = re.search(BUS_ID, xid[2])
        address, code = bus_id(device[0]) if device else None, int(xid[3])
        self._add("kernel.sxid" if xid[1] else "kernel.xid", code, address, entry, line)
        if not xid[1] and code == _FELL_OFF_THE_BUS:
            self._lost_with_xid.add((entry.host, address))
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
        if (entry.host, address) in self._lost_with_xid:
            self._lost_with_xid.remove((entry.host, address))
            return
        self._add("kernel.gpu_lost", True, address, entry, line)
        # With no Xid to count, this is what keeps "no Xid" from passing.
        self._add("tool.error", "A GPU fell off the bus without an Xid.", address, entry, line)

    def _read_firmware_field(
        self, field: re.Match[str], address: str | None, entry: KernelLine, line: int
    ) -> None:
        """Where the firmware handles PCIe errors first, no `PCIe Bus Error` line is printed."""
        if field[1] == "device_id":
            if self._pcie_section:
                self._add_pcie_section(address, entry, line)
            return
        self.close()
        if field[1] != "section_type":
            self._firmware_severity = field[2]
        elif field[2] == "PCIe error":
            self._pcie_section = entry, line
        elif _OF_THE_HOST.search(field[2]):
            if self._firmware_severity in ("fatal", "recoverable"):
                self._add("kernel.mce", "uncorrected", None, entry, line)
            elif self._firmware_severity == "corrected":
                self._add("kernel.host", "hardware_error_logged", None, entry, line)

    def _add_pcie_section(self, address: str | None, entry: KernelLine, line: int) -> None:
        self._pcie_section = None
        severity = _FIRMWARE_SEVERITIES.get(self._firmware_severity)
        self._add("kernel.aer", severity, address, entry, line)

    def _node(self, entry: KernelLine) -> str | None:
        return entry.host if self._names_hosts else None

    def _add(
        self,
        metric: str,
        value: Value,
        address: str | None,
        entry: KernelLine,
        line: int,
        part: Labels | None = None,
    ) -> None:
        labels = {
            **(part or {}),
            "node": self._node(entry),
            "uuid": self._uuids.get((self._node(entry), address)),
            "bus_id": address,
            "uptime": entry.uptime,
            "message": entry.message,
        }
        unit = unit_of(metric)
        self._found.add(metric, value, unit, line=line, time=entry.time, labels=labels)


def _amdgpu_event(message: str) -> str | None:
    for event, pattern in _AMD_EVENTS.items():
        if pattern.search(message):
            return event
    error = _AMD_ERROR.search(message)
    # The driver also prints counts of zero.
    if error and (error[1] is None or int(error[1])):
        return f"{error[2].lower()}_error"
    return None
