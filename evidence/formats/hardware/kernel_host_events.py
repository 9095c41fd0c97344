"""The kernel's messages about the host: its adapters, processors, memory and disks."""

import re
from collections import defaultdict
from datetime import datetime

from evidence.formats.cleaning import contains
from evidence.formats.hardware import kernel_disk_events
from evidence.formats.hardware.kernel_lines import Event, KernelLine

EVENTS = frozenset(
    f"kernel.{name}"
    for name in (
        "mlx5",
        "link_flap",
        "mce",
        "edac",
        "nvme",
        "oom",
        "panic",
        "host",
        "cpu_throttled",
    )
)
_ADAPTER = re.compile(r"mlx5_core ([0-9a-f:.]{12,16})(?: ([^\s:]{1,32}))?: (.*)")
_LINK = re.compile(r"(?:Port: [0-9]+ )?Link (up|down|ACTIVE|DOWN)\b")
_ADAPTER_EVENTS = {
    "cable_unplugged": re.compile("Cable unplugged"),
    "cable_error": re.compile("Cable error"),
    "insufficient_power": re.compile("Detected insufficient power"),
    "overheated": re.compile("High temperature on sensors"),
    "health_error": re.compile(
        "health compromised|Fatal error [0-9]+ detected|Health issue observed"
    ),
}
_MACHINE_CHECK = re.compile(
    r"CPU[ :]([0-9]{1,5})(?:: Machine Check[ A-Za-z]{0,12}: \w+ Bank | \([0-9a-f:]+\) MC)"
    r"([0-9]{1,4})(?:_STATUS\[[^\]]*\])?: (?:0x)?([0-9a-f]{16})"
)
_UNCORRECTED_BIT = 1 << 61
#: A program touched the bad memory. The machine check itself may have gone to a daemon.
_POISONED = re.compile("mce: Uncorrected hardware memory error")
#: The kernel took a page out of use. For corrected errors it says "soft offline" instead.
_PAGE_LOST = re.compile(r"Memory failure: 0x[0-9a-f]+: recovery action for")
_LOCKUP = re.compile(r"Watchdog detected hard LOCKUP on cpu ([0-9]{1,5})")
_THROTTLED = re.compile(r"cpu clock (?:is )?throttled \(total events = ([0-9]{1,15})\)")
#: Its details went to a daemon, if to anywhere.
_CHECK_LOGGED = re.compile(r"Machine check events logged")
#: As bnxt_en, e1000e, i40e, ice, igb, ixgbe and tg3 put it.
_OTHER_LINK = re.compile(
    r"\.[0-7]:? ([^\s:]{1,32}): (?:igb: \S{1,32} )?(?:NIC )?Link is ([Uu]p|[Dd]own)\b"
)
_EDAC = re.compile(r"EDAC MC([0-9]{1,4}): (?:([0-9]{1,9}) )?([CU]E) ")
_EDAC_SLOT = re.compile(r" on ([^()]{1,120}?) \(")
_OOM = re.compile(r"Killed process ([0-9]{1,10})(?:, UID [0-9]+,)? \((.{1,64}?)\)(?:[ ,]|$)")
_PANIC = re.compile(r"Kernel panic - not syncing: ?(.*)")
#: Ports report their first state this soon after the boot.
_BOOT_SECONDS = 300
#: Each word with the pattern of a message that no healthy boot prints.
_FAULTS = (
    ("mlx5_core 0", _ADAPTER_EVENTS["health_error"]),
    ("Machine Check", _MACHINE_CHECK),
    ("_STATUS[", _MACHINE_CHECK),
    ("EDAC MC", _EDAC),
    ("Killed process", _OOM),
    ("Kernel panic", _PANIC),
    ("Uncorrected hardware memory error", _POISONED),
    ("Memory failure: ", _PAGE_LOST),
    ("hard LOCKUP", _LOCKUP),
    ("throttled (total", _THROTTLED),
    *kernel_disk_events.FAULTS,
)
MARKS = tuple(dict.fromkeys(word for word, _ in _FAULTS))
#: Every message that matters here holds one of these.
KEYWORDS = (*MARKS, *kernel_disk_events.KEYWORDS, "Link is ", "Linux version ")


def holds_fault(text: str) -> bool:
    """Whether a text that need not be a kernel log has a message that no healthy boot prints."""
    return any(contains(text, word) and pattern.search(text) for word, pattern in _FAULTS)


