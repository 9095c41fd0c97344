"""The prefixes that dmesg, journalctl and syslog put on a kernel message, and how to tell one."""

import re
from datetime import datetime
from typing import NamedTuple

from evidence.formats.hardware.cells import ctime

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
      | (?P<record> \d{1,3},\d{1,12},\d{1,18},[-c+] [^;\s]{0,40} ; )        # /dev/kmsg
      | (?P<unix> \d{10}\.\d{6} ) \s (?=\S{1,255}\skernel:)
    )?
    (?P<tag> (?:\S{1,255}\s)? kernel: \s? )?
    (?:
        \[ \s{0,8} (?P<uptime> \d{1,10}\.\d{6} ) (?:\s<[\s\d.]{1,16}>)? \]
        (?: \[ \s{0,8} [TC]\d{1,8} \] )?                                    # the caller's id
    )?
    """,
    re.VERBOSE | re.ASCII,
)
#: How everyday kernel messages start. A time prefix alone could be any program's.
_KERNEL_SPEECH = re.compile(
    r"""
    [\w-]{2,24} \s [0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7] [:\s]
    | Linux\sversion\s\d | (?:Kernel\sc|C)ommand\sline:\s(?:BOOT_IMAGE|root=) | systemd\[1\]:
    | (?: NVRM | nvidia[-_](?:nvlink|nvswitch\d{0,2}|modeset|uvm|peermem|fs) | amdgpu | ACPI | PCI
        | BIOS-e820 | DMAR | AMD-Vi | iommu | smpboot | clocksource | rcu | x86/\w{1,12} | mce | tsc
        | IPv[46] | IPVS | NET | TCP | RPC | NFSD? | FS-Cache | Lustre(?:Error)? | LNet | SELinux
        | audit | kauditd_printk_skb | overlayfs | usbcore | device-mapper | ipmi_si | hrtimer
        | perf | random | nf_conntrack | mlx5_core | pci_bus | efi | printk | workqueue
        | nvme\snvme\d{1,3} | usb\s\d{1,2}-[\d.]{1,12} | (?:sd|scsi)\s[\d:]{6,16}\d | ata[\d.]{1,6}
      ) :\s
    | nvidia:\s(?:loading|module) | \[drm[\]:] | \[UFW\s | EDAC\s | (?:EXT4-fs|XFS|BTRFS\s\w+)\s\(
    | \S{1,16}:\s(?: port\s\d{1,4}\( | renamed\sfrom\s | (?:entered|left)\s\w{1,12}\smode
                   | Link\s(?:is\s)?(?:[Uu]p|[Dd]own) )
    | device\s\S{1,16}\s(?:entered|left)\spromiscuous | loop\d{1,3}:\sdetected\scapacity
    | (?:Memory\scgroup\so|O)ut\sof\smemory:\sKill | \S{1,16}\[\d{1,8}\]:\ssegfault\sat
    | \S{1,16}\s\(\d{1,8}\):\sdrop_caches | \{\d{1,6}\}\[Hardware\sError\]
    """,
    re.VERBOSE,
)
_LOG_LEVELS = {"trace", "debug", "info", "notice", "warn", "warning", "error", "critical"}


class KernelLine(NamedTuple):
    message: str
    #: Only where the line has a full date.
    time: datetime | None
    #: Seconds since boot, as printed.
    uptime: str | None
    #: The prefix has a layout that dmesg prints.
    is_stamped: bool
    #: A system logger wrote `kernel:` before the message.
    is_tagged: bool

    @property
    def sounds_like_kernel(self) -> bool:
        return self.is_tagged or _KERNEL_SPEECH.match(self.message) is not None


def split(line: str) -> KernelLine:
    prefix = _PREFIX.match(line)
    assert prefix is not None  # Every part of the pattern is optional.
    uptime = prefix["uptime"] or prefix["monotonic"]
    is_stamped = bool(
        uptime
        or any(prefix.group("ctime", "relative", "record"))
        or re.search(r"T.{8},\d{6}[-+]", prefix["iso"] or "")
    )
    is_tagged = _is_tagged(prefix)
    return KernelLine(line[prefix.end() :].strip(), _time(prefix), uptime, is_stamped, is_tagged)


def _is_tagged(prefix: re.Match[str]) -> bool:
    """A logger's time, a host and `kernel:`. Programs also log `INFO kernel: …`."""
    words = (prefix["tag"] or "").split()
    if len(words) != 2 or words[0].strip("[]:").lower() in _LOG_LEVELS:
        return False
    if prefix["iso"]:
        return bool(prefix["zone"] or re.search(r"(?:Z|[-+]\d\d:?\d\d)$", prefix["iso"]))
    return any(prefix.group("yearless", "monotonic", "unix"))


def _time(prefix: re.Match[str]) -> datetime | None:
    """The wall-clock time. A wrong one could hide an event, so a doubtful one is dropped."""
    if prefix["ctime"]:
        return ctime(prefix["ctime"])
    iso, zone = prefix["iso"] or "", prefix["zone"] or ""
    # A clock that was never set says 1970, and zone names other than UTC are ambiguous.
    if not iso.startswith("20") or (zone.isalpha() and zone not in ("UTC", "GMT")):
        return None
    try:
        return datetime.fromisoformat(iso + ("Z" if zone.isalpha() else zone))
    except ValueError:
        return None
