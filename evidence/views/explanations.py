"""What can be seen in a node's curves, in words for people."""

from dataclasses import dataclass

from evidence.measuring.timeline import KernelEvent
from evidence.metrics import xid

#: Each kind's name for people, and what it points to.
KINDS = {
    "power_brake": (
        "Power Brake",
        "The server signalled the card to cut its power. Check the power supplies and their feeds.",
    ),
    "hardware_slowdown": (
        "Hardware slowdown",
        (
            "The card's own protection cut its clock. Check cooling and power, even if the "
            "result passed."
        ),
    ),
    "sawtooth": (
        "Sawtooth at a thermal limit",
        "It slows at its limit, cools a little and speeds up again. Check its cooling.",
    ),
    "slow_decline": (
        "Slow decline with heat",
        "Its clock sinks as it warms, so there is too little thermal headroom.",
    ),
    "shared_dip": (
        "All cards dip together",
        "They share the cause, which may be the server's power budget.",
    ),
    "single_dip": (
        "One card dips",
        "Its neighbours do not, which points to its own cooling, slot or settings.",
    ),
    "pcie_replays": (
        "A drop with PCIe replays",
        "The link was resending data at that time. Check the slot, riser and cable.",
    ),
    "kernel_pause": (
        "A pause beside a kernel message",
        "The driver or a device reset may have held the work up.",
    ),
    "starved": (
        "A starved GPU beside a busy CPU",
        "The host may not be feeding it fast enough, so this may not measure the card.",
    ),
    "power_cap": (
        "Ordinary power capping",
        "Running at the set power limit is normal under load, if the agreed result is reached.",
    ),
}


@dataclass(frozen=True)
class Observation:
    kind: str
    node: str
    cards: tuple[str, ...]
    #: When it was first seen, in seconds from the run's start.
    start: float
    #: What was seen.
    text: str

    @property
    def title(self) -> str:
        return KINDS[self.kind][0]

    @property
    def meaning(self) -> str:
        return KINDS[self.kind][1]


@dataclass(frozen=True)
class Outlier:
    node: str
    cards: tuple[str, ...]
    start: float
    end: float
    text: str
    #: What else happened at that time.
    meanwhile: tuple[str, ...]


def describe(event: KernelEvent) -> str:
    if event.metric == "kernel.xid":
        return xid.explain(event.code)
    return (
        f"The kernel logged {event.metric.removeprefix('kernel.').replace('_', ' ')} {event.code}."
    )
