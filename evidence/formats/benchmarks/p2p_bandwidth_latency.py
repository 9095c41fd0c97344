"""p2pBandwidthLatencyTest, from the CUDA samples."""

import re
from dataclasses import dataclass, field

from evidence.formats.benchmarks.scanning import TOOL_ERROR, Labels, add_cell, fits, is_row, scan
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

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
_ERRORS = re.compile(r"(?:Cuda|Hip|HIP) failure|CUDA error at")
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


def read(text: Text, found: Collector) -> None:
    matrix: _Matrix | None = None
    # Access is printed twice, in sentences and as a matrix.
    stated: set[tuple[str, str]] = set()
    is_unfinished = False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        line, tokens = raw.strip(), raw.split()
        if _BANNER in line:
            stated, is_unfinished = set(), True
        elif device := _DEVICE.match(line):
            bus_id = f"{device[5]:0>4}:{device[3]:0>2}:{device[4]:0>2}.0"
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
            if matrix.metric == "p2p.latency" and matrix.labels["peer_access"] == "enabled":
                is_unfinished = False
        elif matrix and tokens and tokens[0] in _SIDES and is_row(["0", *tokens[1:]]):
            if matrix.columns:
                matrix.warn_if_short(found)
            labels_of_side = {**matrix.labels, "side": _SIDES[tokens[0]]}
            matrix = _Matrix(matrix.metric, matrix.unit, labels_of_side, tokens[1:])
        elif matrix and is_row(tokens) and fits(tokens[1:], len(matrix.columns), found, number):
            matrix.rows += 1
            for dst, cell in zip(matrix.columns, tokens[1:], strict=True):
                if matrix.metric != "p2p.access" or (tokens[0], dst) not in stated:
                    pair = {"src": tokens[0], "dst": dst, **matrix.labels}
                    add_cell(found, matrix.metric, cell, matrix.unit, line=number, labels=pair)
    if matrix:
        matrix.warn_if_short(found)
    if is_unfinished:
        found.cut_off("The output stops before the last latency matrix.")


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
    metrics={
        "p2p.bandwidth": "Copy bandwidth from src to dst; the diagonal is local memory (GB/s)",
        "p2p.latency": "Copy latency from src to dst, as the GPU or the CPU sees it (us)",
        "p2p.access": "Whether src can reach dst's memory directly (1 or 0)",
        "gpu.model": "The card behind each index, with its bus address",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
