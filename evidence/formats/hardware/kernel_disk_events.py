"""The kernel's messages about disks, arrays and the file systems on them."""

import re

from evidence.formats.hardware.kernel_lines import Event, KernelLine

#: Of each message: a word that it holds, its pattern with the disk's name, and what it tells of.
_FAULTS = (
    ("nvme nvme", r"nvme (nvme[0-9]{1,4}): (?:I/O .{0,80}|queue [0-9]+:) timeout", "timeout"),
    (
        "nvme nvme",
        r"nvme (nvme[0-9]{1,4}): (?:controller is down|Device not ready; abort"
        r"|Removing after probe failure|Disabling device after reset failure)",
        "controller_down",
    ),
    (" error, dev ", r"critical medium error, dev (?!sr[0-9])(\w{1,20}), sector", "io_error"),
    (" error, dev ", r"I/O error, dev (nvme\w{1,16}), sector", "io_error"),
    (
        "Sense",
        r"\[(sd[a-z]{1,3})\] (?:tag#[0-9]+ )?"
        r"(?:Sense Key : (?:Medium|Hardware) Error|Add\. Sense: Unrecovered read error)",
        "io_error",
    ),
    # This names the port, and other lines the disk.
    ("failed command: ", r"\bata[0-9.]{4,6}: failed command: (?:READ|WRITE) (?!LOG)()", "io_error"),
    ("Disk failure on ", r"md/\w{1,8}:\w{1,32}: Disk failure on ([\w-]{1,32})", "left_array"),
)
_DISK_FAULTS = [(word, re.compile(pattern), what) for word, pattern, what in _FAULTS]
#: Images on loop devices and volumes on the network say nothing of this server.
_LOCAL = r"((?:nvme|sd|md|dm-)\w{1,16})"
_FILE_SYSTEMS = (
    ("EXT4-fs error", re.compile(rf"EXT4-fs error \(device {_LOCAL}\)")),
    ("XFS (", re.compile(rf"XFS \({_LOCAL}\): (?i:corruption|metadata corruption|\w+ I/O error)")),
)
#: Each word with the pattern of a message that no healthy boot prints.
FAULTS = (*((word, pattern) for word, pattern, _ in _DISK_FAULTS), *_FILE_SYSTEMS)
KEYWORDS = ("] Attached SCSI ",)
_ATTACHED = re.compile(r"\[(sd[a-z]{1,3})\] Attached SCSI (removable )?disk")
_IO_ERROR = re.compile(r"I/O error, dev (sd[a-z]{1,3}), sector")


class DiskEvents:
    """Follows which disks are fixed: a BMC's virtual drive and a USB stick give errors too."""

    def __init__(self) -> None:
        self._is_fixed: dict[tuple[str | None, str], bool] = {}

    def read(self, entry: KernelLine) -> Event | None:
        message = entry.message
        if attached := _ATTACHED.search(message):
            self._is_fixed[entry.host, attached[1]] = not attached[2]
        if (plain := _IO_ERROR.search(message)) and self._is_fixed.get((entry.host, plain[1])):
            return Event("kernel.nvme", "io_error", {"device": plain[1]})
        for word, pattern, what in _DISK_FAULTS:
            fault = pattern.search(message) if word in message else None
            if fault and self._is_fixed.get((entry.host, fault[1]), True):
                return Event("kernel.nvme", what, {"device": fault[1] or None})
        for _, pattern in _FILE_SYSTEMS:
            if damage := pattern.search(message):
                return Event("kernel.host", "file_system_error", {"device": damage[1]})
        return None
