"""rocblas-bench and hipblaslt-bench, which print each result as a CSV header and one row."""

import re
from functools import partial

from evidence.formats.benchmarks.scanning import Labels, add_cell, fits, or_crash, scan
from evidence.formats.cleaning import contains
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

_NUMBERED = re.compile(r"^\[[0-9]+\]:?")
_DEVICES = re.compile(r"Query device success: there are ([0-9]{1,4}) devices")
_USING = re.compile(r"Using device ID ([0-9]{1,4})\b")
_CHOSEN = re.compile(r" --device[ =]([0-9]{1,4})\b")
_VISIBLE = re.compile(r"\b(?:HIP|ROCR|CUDA)_VISIBLE_DEVICES=(\S+)")
_PRECISIONS = (r" --a_type[ =](\w+)", r" (?:-r|--precision)[ =](\w+)")
_FAILURES = (
    r"(?:rocBLAS|hipBLASLt|rocblaslt) (?:status )?error|rocblas_status_(?!success|continue)\w+"
    r"|HIPBLAS_STATUS_(?!SUCCESS)\w+|error: NO solution found"
)
_ERRORS = re.compile(
    rf"{_FAILURES}|hipError[A-Z]|Memory access fault by GPU|Invalid Device ID|Invalid value for --"
)


def _recognise(tool: str, banner: str, head: str) -> Match:
    if contains(head, f",{tool}-Gflops"):
        return Match.CERTAIN
    # rocblas-bench also prints the version of the hipBLASLt that it was built with.
    is_own = contains(head, banner) and (tool == "rocblas" or "rocBLAS version" not in head)
    has_begun = is_own and "Query device success" in head and "-Gflops" not in head
    return Match.LIKELY if has_begun else Match.NO


def _read(tool: str, text: Text, found: Collector) -> Coverage:
    command = text.command or ""
    names: list[str] = []
    gpu, sees_one, is_winner, awaits_result = _commanded_card(command), False, False, True
    for number, raw in scan(text, found, _ERRORS):
        line = raw.strip()
        if f",{tool}-Gflops" in line:
            if names:
                found.cut_off("A header has no row under it.")
            names = [name.strip().lower() for name in _NUMBERED.sub("", line).split(",")]
        elif devices := _DEVICES.match(line):
            if awaits_result and sees_one:
                found.cut_off("A test stops before its result.")
            sees_one, awaits_result = devices[1] == "1", True
        elif using := _USING.match(line):
            # The only card that a process can see is its device 0, whichever card that is.
            gpu = gpu if sees_one or _VISIBLE.search(command) else using[1]
        elif line.startswith("Is supported "):
            awaits_result = True
        elif line.startswith("Winner"):
            is_winner = True
        elif names and "," in line:
            cells = [cell.strip() for cell in line.split(",")]
            if fits(cells, len(names), found, number):
                row = dict(zip(names, cells, strict=True))
                labels = {**_shape(row, command), "gpu": gpu, "stat": "max" if is_winner else None}
                rate, time = row.get(f"{tool}-gflops", ""), row.get("us", "")
                add_cell(found, "gemm.rate", rate, "Gflop/s", line=number, labels=labels)
                labels["stat"] = "min" if is_winner else None
                add_cell(found, "gemm.time", time, "us", line=number, labels=labels)
            names, is_winner, awaits_result = [], False, False
    if names or awaits_result:
        found.cut_off("The output stops before its last result.")
    ending = found.ending(has_closing=False)
    return Coverage(
        hosts=(), cards=found.cards(), span=None, ending=ending, problems=found.problems()
    )


def _commanded_card(command: str) -> str | None:
    chosen, visible = _CHOSEN.search(command), _VISIBLE.search(command)
    if not visible:
        return chosen[1] if chosen else None
    position = int(chosen[1]) if chosen else 0
    listed = visible[1].split(",")
    return listed[position] if position < len(listed) and listed[position].isdecimal() else None


def _shape(row: dict[str, str], command: str) -> Labels:
    given = (match[1] for pattern in _PRECISIONS if (match := re.search(pattern, command)))
    return {
        **{name: row.get(name) for name in ("m", "n", "k")},
        "transpose": row.get("transa", "") + row.get("transb", "") or None,
        "precision": row.get("a_type") or row.get("d_type") or next(given, None),
        "batch": row.get("batch_count"),
    }


def _format(tool: str, banner: str, command: str) -> Format:
    return Format(
        id=f"{tool}-bench",
        title=f"{tool}-bench",
        command=command,
        kind=OutputKind.BENCHMARK,
        metrics=("gemm.rate", "gemm.time", TOOL_ERROR),
        failure_lines=or_crash(_FAILURES),
        recognise=partial(_recognise, tool, banner),
        read=partial(_read, tool),
    )


ROCBLAS = _format("rocblas", "rocBLAS version", "rocblas-bench -f gemm -r f32_r -m M -n N -k K")
HIPBLASLT = _format("hipblaslt", "hipBLASLt version", "hipblaslt-bench -m M -n N -k K")
