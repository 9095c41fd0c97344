"""The prefixes that dmesg, journalctl and syslog put on a kernel message, and how to tell one."""

import re
from datetime import datetime
from typing import NamedTuple

from evidence.formats.hardware.cells import MONTHS, Labels, ctime, unix_time
from evidence.observations import NO_YEAR, Value

_PREFIX = re.compile(
    r"""
    \s{0,16}
    (?: <\d{1,3}> | (?:kern|user|daemon)\s{0,3}:[a-z]{3,6}\s{0,3}:\s )?     # dmesg -r, dmesg -x
    (?:
        (?:[A-Z][a-z]{2}\s)?
        (?P<iso> \d{4}-\d\d-\d\d[T\s]\d\d:\d\d:\d\d (?:[.,]\d{1,9})? (?:Z|[-+]\d\d:?\d\d)? )
        (?: \s(?P<zone>[A-Z]{3,5}|[-+]\d{2,4}) (?=\s\S{1,255}\skernel:) )? \s
      | (?P<yearless> [A-Z][a-z]{2}\s{1,2}\d\d?\s\d\d:\d\d:\d\d (?:\.\d{1,9})? ) \s
      | \[ (?P<ctime> [^\]\[]{3,24}\s\d\d:\d\d:\d\d\s\d{4} ) (?:\s<[\s\d.]{1,16}>)? \] \s?
      | \[ (?P<relative> \s{0,4}\+\d{1,6}\.\d{6} | [A-Z][a-z]{2}\s?\d\d?\s\d\d:\d\d ) \] \s?
      | \[ \s{0,8} (?P<monotonic> \d{1,10}\.\d{6} ) \] \s (?=\S{1,255}\skernel:)
      | \d{1,3},\d{1,12}, (?P<microseconds> \d{1,18} ) ,[-c+] [^;\s]{0,40} ;  # /dev/kmsg
      | (?: [\w.-]{1,255}+:\s{1,8} ){1,3}                    # talosctl: node, facility, level
        \[ (?P<talos> \d{4}-\d\d-\d\dT[\d:.]{8,18} (?:Z|[-+]\d\d:\d\d) ) \]:\s
      | (?P<unix> \d{10}\.\d{6} ) \s (?=\S{1,255}\skernel:)
    )?
    (?P<tag> (?:\S{1,255}\s)? kernel: \s? )?
    (?:
        \s{0,8} \[ \s{0,8} (?P<uptime> \d{1,10}\.\d{6} ) (?:\s<[\s\d.]{1,16}>)? \]
        (?: \[ \s{0,8} [TC]\d{1,8} \] )?                                    # the caller's id
    )?
    """,
    re.VERBOSE | re.ASCII,
)
#: How everyday kernel messages start. A time prefix alone could be any program's.
_KERNEL_SPEECH = re.compile(
    r"""
    [\w-]{2,24} \s [0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7] [:\s]
    | Kernel\spanic\s-\s
    | Linux\sversion\s\d | (?:Kernel\sc|C)ommand\sline:\s(?:BOOT_IMAGE|root=) | systemd\[1\]:
    | (?: NVRM | nvidia[-_](?:nvlink|nvswitch\d{0,2}|modeset|uvm|peermem|fs) | amdgpu | ACPI | PCI
        | BIOS-e820 | DMAR | AMD-Vi | iommu | smpboot | clocksource | rcu | x86/\w{1,12} | mce | tsc
        | IPv[46] | IPVS | NET | TCP | RPC | NFSD? | FS-Cache | Lustre(?:Error)? | LNet | SELinux
        | audit | kauditd_printk_skb | overlayfs | usbcore | device-mapper | ipmi_si | hrtimer
        | perf | random | nf_conntrack | mlx5_core | pci_bus | efi | printk | workqueue
        | nvme\snvme\d{1,3} | usb\s\d{1,2}-[\d.]{1,12} | (?:sd|scsi)\s[\d:]{6,16}\d | ata[\d.]{1,6}
      ) :\s
    | nvidia:\s(?:loading|module|probe) | \[drm[\]:] | \[UFW\s | EDAC\s
    | (?:EXT4-fs|XFS|BTRFS\s\w+)\s\(
    | \S{1,16}:\s(?: port\s\d{1,4}\( | renamed\sfrom\s | (?:entered|left)\s\w{1,12}\smode
                   | Link\s(?:is\s)?(?:[Uu]p|[Dd]own) )
    | device\s\S{1,16}\s(?:entered|left)\spromiscuous | loop\d{1,3}:\sdetected\scapacity
    | (?:Memory\scgroup\so|O)ut\sof\smemory:\sKill | \S{1,16}\[\d{1,8}\]:\ssegfault\sat
    | \S{1,16}\s\(\d{1,8}\):\sdrop_caches | (?:\{\d{1,6}\})?\[Hardware\sError\]
    """,
    re.VERBOSE,
)
_DMESG_STAMPS = ("uptime", "monotonic", "ctime", "relative", "microseconds", "talos")
_UTC_NAMES = ("UTC", "GMT")
_LOG_LEVELS = {"trace", "debug", "info", "notice", "warn", "warning", "error", "critical"}


