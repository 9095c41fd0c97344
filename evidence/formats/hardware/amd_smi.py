"""Reads amd-smi: `list`, `static`, `metric`, `monitor` and `topology`, as text, JSON or CSV."""

import re

from evidence.formats.cleaning import contains
from evidence.formats.hardware import amd_smi_text
from evidence.formats.hardware.amd_smi_fields import METRIC_NAMES, meaning_of, publish
from evidence.formats.hardware.cells import bus_id, report, unix_time
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import csv_rows, report_misfit, report_unfinished
from evidence.formats.hardware.outline import MAX_DEPTH, Field, Fields, child_path
from evidence.formats.hardware.partitions import Partitions
from evidence.formats.hardware.series import Series
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_SECTIONS = (
    "asic|bus|vbios|ifwi|limit|driver|board|ras|numa|vram|usage|power|clock|temperature|pcie|ecc"
    "|fan|mem_usage|bdf|ecc_blocks"
)
_TEXT = re.compile(
    rf"^ {{0,16}}(?:GPU: \d{{1,4}} ?\n\s{{1,24}}(?:TIMESTAMP|{_SECTIONS.upper()}):"
    r"|(?:ACCESS|WEIGHT|HOPS|LINK TYPE) TABLE:"
    r"|(?:TIMESTAMP {1,8})?GPU {1,8}(?:XCP {1,8})?"
    r"(?:POWER {1,8}(?:PWR_CAP|GPU_T|GFX|MEM|SINGLE_ECC|VRAM|$)|GPU_T|GFX_|SINGLE_ECC"
    r"|MEM%|MEM_UTIL|ENC[%_]|DEC[%_]|VRAM_US|PCIE_BW|PVIOL))",
    re.MULTILINE,
)
_TEXT_MARKS = ("GPU: ", " TABLE:", "GPU  ", " POWER ", " GPU_T", " GFX_", " SINGLE_ECC")
_JSON_GPU = re.compile(r'"gpu": ?\d{1,4}\b')
_JSON_KEY = re.compile(
    r'"(?:market_name|socket_power|gfx_activity|hotspot(?:_temperature)?|power_usage|bdf|gfx_clk'
    r"|total_(?:un)?correctable_count|total_vram|replay_count|min_clk|single_bit_ecc"
    r'|pviol|vram_used|pcie_bw|ecc_blocks)": '
)
_CSV_HEADER = re.compile(r"^(?:timestamp,)?gpu,[a-z0-9_,]{1,20000}$", re.MULTILINE)
_CSV_COLUMN = re.compile(
    r",(?:market_name|socket_power|gfx_activity|hotspot(?:_temperature)?|(?:gpu_)?bdf|gfx_0_clk"
    r"|power_usage,(?:max_power|hotspot|gfx|mem)|gfx_clk|total_correctable_count|single_bit_ecc"
    r"|pviol|vram_used|pcie_bw)"
)
_INVENTORY_COLUMNS = {"market_name", "bdf", "gpu_bdf", "max_pcie_width", "min_power"}


def recognise(head: str) -> Match:
    if _is_json(head) or _is_csv(head):
        return Match.LIKELY
    is_marked = any(contains(head, mark) for mark in _TEXT_MARKS)
    return Match.CERTAIN if is_marked and _TEXT.search(head) else Match.NO


def _is_json(head: str) -> bool:
    return bool(contains(head, '"gpu":') and _JSON_GPU.search(head) and _JSON_KEY.search(head))


def _is_csv(head: str) -> bool:
    header = _CSV_HEADER.search(head[:30000]) if "gpu," in head[:30000] else None
    return bool(header and _CSV_COLUMN.search(header[0]))


def read(text: Text, found: Collector) -> Coverage:
    partitions = Partitions(found)
    if _JSON_GPU.search(text.head):
        for document in documents(text, found):
            _read_json(document, partitions, found)
    if _CSV_HEADER.search(text.head[:30000]):
        _read_csv(text, partitions, found)
    else:
        amd_smi_text.read(text, partitions, found)
    return coverage(found, has_closing=False)


def _read_json(node: Node, partitions: Partitions, found: Collector) -> None:
    """Records may stand alone, in a list, under `gpu_data`, or in a list of lists."""
    if type(gpu := node["gpu"].value) is int:
        fields: Fields = {}
        _flatten(node, "", fields)
        publish(str(gpu), fields, partitions, found)
        _read_links(node, found)
    elif node["error"].text and "code" in node:
        report(found, "tool.error", node["error"].text or "", node["error"].line)
    for child in (*node, *node["gpu_data"]):
        _read_json(child, partitions, found)


def _flatten(node: Node, path: str, fields: Fields) -> None:
    if "value" in node:
        # Without its unit, a cut reading could be off by a factor.
        if node.complete:
            printed = f"{node['value'].text or node['value'].value} {node['unit'].text or ''}"
            fields[path] = Field(printed.removeprefix("None "), node["value"].line)
    elif isinstance(node.value, dict):
        for key, child in node.items() if path.count("/") < MAX_DEPTH else ():
            _flatten(child, child_path(path, key), fields)
    elif not isinstance(node.value, list):
        printed = "" if node.value is None else node.text or str(node.value)
        fields[path] = Field(printed, node.line)


def _read_links(gpu: Node, found: Collector) -> None:
    src = bus_id(gpu["bdf"].text or "")
    for link in gpu["links"]:
        dst = bus_id(link["bdf"].text or "")
        for metric, key in (("topology.path", "link_type"), ("topology.hops", "num_hops")):
            if src and dst and dst != src and link[key].value is not None:
                printed = link[key].text or str(link[key].value)
                report(found, metric, printed, link[key].line, {"src": src, "dst": dst})


def _read_csv(text: Text, partitions: Partitions, found: Collector) -> None:
    series = Series(found)
    names: list[str] = []
    gpu_column, is_inventory = 0, False
    for number, cells, unfinished in csv_rows(text, found):
        if "gpu" in cells[:2]:
            names, gpu_column, keys = cells, cells.index("gpu"), set(cells)
            is_inventory = bool(keys & _INVENTORY_COLUMNS)
            series.set_header(names, {k: [m] for k in keys if (m := meaning_of(k, keys))})
        elif not (names and cells[gpu_column:] and cells[gpu_column].isdecimal()):
            if amd_smi_text.FAILURE.match(cells[0]):
                report(found, "tool.error", ",".join(cells), number)
        elif not is_inventory:
            time = unix_time(cells[0]) if gpu_column else None
            printed = dict(zip(names, cells, strict=False)).get("xcp", "")
            gpu, partition = partitions.place(cells[gpu_column], printed)
            series.add(
                number, ("gpu", gpu), cells, time, unfinished=unfinished, partition=partition
            )
        elif len(cells) == len(names) or unfinished:
            if unfinished:
                report_unfinished(found, number)
            kept = zip(names, cells[:-1] if unfinished else cells, strict=False)
            publish(
                cells[gpu_column],
                {name: Field(cell, number) for name, cell in kept},
                partitions,
                found,
            )
        else:
            report_misfit(found, number, {"gpu": cells[gpu_column]})
    series.flush()


FORMAT = Format(
    id="amd-smi",
    title="AMD SMI",
    command="amd-smi static --json; amd-smi metric --json; amd-smi topology --json",
    metrics=metric_names(*METRIC_NAMES, "topology.path", "topology.hops", "tool.error"),
    kind=OutputKind.MONITOR,
    recognise=recognise,
    read=read,
)
