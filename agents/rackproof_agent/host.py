"""The host's load and its inlet temperature."""

from __future__ import annotations

import re
import time
from pathlib import Path

from rackproof_agent import tools
from rackproof_agent.files import read_line, system_root
from rackproof_agent.tables import Value

_INLET = re.compile(r"inlet|intake|ambient", re.IGNORECASE)


class HostLoad:
    """Rates since the sample before."""

    columns = (
        *("host.cpu_utilization (%)", "host.cpu_iowait (%)", "host.cpu_steal (%)"),
        *("host.memory_available (MiB)", "host.memory_pressure (%)"),
        *("host.disk_read (B/s)", "host.disk_write (B/s)"),
        *("host.network_rx (B/s)", "host.network_tx (B/s)", "host.retransmits (1/s)"),
    )

    def __init__(self, root: Path | None = None) -> None:
        root = root or system_root()
        self._proc = root / "proc"
        # Partitions, RAID sets and bridges would count the same bytes twice.
        self._disks = {path.parent.name for path in root.glob("sys/block/*/device")}
        self._nics = {path.parent.name for path in root.glob("sys/class/net/*/device")}
        self._then, self._before = time.monotonic(), self._counters()

    def sample(self) -> list[list[Value]]:
        now, counters = time.monotonic(), self._counters()
        rises = {
            name: count - self._before[name]
            for name, count in counters.items()
            if count >= self._before.get(name, count + 1)
        }
        seconds, ticks = now - self._then, rises.get("ticks")
        self._then, self._before = now, counters

        def share(name: str, whole: float | None) -> float | None:
            return round(100 * rises[name] / whole, 1) if whole and name in rises else None

        available = re.search(r"MemAvailable: +(\d+)", read_line(self._proc / "meminfo") or "")
        traffic = ("read", "written", "received", "sent", "resent")
        return [
            [
                *(share(name, ticks) for name in ("busy", "iowait", "steal")),
                int(available[1]) >> 10 if available else None,
                share("stalled", seconds * 1e6),
                *(round(rises[name] / seconds) if name in rises else None for name in traffic),
            ]
        ]

    def _rows(self, name: str) -> list[list[str]]:
        text = (read_line(self._proc / name) or "").replace(":", " ")
        return [line.split() for line in text.splitlines()]

    def _counters(self) -> dict[str, int]:
        found: dict[str, int] = {}
        first = (read_line(self._proc / "stat") or "").partition("\n")[0].split()
        if len(ticks := [int(word) for word in first[1:9]]) == 8:
            found.update(ticks=sum(ticks), iowait=ticks[4], steal=ticks[7])
            found["busy"] = sum(ticks) - ticks[3] - ticks[4]
        if stalled := re.search(r"total=(\d+)", read_line(self._proc / "pressure/memory") or ""):
            found["stalled"] = int(stalled[1])
        if disks := [r for r in self._rows("diskstats") if len(r) > 9 and r[2] in self._disks]:
            found["read"] = 512 * sum(int(row[5]) for row in disks)
            found["written"] = 512 * sum(int(row[9]) for row in disks)
        nics = [row for row in self._rows("net/dev")[2:] if len(row) > 9 and row[0] != "lo"]
        if nics := [row for row in nics if row[0] in self._nics] or nics:
            found["received"] = sum(int(row[1]) for row in nics)
            found["sent"] = sum(int(row[9]) for row in nics)
        if len(tcp := [row for row in self._rows("net/snmp") if row[:1] == ["Tcp"]]) == 2:
            found.update(("resent", int(n)) for name, n in zip(*tcp) if name == "RetransSegs")
        return found


class Inlet:
    """The warmest inlet sensor, from hwmon or else from the BMC."""

    columns = ("host.inlet_temperature (degC)",)

    def __init__(self, root: Path | None = None) -> None:
        root = root or system_root()
        labels = root.glob("sys/class/hwmon/*/temp*_label")
        self._inputs = [
            label.with_name(label.name.replace("_label", "_input"))
            for label in labels
            if _INLET.search(read_line(label) or "")
        ]
        #: A BMC takes seconds to answer.
        self.interval = 1 if self._inputs else 30

    def sample(self) -> list[list[Value]]:
        if self._inputs:
            readings = (read_line(path) or "" for path in self._inputs)
            found = [int(text) / 1000 for text in readings if re.fullmatch(r"-?\d+", text)]
        else:
            answer = tools.ask("ipmitool sdr type temperature", 25, as_root=True)
            printed = answer.output.decode(errors="replace")
            rows = re.findall(r"^([^|\n]*)\|.*\| *(-?[\d.]+) degrees C", printed, re.MULTILINE)
            # A power supply or a card breathes air that the server has already warmed.
            own = (row for row in rows if not re.search(r"(?i)ps|gpu|nic|riser", row[0]))
            found = [float(value) for name, value in own if _INLET.search(name)]
        return [[max(found, default=None)]]
