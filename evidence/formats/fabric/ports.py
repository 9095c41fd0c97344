"""A port's state, rate and link layer, spelt as ibstat spells them whichever tool printed them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from evidence.formats.hardware.cells import Labels, report
from evidence.formats.hardware.outline import Field
from evidence.formats.reader import Collector

INFINIBAND, ETHERNET = "InfiniBand", "Ethernet"

_SPELLINGS = {
    "ib.state": {
        "down": "Down",
        **dict.fromkeys(("init", "initialize", "initializing"), "Initializing"),
        "armed": "Armed",
        "active": "Active",
    },
    "ib.physical_state": {
        "sleep": "Sleep",
        "polling": "Polling",
        "disabled": "Disabled",
        # iproute2 calls this state ARMED.
        **dict.fromkeys(("portconfigurationtraining", "armed"), "PortConfigurationTraining"),
        "linkup": "LinkUp",
        **dict.fromkeys(("linkerrorrecovery", "linkerrorrecover"), "LinkErrorRecovery"),
        "phytest": "PhyTest",
    },
    "ib.link_layer": {"ib": INFINIBAND, "infiniband": INFINIBAND, "ethernet": ETHERNET},
}
#: A lane's nominal rate in Gb/s, by its generation or by the rate at which it signals.
_LANE_RATES = {
    name: rate
    for rate, names in {
        2.5: "SDR 2.5",
        5: "DDR 5.0",
        10: "QDR FDR10 10.0",
        14: "FDR 14.0 14.0625",
        25: "EDR 25.0 25.78125",
        50: "HDR 50.0 53.125",
        100: "NDR 100.0 106.25",
        200: "XDR 200.0 212.5",
    }.items()
    for name in names.split()
}


def spelt(metric: str, printed: str) -> str:
    """A word that ibstat does not know stays as it was printed."""
    letters = re.sub(r"[\W_]+", "", printed.lower().removeprefix("port_"))
    return _SPELLINGS.get(metric, {}).get(letters, printed)


def port_rate(width: str, lane_speed: str) -> str:
    """The whole port's rate in Gb/s, or what was printed if that is not understood."""
    if re.fullmatch("[0-9]{1,2}", width) and lane_speed in _LANE_RATES:
        return f"{int(width) * _LANE_RATES[lane_speed]:g}"
    return f"{width} lanes of {lane_speed}"


@dataclass
class Port:
    """Holds a port's readings back until its link layer, which tools print last, is known."""

    labels: Labels
    readings: dict[str, Field] = field(default_factory=dict)

    def note(self, metric: str, printed: str, line: int) -> None:
        self.readings[metric] = Field(spelt(metric, printed.strip()), line)


def report_ports(ports: Iterable[Port], due: Iterable[str], found: Collector) -> None:
    """`due` are the metrics that the tool prints for every port."""
    for port in ports:
        layer = port.readings.get("ib.link_layer")
        labels = {**port.labels, "link_layer": layer.printed or None} if layer else port.labels
        for metric, (printed, line) in port.readings.items():
            report(found, metric, printed, line, labels)
        if not port.readings.keys() >= set(due):
            found.cut_off("The output stops before the end of a port.")
