"""The labels and values by which a requirement chooses readings, in the committee's words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from evidence.plan.requirement import VALUE

#: A label with its values, where its own name says too little.
_LABELS = {
    "link_layer": "{} ports",
    "placement": "{}",
    "direction": "{}",
    "cause": "{}",
    "reason": "{}",
    "kind": "{}",
    "stat": "the tool's {}",
    "m": "matrices of {} rows",
    "gpu": "card {}",
    "src": "from {}",
    "dst": "to {}",
}
_LABEL_NAMES = {"link_layer": "kind of port", "gpu": "card", "src": "sender", "dst": "receiver"}
#: What the tools' own abbreviations stand for.
_VALUES = {
    "hw_slowdown": "slowdown by the hardware",
    "hw_thermal": "heat found by the hardware",
    "sw_thermal": "heat found by the driver",
    "hw_power_brake": "power brake",
    "sw_power_cap": "power cap",
    "host_to_device_memcpy_ce": "host to card",
    "device_to_host_memcpy_ce": "card to host",
    "device_to_device_memcpy_read_ce": "card reads from card",
    "host_to_device": "host to card",
    "device_to_host": "card to host",
    "unidirectional": "one way",
    "bidirectional": "both ways",
    "link_downed": "link lost",
    "p2p": "card to card",
    "a2a": "all to all",
    "ttft": "time to the first token",
    "avg": "average",
    "pcie": "PCIe",
    "crc": "CRC",
    "crc_errors": "CRC errors",
}
_SENSOR_STATES = {
    "nc": "non-critical",
    "cr": "critical",
    "nr": "non-recoverable",
    "lnc": "low, non-critical",
    "lcr": "low, critical",
    "lnr": "low, non-recoverable",
    "unc": "high, non-critical",
    "ucr": "high, critical",
    "unr": "high, non-recoverable",
}
_CODED = ("kernel.xid", "kernel.sxid", "gpu.last_xid", "job.exit_code")
#: The parties chose these labels' values, so they stay as written.
_OWN_NAMES = ("device", "node", "src", "dst", "gpu", "slot")
_SHORTEST_RANGE = 4


def label_name(label: str) -> str:
    return _LABEL_NAMES.get(label, label.replace("_", " "))


def value_words(metric: str, value: str) -> str:
    """A value of the metric itself."""
    return _SENSOR_STATES.get(value, value) if metric == "sensor.status" else value


def listing(values: Sequence[str], conjunction: str = "or") -> str:
    """All are named, since the parties sign for each."""
    *others, last = values
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def chosen_by(metric: str, labels: Mapping[str, Sequence[str]], conjunction: str) -> Iterator[str]:
    """One phrase for each label: "InfiniBand ports", "code 48 or 79"."""
    for label, values in labels.items():
        if label == VALUE and metric in _CODED:
            yield f"code {listing(list(_as_ranges(values)))}"
        elif label == VALUE:
            yield listing([f"“{spelt_out(value_words(metric, one))}”" for one in values])
        else:
            words = values if label in _OWN_NAMES else [spelt_out(one) for one in values]
            text = listing(words, conjunction)
            yield _LABELS[label].format(text) if label in _LABELS else f"{label_name(label)} {text}"


def spelt_out(value: str) -> str:
    is_a_keyword = re.fullmatch(r"[a-z]+(_[a-z]+)+", value)
    return _VALUES.get(value, value.replace("_", " ") if is_a_keyword else value)


def _as_ranges(codes: Sequence[str]) -> Iterator[str]:
    """96, 97, 98, 99 is "96 to 99"."""
    if not all(re.fullmatch(r"[0-9]{1,9}", code) for code in codes):
        yield from codes
        return
    for _, run in groupby(enumerate(codes), key=lambda pair: int(pair[1]) - pair[0]):
        own = [code for _, code in run]
        yield from [f"{own[0]} to {own[-1]}"] if len(own) >= _SHORTEST_RANGE else own
