"""An InfiniBand port's counters, under one name whichever tool prints them."""

from typing import NamedTuple

from evidence.formats.hardware.cells import Labels, report
from evidence.formats.reader import Collector
from evidence.outputs import Severity


class _Counter(NamedTuple):
    metric: str
    kind: str
    #: Its width in the basic set. It stops at its highest value instead of wrapping round.
    bits: int


_ERRORS = {
    "SymbolErrorCounter SymbolErrors": ("symbol", 16),
    "LinkErrorRecoveryCounter LinkRecovers": ("link_recovery", 8),
    "LinkDownedCounter LinkDowned": ("link_downed", 8),
    "PortRcvErrors RcvErrors": ("receive", 16),
    "PortRcvRemotePhysicalErrors RcvRemotePhysErrors": ("remote_physical", 16),
    "PortRcvSwitchRelayErrors RcvSwRelayErrors": ("switch_relay", 16),
    "PortXmitDiscards XmtDiscards": ("transmit_discards", 16),
    "PortXmitConstraintErrors XmtConstraintErrors": ("transmit_constraint", 8),
    "PortRcvConstraintErrors RcvConstraintErrors": ("receive_constraint", 8),
    "LocalLinkIntegrityErrors LinkIntegrityErrors": ("link_integrity", 4),
    "ExcessiveBufferOverrunErrors ExcBufOverrunErrors": ("buffer_overrun", 4),
    "VL15Dropped": ("vl15_dropped", 16),
    "QP1Dropped": ("qp1_dropped", 16),
    "PortLocalPhysicalErrors": ("local_physical", 16),
    "PortMalformedPktErrors": ("malformed_packet", 16),
    "PortBufferOverrunErrors": ("receive_buffer_overrun", 16),
    "PortDLIDMappingErrors": ("dlid_mapping", 16),
    "PortVLMappingErrors": ("vl_mapping", 16),
    "PortLoopingErrors": ("looping", 16),
    "PortInactiveDiscards": ("inactive_discards", 16),
    "PortNeighborMTUDiscards": ("mtu_discards", 16),
    "PortSwLifetimeLimitDiscards": ("lifetime_discards", 16),
    "PortSwHOQLifetimeLimitDiscards": ("queue_lifetime_discards", 16),
}
_TRAFFIC = {
    "PortXmitWait XmtWait": ("transmit_wait", 32),
    "PortXmitData XmtData": ("transmit_data", 32),
    "PortRcvData RcvData": ("receive_data", 32),
    "PortXmitPkts XmtPkts": ("transmit_packets", 32),
    "PortRcvPkts RcvPkts": ("receive_packets", 32),
}
#: By the printed name, of today or of older releases.
COUNTERS = {
    name: _Counter(metric, *counter)
    for metric, counters in (("ib.errors", _ERRORS), ("ib.counter", _TRAFFIC))
    for names, counter in counters.items()
    for name in names.split()
}


def report_counter(
    found: Collector, name: str, printed: str, line: int, port: Labels, *, is_extended: bool
) -> None:
    """The extended set has the same counters with 64 bits."""
    if name not in COUNTERS:
        return
    metric, kind, bits = COUNTERS[name]
    labels = {**port, "kind": kind}
    report(found, metric, printed, line, labels)
    if not is_extended and printed == str(2**bits - 1):
        text = (
            f"{name} has stopped at {printed}, its highest value, so it shows no rise until reset"
        )
        found.problem(Severity.LEFT_OUT, text, line=line, metrics=[metric], labels=labels)
