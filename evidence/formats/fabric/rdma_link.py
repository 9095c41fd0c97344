"""Reads `rdma link`, as text or JSON."""

import re
from collections.abc import Iterator

from evidence.formats.benchmarks.scanning import left_out
from evidence.formats.cleaning import contains
from evidence.formats.fabric.failures import (
    require_unfiltered,
)
from evidence.formats.fabric.ports import ETHERNET, INFINIBAND, spelt
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

# Older releases start a line with the device's number instead of `link`.
_START = r"(?:link|[0-9]{1,4}/[0-9]{1,3}:) (\S{1,64})/([0-9]{1,3}):? "
_ROW = re.compile(rf"{_START}((?:\w+ \S+ ){{0,6}}?state \S+ physical_state \S+.*)")
_BROKEN_ROW = re.compile(_START)
_JSON = re.compile(r'"physical_state": ?"[A-Z_]{3,20}"')
_KEYS = {"state": "ib.state", "physical_state": "ib.physical_state"}


def recognise(head: str) -> Match:
    if not contains(head, "physical_state"):
        return Match.NO
    return (
        Match.CERTAIN
        if _ROW.search(head) or ('"ifname"' in head and _JSON.search(head))
        else Match.NO
    )


def read(text: Text, found: Collector) -> Coverage:
    is_json = bool(_JSON.search(text.head))
    for fields in _json_links(text, found) if is_json else _text_links(text, found):
        named = {name: one.printed for name, one in fields.items()}
        labels = {
            "device": named.get("ifname"),
            "port": named.get("port"),
            "interface": named.get("netdev"),
            # The kernel gives a LID for every InfiniBand port, up or down, and for no other.
            "link_layer": INFINIBAND if "lid" in fields else ETHERNET,
        }
        for key, metric in _KEYS.items():
            if key in fields:
                report(found, metric, spelt(metric, named[key]), fields[key].line, labels)
    require_unfiltered(text, found)
    return coverage(found, has_closing=is_json, cards=())


def _text_links(text: Text, found: Collector) -> Iterator[Fields]:
    for number, raw in whole_lines(text, found, lambda line: line.endswith((" ", "LINK_UP"))):
        if row := _ROW.match(raw.strip()):
            words = ["ifname", row[1], "port", row[2], *row[3].split()]
            pairs = zip(words[::2], words[1::2], strict=False)
            yield {key: Field(value, number) for key, value in pairs}
        elif _BROKEN_ROW.match(raw.lstrip()):
            left_out(found, number, "the port's line is not whole")


def _json_links(text: Text, found: Collector) -> Iterator[Fields]:
    for document in documents(text, found):
        for link in document:
            if link.complete and "ifname" in link:
                yield {key: Field(str(one.value), one.line) for key, one in link.items()}


FORMAT = Format(
    id="rdma-link",
    title="RDMA ports and their interfaces",
    command="rdma link",
    metrics=metric_names(*_KEYS.values()),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
