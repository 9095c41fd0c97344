"""The report of perftest's `--out_json`. Older releases leave its keys and words unquoted."""

import re
from typing import NamedTuple

from evidence.formats.benchmarks.scanning import (
    CUT,
    Labels,
    add_cell,
    left_out,
    reading,
    whole_numbers,
)
from evidence.formats.reader import Collector
from evidence.formats.text import Text

OPENING = re.compile(
    r'test_info"?: ?\{\s{0,40}"?test"?: ?"?(?:RDMA_|Send|Atomic)|"MsgSize": ?[0-9]'
)
_TEST = re.compile(r"(RDMA_Write|RDMA_Read|Send|Atomic)([\w ]{0,60}?)[ _](BW|Latency)[ _]")

_LATENCIES: dict[str, Labels] = {
    **{f"t_{stat}": {"stat": stat} for stat in ("min", "max", "typical", "avg")},
    **{f"percentile_{rank}": {"percentile": rank} for rank in ("99", "99.9")},
}
_FIELD = re.compile(
    rf'(?<![\w.])(test|MsgSize|BW_peak|BW_average|MsgRate|{"|".join(_LATENCIES)})"?: ?"?'
    rf"([\w.+{CUT}-]{{1,99}})"
)
#: Bytes a second in each of the units that perftest can report.
_UNITS = {"MiB/s": 2**20, "Gb/s": 10**9 / 8}


class _Field(NamedTuple):
    cell: str
    line: int


def test_labels(title: re.Match[str]) -> Labels:
    verb, details, kind = title.groups()
    operation = verb.removeprefix("RDMA_").lower()
    if kind == "Latency":
        return {"test": f"{operation}_lat"}
    direction = "bidirectional" if "Bidirectional" in details else "unidirectional"
    return {"test": f"{operation}_bw", "direction": direction}


def read(text: Text, found: Collector) -> None:
    fields: dict[str, _Field] = {}
    depth = 0
    for number, line in whole_numbers(text, found):
        depth += line.count("{") - line.count("}")
        for key, cell in _FIELD.findall(line):
            if key in fields:  # the next report
                _add_report(fields, found)
                fields = {}
            fields[key] = _Field(cell, number)
    _add_report(fields, found)
    if depth > 0 or "MsgSize" not in fields:
        found.cut_off("The report stops before the end of its results.")


def _add_report(fields: dict[str, _Field], found: Collector) -> None:
    def add(metric: str, key: str, unit: str, more: Labels) -> None:
        if key in fields:
            cell, line = fields[key]
            # A peak that was not measured is printed as 0.
            is_peak, own = key == "BW_peak", {**labels, **more}
            add_cell(found, metric, cell, unit, line=line, labels=own, zero_is_unmeasured=is_peak)

    if "MsgSize" not in fields or not fields["MsgSize"].cell.isdigit():
        if fields:
            left_out(found, max(one.line for one in fields.values()), "the report has no size")
        return
    title = _TEST.match(fields["test"].cell) if "test" in fields else None
    labels = {**(test_labels(title) if title else {}), "size": fields["MsgSize"].cell}
    for key, more in _LATENCIES.items():
        add("rdma.latency", key, "us", more)
    add("rdma.message_rate", "MsgRate", "Mpps", {})
    if unit := _bandwidth_unit(fields):
        add("rdma.bandwidth", "BW_peak", unit, {"stat": "peak"})
        add("rdma.bandwidth", "BW_average", unit, {"stat": "avg"})
    elif "BW_average" in fields:
        why = "the report does not show whether it is in MiB/s or Gb/s; supply the printed table"
        left_out(found, fields["BW_average"].line, why, "rdma.bandwidth")


def _bandwidth_unit(fields: dict[str, _Field]) -> str | None:
    """No unit is written, but size times message rate is the bandwidth in only one of them."""
    size, rate, average = (
        reading(fields[key].cell) if key in fields else None
        for key in ("MsgSize", "MsgRate", "BW_average")
    )
    if not (size and rate and average):
        return None
    ratios = {unit: size * rate * 1e6 / factor / average for unit, factor in _UNITS.items()}
    return next((unit for unit, ratio in ratios.items() if 0.4 < ratio < 2.5), None)
