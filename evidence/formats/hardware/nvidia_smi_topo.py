"""Reads `nvidia-smi topo -m`, and the matrix of `topo -p2p`, which has the same shape."""

import re
from dataclasses import dataclass, field

from evidence.formats.hardware.cells import Labels, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_misfit, report_unfinished
from evidence.formats.hardware.nvidia_smi import report_failure
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind, Severity

# Some pastes keep the header's underline code but lose its escape character.
_UNDERLINE = re.compile(r"\[[04]m")
_DEVICE = re.compile(r"[A-Za-z][\w.-]{1,40}")
_GPU = re.compile(r"GPU(\d{1,4})")
_FIRST_ROW = re.compile(r"GPU\d{1,4}\s++X\b")
_EXTRA_COLUMN = re.compile(r"CPU Affinity|NUMA Affinity|GPU NUMA ID")
_AFFINITIES = {"CPU Affinity": "topology.cpu_affinity", "NUMA Affinity": "topology.numa_node"}
_FIXED_PATHS = {"SYS", "NODE", "PHB", "PXB", "PIX", "SOC", "C2C"}
_P2P_STATUSES = {"OK", "NS", "CNS", "GNS", "TNS", "DR", "U"}
_NVLINKS = re.compile(r"NV\d{1,3}")
_NIC_LEGEND = re.compile(r"(NIC\d{1,4}): (\S+)")


@dataclass
class _Matrix:
    devices: list[str]
    extra_columns: list[str]
    rows_due: set[str] = field(default_factory=set)


def recognise(head: str) -> Match:
    if not _FIRST_ROW.search(head):
        return Match.NO
    matrix = None
    for line in head.split("\n", 500)[:500]:
        cells = line.split()
        if matrix and cells[:2] == [matrix.devices[0], "X"]:
            return Match.CERTAIN
        if cells:
            matrix = _header(line)
    return Match.NO


def read(text: Text, found: Collector) -> Coverage:
    matrix = None
    cards: list[Labels] = []
    for number, line, unfinished in flagged_lines(text):
        cells = line.split()
        if legend := _NIC_LEGEND.fullmatch(line.strip()):
            if unfinished:
                report_unfinished(found, number)
            else:
                report(found, "nic.device", legend[2], number, {"nic": legend[1]})
        elif header := _header(line):
            _check_rows(matrix, found)
            matrix = header
            cards += ({"gpu": gpu[1]} for gpu in map(_GPU.fullmatch, header.devices) if gpu)
        elif matrix and cells and cells[0] in matrix.rows_due:
            matrix.rows_due.remove(cells[0])
            if unfinished and cells[-1] not in {*_FIXED_PATHS, *_P2P_STATUSES, "X", "N/A"}:
                report_unfinished(found, number)
                cells.pop()
            if cells:
                _read_row(matrix, cells, number, unfinished, found)
        else:
            report_failure(found, line, number)
    _check_rows(matrix, found)
    return coverage(found, has_closing=matrix is not None, cards=cards)


def _header(line: str) -> _Matrix | None:
    line = " ".join(_UNDERLINE.sub("", line).split())
    devices = _EXTRA_COLUMN.split(line, 1)[0].split()
    if not devices or not _GPU.fullmatch(devices[0]) or not all(map(_DEVICE.fullmatch, devices)):
        return None
    if any(
        name in _FIXED_PATHS or name in _P2P_STATUSES or _NVLINKS.match(name) for name in devices
    ):
        return None
    return _Matrix(devices, _EXTRA_COLUMN.findall(line), set(devices))


def _read_row(
    matrix: _Matrix, cells: list[str], line: int, unfinished: bool, found: Collector
) -> None:
    src, width = cells[0], len(matrix.devices)
    paths, extras = cells[1 : width + 1], cells[width + 1 :]
    pairs = list(zip(matrix.devices, paths, strict=False))
    # With a cell missing, the others would be read under the wrong columns.
    if (len(paths) < width and not unfinished) or not all(_fits(src, *pair) for pair in pairs):
        report_misfit(found, line)
        return
    for dst, path in pairs:
        if dst != src:
            metric = "topology.p2p" if path in _P2P_STATUSES else "topology.path"
            report(found, metric, path, line, {"src": src, "dst": dst})
    gpu = _GPU.fullmatch(src)
    if gpu is None:
        return
    if len(extras) != len(matrix.extra_columns) and not unfinished:
        problem = "the row has empty cells, so its affinities are left out"
        found.problem(Severity.LEFT_OUT, problem, line=line, metrics=_AFFINITIES.values())
        return
    for column, printed in zip(matrix.extra_columns, extras, strict=False):
        if column in _AFFINITIES:
            report(found, _AFFINITIES[column], printed, line, {"gpu": gpu[1]})


def _fits(src: str, dst: str, cell: str) -> bool:
    return cell == "X" if src == dst else cell != "X" and cell[0].isalpha()


def _check_rows(matrix: _Matrix | None, found: Collector) -> None:
    if matrix and matrix.rows_due:
        found.cut_off("The matrix has fewer rows than columns.")


FORMAT = Format(
    id="nvidia-smi-topo",
    title="NVIDIA topology matrix",
    command="nvidia-smi topo -m",
    metrics=metric_names(
        "topology.path", "topology.p2p", *_AFFINITIES.values(), "nic.device", "tool.error"
    ),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
