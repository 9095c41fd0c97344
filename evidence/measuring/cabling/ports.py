"""What one run shows of each port, and what is concluded about a cable."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from evidence.doubts import Doubt, Reason, Source
from evidence.plan.cables import End
from evidence.plan.port_names import layer_by_name, node_port_key

TRACE_IT = "Add the output of `lldpctl`, `iblinkinfo` or `ibnetdiscover`"


class Sighting(NamedTuple):
    """One output's word on where a port goes. LLDP may hear several neighbours on one port."""

    far_ends: tuple[End, ...]
    source: Source


@dataclass
class Port:
    end: End
    #: Every name that a node's tools have for it, as keys.
    names: tuple[str, ...] = ()
    layer: str = ""
    is_rdma: bool = False
    sightings: tuple[Sighting, ...] = ()
    #: Where it is shown to be up, and where to be down at the last reading.
    up: Source | None = None
    down: Source | None = None
    #: The lowest that it showed.
    rate_gb_per_s: float | None = None
    rate_source: Source | None = None
    #: How it went down during the run, in words.
    flap: str = ""
    flap_source: Source | None = None
    #: A counter or a log would have shown that.
    is_watched: bool = False
    #: Why it cannot be told whether it stayed up.
    doubt: Doubt | None = None

    @staticmethod
    def listed(near: End, far: End) -> "Port":
        """One of which only the list tells."""
        layer = layer_by_name(near.port) or layer_by_name(far.port)
        return Port(near, (node_port_key(near.port),), layer)

    @property
    def far(self) -> End | None:
        """Of several neighbours, a switch with a name."""
        ends = self.sightings[0].far_ends if self.sightings else ()
        return min(ends, key=lambda end: (end.is_node, not end.name), default=None)

    @property
    def link_words(self) -> str:
        if self.far:
            return f"the link from {self.end} to {self.far}"
        return f"the link of {self.end}, whose far end no file shows,"


@dataclass(frozen=True)
class Wiring:
    ports: tuple[Port, ...] = ()
    #: A dump that shows every cable of its fabric, so that what it lacks is not there.
    whole_dump: Source | None = None
    has_dump: bool = False
    #: On what was not read, which may hide a fault.
    doubts: tuple[Doubt, ...] = ()


class Outcome(NamedTuple):
    """One cable's status or, if that is a `Reason`, why it has none."""

    port: Port
    status: str
    words: str
    source: Source | None
    remedy: str = ""
    #: The list gives its rate, so it is not held against like ports.
    has_listed_rate: bool = False

    def rated_by(self, health_among_peers: Callable[[Port], "Outcome"]) -> "Outcome":
        if self.status != "ok" or self.has_listed_rate:
            return self
        return health_among_peers(self.port)


def health(port: Port, due_gb_per_s: float | None, who_says: str) -> Outcome:
    """Of a cable that is up, and goes where it should."""
    if port.flap:
        return Outcome(port, "flapping", f"{port.link_words} {port.flap}", port.flap_source)
    source = port.sightings[0].source if port.sightings else port.up
    if due_gb_per_s and port.rate_gb_per_s is None:
        words = f"no file shows the rate of {port.link_words}"
        remedy = "Add the output of `ibstat` or `ethtool`"
        return Outcome(port, Reason.MISSING_SUBJECT, words, source, remedy)
    if due_gb_per_s and port.rate_gb_per_s is not None and port.rate_gb_per_s < due_gb_per_s:
        rates = f"{port.rate_gb_per_s:g} Gb/s, but {who_says} {due_gb_per_s:g} Gb/s"
        return Outcome(port, "slow", f"{port.link_words} runs at {rates}", port.rate_source)
    if doubt := port.doubt:
        words = f"{port.link_words} {doubt.what}"
        return Outcome(port, doubt.reason, words, doubt.source, doubt.remedy)
    return Outcome(port, "ok", f"{port.end} goes to {port.far}", source)
