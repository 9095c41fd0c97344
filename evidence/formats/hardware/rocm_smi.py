"""Reads rocm-smi, as text, JSON or CSV."""

import re
from collections import Counter

from evidence.formats.hardware import rocm_smi_text
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.endings import csv_rows, report_unfinished
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.rocm_smi_fields import METRIC_NAMES, publish
from evidence.formats.hardware.vocabulary import describe
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text

_CARD = re.compile(r"card([0-9]{1,4})")
_JSON = re.compile(r'\{\s{0,20}"(?:card[0-9]{1,4}": ?\{|system": ?\{\s{0,20}"(?:Driver v|\(Topo))')
_CSV = re.compile(r"^device,[^\n]{1,20000}\n{1,3}card[0-9]", re.MULTILINE)
_PAIR = re.compile(r"\(Topology\) (Hops|Link type) between DRM devices (\d{1,4}) and (\d{1,4})")
_PAIR_METRICS = {"Hops": "topology.hops", "Link type": "topology.path"}


def recognise(head: str) -> Match:
    if f"= {rocm_smi_text.BANNER} =" in head or f"={rocm_smi_text.BANNER}=" in head:
        return Match.CERTAIN
    if _JSON.search(head) or _CSV.search(head):
        return Match.CERTAIN
    if "SCLK" in head and rocm_smi_text.TABLE_HEADER.search(head):
        return Match.LIKELY
    return Match.WEAK if "GPU[" in head and rocm_smi_text.KEY_LINE.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    cards = _json_cards(text, found) if _JSON.search(text.head) else []
    if _CSV.search(text.head):
        cards += _csv_cards(text, found)
    # A loop around the command makes a series; one printing is just a reading.
    is_series = len({gpu for gpu, _ in cards}) < len(cards)
    samples: Counter[str] = Counter()
    for gpu, fields in cards:
        publish(gpu, fields, samples[gpu] if is_series else None, found)
        samples[gpu] += 1
    rocm_smi_text.read(text, found)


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
                found.cut_off("Rows that do not have a cell for every column are left out.")
                continue
            row = zip(keys, cells, strict=False)
            cards.append((card[1], {key: Field(cell, number) for key, cell in row}))
    return cards


FORMAT = Format(
    id="rocm-smi",
    title="ROCm SMI",
    command="rocm-smi -a --showmeminfo vram --showtopo --json",
    metrics=describe(*METRIC_NAMES, *_PAIR_METRICS.values(), "driver.version", "tool.error"),
    recognise=recognise,
    read=read,
)
