"""Reads rocm-smi, as text, JSON or CSV."""

import re
from collections import Counter

from evidence.formats.cleaning import contains
from evidence.formats.hardware import rocm_smi_text
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import csv_rows, report_misfit, report_unfinished
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.partitions import Partitions
from evidence.formats.hardware.rocm_smi_fields import METRIC_NAMES, publish
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_BANNER = re.compile(f"= ?{rocm_smi_text.BANNER} ?=")
_CARD = re.compile(r"card([0-9]{1,4})")
_JSON = re.compile(r'\{\s{0,20}"(?:card[0-9]{1,4}": ?\{|system": ?\{\s{0,20}"(?:Driver v|\(Topo))')
_CSV = re.compile(r"^device,[^\n]{1,20000}\n{1,3}card[0-9]", re.MULTILINE)
_PAIR = re.compile(r"\(Topology\) (Hops|Link type) between DRM devices (\d{1,4}) and (\d{1,4})")
_PAIR_METRICS = {"Hops": "topology.hops", "Link type": "topology.path"}


def recognise(head: str) -> Match:
    if contains(head, rocm_smi_text.BANNER) and _BANNER.search(head):
        # gpu-burn's port to AMD prints this report among its own lines.
        return Match.LIKELY if "Burning for " in head else Match.CERTAIN
    if ("{" in head and _JSON.search(head)) or (contains(head, "\ncard") and _CSV.search(head)):
        return Match.CERTAIN
    if contains(head, "SCLK") and rocm_smi_text.TABLE_HEADER.search(head):
        return Match.LIKELY
    has_keys = contains(head, "GPU[") and rocm_smi_text.KEY_LINE.search(head)
    return Match.WEAK if has_keys else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    cards = _json_cards(text, found) if _JSON.search(text.head) else []
    if _CSV.search(text.head):
        cards += _csv_cards(text, found)
    # A loop around the command makes a series; one printing is just a reading.
    is_series = len({gpu for gpu, _ in cards}) < len(cards)
    partitions = Partitions(found)
    samples: Counter[str] = Counter()
    for gpu, fields in cards:
        publish(gpu, fields, samples[gpu] if is_series else None, partitions, found)
        samples[gpu] += 1
    has_banner = rocm_smi_text.read(text, partitions, found)
    return coverage(found, has_closing=has_banner)


def _json_cards(text: Text, found: Collector) -> list[tuple[str, Fields]]:
    cards = []
    for document in documents(text, found):
        for name, node in document.items():
            if card := _CARD.fullmatch(name):
                cards.append((card[1], _fields(node)))
        _read_system(document["system"], found)
    return cards


def _fields(card: Node) -> Fields:
    fields: Fields = {}
    for key, node in card.items():
        if node.text is not None:
            fields.setdefault(snake_case(key), Field(node.text, node.line))
    return fields


def _read_system(system: Node, found: Collector) -> None:
    for key, node in system.items():
        if node.text is None:
            continue
        if key == "Driver version":
            report(found, "driver.version", node.text, node.line)
        elif pair := _PAIR.fullmatch(key):
            # Each pair is printed once, and holds in both directions.
            for src, dst in (pair.group(2, 3), pair.group(3, 2)):
                labels = {"src": f"GPU{src}", "dst": f"GPU{dst}"}
                report(found, _PAIR_METRICS[pair[1]], node.text, node.line, labels)


def _csv_cards(text: Text, found: Collector) -> list[tuple[str, Fields]]:
    cards = []
    keys: list[str] = []
    for number, cells, unfinished in csv_rows(text, found):
        if cells[0] == "device":
            keys = [snake_case(cell) for cell in cells]
        elif card := _CARD.fullmatch(cells[0]):
            if unfinished:
                report_unfinished(found, number)
                cells.pop()
            elif len(cells) != len(keys):
                report_misfit(found, number, {"gpu": card[1]})
                continue
            row = zip(keys, cells, strict=False)
            cards.append((card[1], {key: Field(cell, number) for key, cell in row}))
    return cards


FORMAT = Format(
    id="rocm-smi",
    title="ROCm SMI",
    command="rocm-smi -a --showmeminfo vram --showtopo --json",
    metrics=metric_names(*METRIC_NAMES, *_PAIR_METRICS.values(), "driver.version", "tool.error"),
    kind=OutputKind.MONITOR,
    recognise=recognise,
    read=read,
)
