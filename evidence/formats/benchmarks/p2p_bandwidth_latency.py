"""p2pBandwidthLatencyTest, from the CUDA samples."""

import re
from dataclasses import dataclass, field

from evidence.cards import Card
from evidence.formats.benchmarks.scanning import (
    Labels,
    add_cell,
    fits,
    is_broken_row,
    is_row,
    left_out,
    or_crash,
    scan,
)
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, NamedCard, OutputKind

_BANNER = "[P2P (Peer-to-Peer) GPU Bandwidth Latency Test]"
_TITLE = re.compile(
    r"(?:(Uni|Bi)directional )?P2P=(Enabled|Disabled) (Bandwidth|Latency) "
    r"(?:\(P2P \w+\) )?Matrix \((?:GB/s|us)\)"
)
_DEVICE = re.compile(
    r"Device: ([0-9]+), ([^,]+), pciBusID: ([0-9a-f]{1,2}), pciDeviceID: ([0-9a-f]{1,2}), "
    r"pciDomainID: ?([0-9a-f]{1,8})$"
)
_ACCESS = re.compile(r"Device=([0-9]+) (CAN|CANNOT) Access Peer Device=([0-9]+)$")
_FAILURES = r"(?:Cuda|Hip|HIP) failure \S+:[0-9]+: '|CUDA error at \S+:[0-9]+ code="
_ERRORS = re.compile(r"(?:Cuda|Hip|HIP) failure|CUDA error at")
_UNFINISHED = "The output stops before the last latency matrix."
_SIDES = {"GPU": "gpu", "CPU": "cpu", "D\\D": None}


@dataclass
class _Matrix:
    metric: str
    unit: str | None
    labels: Labels
    columns: list[str] = field(default_factory=list)
    rows: int = 0

    def warn_if_short(self, found: Collector) -> None:
        if not self.columns or self.rows < len(self.columns):
            found.cut_off("A matrix stops before its last row.")


def recognise(head: str) -> Match:
    if _BANNER in head or ("P2P=" in head and _TITLE.search(head)):
        return Match.CERTAIN
    return Match.LIKELY if "P2P Connectivity Matrix" in head else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    matrix: _Matrix | None = None
    # Access is printed twice, in sentences and as a matrix.
    stated: set[tuple[str, str]] = set()
    listed: list[Card] = []
    columns: dict[str, None] = {}
    has_banner = is_unfinished = False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        line, tokens = raw.strip(), raw.split()
        if _BANNER in line:
            if is_unfinished:
                found.cut_off(_UNFINISHED)
            stated, has_banner, is_unfinished = set(), True, True
        elif device := _DEVICE.match(line):
            bus_id = f"{device[5]:0>4}:{device[3]:0>2}:{device[4]:0>2}.0"
            listed.append(Card(index=device[1], bus_id=bus_id))
            labels = {"gpu": device[1], "bus_id": bus_id}
            found.add("gpu.model", device[2], line=number, labels=labels)
        elif access := _ACCESS.match(line):
            stated.add((access[1], access[3]))
            labels = {"src": access[1], "dst": access[3]}
            found.add("p2p.access", int(access[2] == "CAN"), line=number, labels=labels)
        elif following := _matrix_under(line):
            if matrix:
                matrix.warn_if_short(found)
            matrix = following
        elif matrix and tokens and tokens[0] in _SIDES and is_row(["0", *tokens[1:]]):
            if matrix.columns:
                matrix.warn_if_short(found)
            labels_of_side = {**matrix.labels, "side": _SIDES[tokens[0]]}
            matrix = _Matrix(matrix.metric, matrix.unit, labels_of_side, tokens[1:])
            columns |= dict.fromkeys(matrix.columns)
            is_last = matrix.metric == "p2p.latency" and matrix.labels["peer_access"] == "enabled"
            is_unfinished &= not is_last or tokens[0] == "GPU"
        elif matrix and is_row(tokens):
            matrix.rows += 1
            if not fits(tokens[1:], len(matrix.columns), found, number):
                continue
            for dst, cell in zip(matrix.columns, tokens[1:], strict=True):
                if matrix.metric != "p2p.access" or (tokens[0], dst) not in stated:
                    pair = {"src": tokens[0], "dst": dst, **matrix.labels}
                    add_cell(found, matrix.metric, cell, matrix.unit, line=number, labels=pair)
        elif matrix and matrix.rows < len(matrix.columns) and is_broken_row(tokens):
            matrix.rows += 1
            left_out(found, number, "the row is mixed with another message")
    if matrix:
        matrix.warn_if_short(found)
    if is_unfinished:
        found.cut_off(_UNFINISHED)
    cards = listed or [Card(index=column) for column in columns]
    return Coverage(
        hosts=(),
        cards=tuple(NamedCard(None, card) for card in dict.fromkeys(cards)),
        span=None,
        ending=found.ending(has_closing=has_banner),
        problems=found.problems(),
    )


def _matrix_under(title: str) -> _Matrix | None:
    if title == "P2P Connectivity Matrix":
        return _Matrix("p2p.access", None, {})
    if not (match := _TITLE.match(title)):
        return None
    direction = match[1] and f"{match[1].lower()}directional"
    labels = {"direction": direction, "peer_access": match[2].lower()}
    if match[3] == "Bandwidth":
        return _Matrix("p2p.bandwidth", "GB/s", labels)
    return _Matrix("p2p.latency", "us", labels)


FORMAT = Format(
    id="p2p-bandwidth-latency",
    title="CUDA p2pBandwidthLatencyTest",
    command="p2pBandwidthLatencyTest",
    kind=OutputKind.BENCHMARK,
    metrics=("p2p.bandwidth", "p2p.latency", "p2p.access", "gpu.model", TOOL_ERROR),
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