class Event(NamedTuple):
    metric: str
    value: Value
    labels: Labels


class KernelLine(NamedTuple):
    message: str
    prefix: re.Match[str]

    @property
    def uptime(self) -> str | None:
        """Seconds since boot, as dmesg prints them."""
        if microseconds := self.prefix["microseconds"]:
            return f"{int(microseconds) / 1e6:.6f}"
        return self.prefix["uptime"] or self.prefix["monotonic"]

    @property
    def is_stamped(self) -> bool:
        """The prefix has a layout that dmesg prints."""
        if any(self.prefix.group(*_DMESG_STAMPS)):
            return True
        return bool((iso := self.prefix["iso"]) and re.search(r"T.{8},\d{6}[-+]", iso))

    @property
    def host(self) -> str | None:
        """The name between a logger's time and `kernel:`. Programs also log `INFO kernel: …`."""
        prefix = self.prefix
        words = (prefix["tag"] or "").split()
        if len(words) != 2 or words[0].strip("[]:").lower() in _LOG_LEVELS:
            return None
        if prefix["iso"]:
            is_logger = prefix["zone"] or re.search(r"(?:Z|[-+]\d\d:?\d\d)$", prefix["iso"])
            return words[0] if is_logger else None
        return words[0] if any(prefix.group("yearless", "monotonic", "unix")) else None

    @property
    def sounds_like_kernel(self) -> bool:
        return self.host is not None or _KERNEL_SPEECH.match(self.message) is not None

    @property
    def time(self) -> datetime | None:
        """The wall-clock time. A wrong one could hide an event, so a doubtful one is dropped."""
        prefix = self.prefix
        if prefix["ctime"]:
            return ctime(prefix["ctime"])
        if prefix["unix"]:
            return unix_time(prefix["unix"].partition(".")[0])
        if prefix["yearless"]:
            return _yearless(*prefix["yearless"].split())
        zone = prefix["zone"] or ""
        # Zone names other than UTC are ambiguous.
        if zone.isalpha() and zone not in _UTC_NAMES:
            return None
        return iso_time(prefix["iso"] or prefix["talos"] or "", zone)


def split(line: str) -> KernelLine:
    prefix = _PREFIX.match(line)
    assert prefix is not None  # Every part of the pattern is optional.
    return KernelLine(line[prefix.end() :].strip(), prefix)


def iso_time(printed: str, zone: str = "") -> datetime | None:
    """A zone's name other than UTC gives a local time. A clock that was never set gives none."""
    offset = "Z" if zone in _UTC_NAMES else "" if zone.isalpha() else zone
    try:
        return datetime.fromisoformat(printed + offset) if printed.startswith("20") else None
    except ValueError:
        return None


def _yearless(month: str, day: str, clock: str) -> datetime | None:
    try:
        return datetime.fromisoformat(f"{NO_YEAR}-{MONTHS.index(month) + 1:02}-{day:0>2}T{clock}")
    except ValueError:
        return None
