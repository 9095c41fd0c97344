"""The kernel's messages about the host: its adapters, processors, memory and disks."""

import re
from typing import NamedTuple

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels
from evidence.formats.hardware.kernel_lines import KernelLine
from evidence.observations import Value

EVENTS = frozenset(f"kernel.{name}" for name in ("mlx5", "mce", "edac", "nvme", "oom", "panic"))
#: Every message that matters here holds one of these.
KEYWORDS = (
    "mlx5_core 0",
    "Machine Check",
    "_STATUS[",
    "EDAC MC",
    "nvme nvme",
    "Killed process",
    "Kernel panic",
    "Uncorrected hardware memory error",
    " error, dev ",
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
#: A BMC's virtual drive gives plain I/O errors too, so those count only on NVMe.
_DISK_ERROR = re.compile(
    r"(?:critical medium error, dev (\w{1,20})|I/O error, dev (nvme\w{1,16})), sector"
)
_EDAC = re.compile(r"EDAC MC([0-9]{1,4}): (?:([0-9]{1,9}) )?([CU]E) ")
_EDAC_SLOT = re.compile(r" on ([^()]{1,120}?) \(")
_NVME = re.compile(
    r"nvme (nvme[0-9]{1,4}): (?:(I/O .{0,80} timeout|queue [0-9]+: timeout)|controller is down"
    r"|Device not ready; abort|Removing after probe failure|Disabling device after reset failure)"
)
_OOM = re.compile(r"Killed process ([0-9]{1,10})(?:, UID [0-9]+,)? \((.{1,64}?)\)(?:[ ,]|$)")
_PANIC = re.compile(r"Kernel panic - not syncing: ?(.*)")
#: Ports report their first state this soon after the boot.
_BOOT_SECONDS = 300


class Event(NamedTuple):
    metric: str
    value: Value
    labels: Labels


def holds_fault(text: str) -> bool:
    """Whether a text that need not be a kernel log has a message that no healthy boot prints."""
    patterns = (_ADAPTER_EVENTS["health_error"], _MACHINE_CHECK, _MACHINE_CHECK, _EDAC, _NVME)
    pairs = zip(KEYWORDS, (*patterns, _OOM, _PANIC, _POISONED, _DISK_ERROR), strict=True)
    return any(contains(text, word) and pattern.search(text) for word, pattern in pairs)


class HostEvents:
    """Follows each port's state, to tell a link that was lost from one that never came up."""

    def __init__(self) -> None:
        self._is_up: dict[tuple[str | None, str, bool], bool] = {}

    def read(self, entry: KernelLine, *, unfinished: bool) -> Event | None:
        message = entry.message
        if adapter := _ADAPTER.search(message):
            return self._read_adapter(adapter, entry)
        if check := _MACHINE_CHECK.search(message):
            severity = "uncorrected" if int(check[3], 16) & _UNCORRECTED_BIT else "corrected"
            return Event("kernel.mce", severity, {"cpu": check[1], "bank": check[2]})
        if _POISONED.search(message):
            return Event("kernel.mce", "uncorrected", {})
        if disk := _DISK_ERROR.search(message):
            return Event("kernel.nvme", "io_error", {"device": disk[1] or disk[2]})
        if edac := _EDAC.search(message):
            cause = "correctable" if edac[3] == "CE" else "uncorrectable"
            count = int(edac[2] or 1)
            slot = _EDAC_SLOT.search(message)
            labels = {"controller": edac[1], "slot": slot and slot[1], "cause": cause}
            return Event("kernel.edac", count, labels)
        if nvme := _NVME.search(message):
            what = "timeout" if nvme[2] else "controller_down"
            return Event("kernel.nvme", what, {"device": nvme[1]})
        if kill := _OOM.search(message):
            return Event("kernel.oom", kill[2], {"pid": kill[1]})
        # The kernel repeats the reason in its last line.
        if (panic := _PANIC.search(message)) and "[ end " not in message and not unfinished:
            return Event("kernel.panic", panic[1][:200] or "no reason given", {})
        return None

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
