"""bandwidthTest, from the CUDA samples."""

import re

from evidence.cards import Card
from evidence.formats.benchmarks.scanning import (
    add_cell,
    fits,
    is_broken_row,
    is_row,
    left_out,
    or_crash,
    scan,
)
from evidence.formats.cleaning import contains
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, NamedCard, OutputKind

_BANNER = "[CUDA Bandwidth Test]"
_DEVICE = re.compile(r"Device ([0-9]{1,4}): (.+)")
_TITLE = re.compile(r"((?:Host|Device) to (?:Host|Device)) Bandwidth, ([0-9]+) Device\(s\)")
_MEMORY = re.compile(r"(PINNED|PAGEABLE) Memory Transfers")
_UNIT = re.compile(r"Transfer Size \(Bytes\)\s+Bandwidth\(([GM]B/s)\)")
_SENTENCE = re.compile(
    r"bandwidthTest-(H2D|D2H|D2D)(?:-(Pinned|Paged))?, Bandwidth = (\S+) ([GM]B/s), .*"
    r"Size = ([0-9]+) bytes, NumDevsUsed = ([0-9]+)$"
)
_RESULT = re.compile(r"Result = (PASS|FAIL)")
_TESTS = {"H2D": "host_to_device", "D2H": "device_to_host", "D2D": "device_to_device"}
_MEMORIES = {"Pinned": "pinned", "Paged": "pageable"}
_FAILURES = r"CUDA error at \S*bandwidthTest\S* code="
_ERRORS = re.compile(r"CUDA error at|cudaGetDevice\w+ returned|!!!!!(?:No devices|Invalid GPU)")
_UNFINISHED = "A test stops before its Result line."


def recognise(head: str) -> Match:
    if contains(head, _BANNER):
        return Match.CERTAIN
    has_table = contains(head, "Device(s)") and _TITLE.search(head)
    has_sentence = contains(head, "bandwidthTest-") and "NumDevsUsed" in head
    return Match.LIKELY if has_table or has_sentence else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    listed: list[str] = []
    cards: dict[str, None] = {}
    table: dict[str, str | None] = {}
    unit, is_open = None, False

    def card(devices: str) -> str | None:
        """The rate of several devices is their sum, and no card's."""
        return listed[0] if devices == "1" and len(listed) == 1 else None

    for number, raw in scan(text, found, _ERRORS):
        line, tokens = raw.strip(" .\t"), raw.split()
        if _BANNER in line:
            if is_open:
                found.cut_off(_UNFINISHED)
            listed, unit, is_open = [], None, True
        elif device := _DEVICE.match(line):
            listed.append(device[1])
            cards[device[1]] = None
            if text.terminated or number != text.tail(1)[0][0]:
                found.add("gpu.model", device[2], line=number, labels={"gpu": device[1]})
        elif title := _TITLE.match(line):
            table, unit, is_open = {"test": snake_case(title[1]), "gpu": card(title[2])}, None, True
        elif memory := _MEMORY.match(line):
            table["memory"] = memory[1].lower()
        elif header := _UNIT.match(line):
            unit = header[1]
        elif row := _SENTENCE.match(line):
            is_open = True
            labels = {"test": _TESTS[row[1]], "gpu": card(row[6]), "size": row[5]}
            labels["memory"] = _MEMORIES.get(row[2])
            add_cell(found, "copy.bandwidth", row[3], row[4], line=number, labels=labels)
        elif result := _RESULT.match(line):
            labels = {"gpu": card("1")}
            found.add("copy.status", result[1].lower(), line=number, labels=labels)
            unit, is_open = None, False
        elif unit and is_row(tokens) and fits(tokens, 2, found, number):
            labels = {**table, "size": tokens[0]}
            add_cell(found, "copy.bandwidth", tokens[1], unit, line=number, labels=labels)
        elif (unit and is_broken_row(tokens)) or "bandwidthTest-" in line:
            left_out(found, number, "the row is mixed with another message")
    if is_open:
        found.cut_off(_UNFINISHED)
    return Coverage(
        hosts=(),
        cards=tuple(NamedCard(None, Card(index=index)) for index in cards),
        span=None,
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


FORMAT = Format(
    id="cuda-bandwidth-test",
    title="CUDA bandwidthTest",
    command="bandwidthTest --device=0",
    kind=OutputKind.BENCHMARK,
    metrics=("copy.bandwidth", "copy.status", "gpu.model", TOOL_ERROR),
    notes={"copy.bandwidth": "With several devices it is their sum, and has no `gpu`"},
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
