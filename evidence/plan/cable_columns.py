"""What the columns of a cable list hold, going by their headings."""

import re
from collections.abc import Sequence
from typing import NamedTuple


def _meaning(**words: str) -> dict[str, str]:
    return {word: meaning for meaning, own in words.items() for word in own.split()}


#: A heading says which end it is about by one of these or, failing that, by what is there.
_SIDES = _meaning(
    near="src source from a 1 local near",
    far="dst dest destination to b z 2 remote far peer neighbor neighbour",
)
_BOXES = _meaning(
    node="node host hostname server machine system nodename",
    switch="switch sw tor switchname",
    leaf="leaf",
    spine="spine",
)
_KINDS = _meaning(
    guid="guid",
    rate="rate speed bandwidth",
    port="port portname interface iface intf if termination",
    adapter="adapter adaptor hca nic ca",
    device="device dev",
)
_FILLERS = ("name", "end", "side", "number", "no", "num", "id", "link", "cable", "rdma", "ib")


class Columns(NamedTuple):
    #: For each end, the columns of its `name`, `port`, `adapter` and `guid`.
    sides: tuple[dict[str, int], ...]
    rate: int | None


def columns_in(header: Sequence[str]) -> Columns | None:
    """None unless the row names exactly two ends. Other columns, such as a rack, are left alone."""
    sides: dict[str, dict[str, int]] = {}
    rate, owner = None, ""
    for column, heading in enumerate(header):
        kind, named_owner = _read(heading)
        if kind == "rate":
            rate = column if rate is None else rate
        elif kind:
            # A bare `Port` belongs to what stands before it.
            owner = named_owner or owner or "node"
            side = sides.setdefault(owner, {})
            if kind == "device":
                kind = "adapter" if "name" in side else "name"
            side.setdefault(kind, column)
    ends = _paired(list(sides.values()))
    is_whole = all(
        end.keys() & {"name", "guid"} and end.keys() & {"port", "adapter"} for end in ends
    )
    return Columns(tuple(ends), rate) if len(ends) == 2 and is_whole else None


def _paired(sides: list[dict[str, int]]) -> list[dict[str, int]]:
    """`Node, Local port, Switch, Remote port` words each end in two ways."""
    named = [side for side in sides if side.keys() & {"name", "guid"}]
    lacking = [side for side in named if not side.keys() & {"port", "adapter"}]
    for side, ports in zip(lacking, (one for one in sides if one not in named), strict=False):
        side |= ports
    return named


def _read(heading: str) -> tuple[str, str]:
    """What the column holds, and of which end. Both are empty for any other column."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=[a-z])(?=port))", " ", heading)
    words = re.findall(r"[a-z]+|\d+", re.sub(r"\(.*\)|\[.*\]", "", spaced.casefold()))
    if {"rate", "speed", "bandwidth", "bw", "gbps", "gbit", "gb", "mbps"} & set(words):
        return "rate", ""
    if not all(word in _SIDES | _BOXES | _KINDS or word in _FILLERS for word in words):
        return "", ""
    owner = next((table[word] for table in (_SIDES, _BOXES) for word in words if word in table), "")
    kinds = {_KINDS[word] for word in words if word in _KINDS}
    kind = next((one for one in ("guid", "port", "adapter", "device") if one in kinds), "")
    return kind or ("name" if owner else ""), owner