class HostEvents:
    """Follows each port's state, to tell a link that was lost from one that never came up."""

    def __init__(self) -> None:
        self._is_up: dict[tuple[str | None, str, bool], bool] = {}
        #: For each host, whether each of its other adapters that has had a link still has it.
        self._other_links: dict[str | None, dict[str, bool]] = defaultdict(dict)
        self._booted: dict[str | None, datetime | None] = {}
        self._disks = kernel_disk_events.DiskEvents()

    def read(self, entry: KernelLine, *, unfinished: bool) -> Event | None:
        message = entry.message
        if adapter := _ADAPTER.search(message):
            return self._read_adapter(adapter, entry)
        if check := _MACHINE_CHECK.search(message):
            severity = "uncorrected" if int(check[3], 16) & _UNCORRECTED_BIT else "corrected"
            return Event("kernel.mce", severity, {"cpu": check[1], "bank": check[2]})
        if _POISONED.search(message):
            return Event("kernel.mce", "uncorrected", {})
        if _PAGE_LOST.search(message):
            return Event("kernel.edac", 1, {"cause": "uncorrectable"})
        if edac := _EDAC.search(message):
            cause = "correctable" if edac[3] == "CE" else "uncorrectable"
            count = int(edac[2] or 1)
            slot = _EDAC_SLOT.search(message)
            labels = {"controller": edac[1], "slot": slot and slot[1], "cause": cause}
            return Event("kernel.edac", count, labels)
        if kill := _OOM.search(message):
            return Event("kernel.oom", kill[2], {"pid": kill[1]})
        # The kernel repeats the reason in its last line.
        if (panic := _PANIC.search(message)) and "[ end " not in message and not unfinished:
            return Event("kernel.panic", panic[1][:200] or "no reason given", {})
        if lockup := _LOCKUP.search(message):
            return Event("kernel.host", "hard_lockup", {"cpu": lockup[1]})
        if throttled := _THROTTLED.search(message):
            return Event("kernel.cpu_throttled", int(throttled[1]), {})
        if _CHECK_LOGGED.search(message):
            return Event("kernel.host", "hardware_error_logged", {})
        if link := _OTHER_LINK.search(message):
            return self._read_other_link(link[1], entry, is_up=link[2].lower() == "up")
        if message.startswith("Linux version "):
            self._other_links[entry.host], self._booted[entry.host] = {}, entry.time
        return self._disks.read(entry)

    def _read_other_link(self, interface: str, entry: KernelLine, *, is_up: bool) -> Event | None:
        """Setting up a port and shutting down also take its link away, so only a return counts."""
        links = self._other_links[entry.host]
        has_returned = is_up and links.get(interface) is False
        if is_up or interface in links:
            links[interface] = is_up
        if has_returned and not self._is_booting(entry):
            return Event("kernel.link_flap", True, {"interface": interface})
        return None

    def _is_booting(self, entry: KernelLine) -> bool:
        if entry.uptime is not None:
            return float(entry.uptime) < _BOOT_SECONDS
        booted, now = self._booted.get(entry.host), entry.time
        if booted is None or now is None:
            return False
        since = now.replace(tzinfo=None) - booted.replace(tzinfo=None)
        return since.total_seconds() < _BOOT_SECONDS

    def _read_adapter(self, adapter: re.Match[str], entry: KernelLine) -> Event | None:
        address, interface, message = adapter.groups()
        if message.startswith("firmware version:"):  # the driver starts on this port
            for is_rdma in (False, True):
                self._is_up[entry.host, address, is_rdma] = False
        elif link := _LINK.match(message):
            port, is_up = (entry.host, address, link[1].isupper()), link[1] in ("up", "ACTIVE")
            # A log that starts late does not show the link coming up.
            is_booting = entry.uptime is not None and float(entry.uptime) < _BOOT_SECONDS
            is_a_flap = not is_up and self._is_up.get(port, not is_booting)
            self._is_up[port] = is_up
            labels = {"interface": interface, "flap": "true" if is_a_flap else "false"}
            return Event("kernel.mlx5", "link_up" if is_up else "link_down", labels)
        for event, pattern in _ADAPTER_EVENTS.items():
            if pattern.search(message):
                return Event("kernel.mlx5", event, {"interface": interface, "flap": "false"})
        return None
