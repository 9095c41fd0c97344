"""Reads `lscpu`, as text or as JSON."""

import re
from collections.abc import Iterator

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind

_KEYS = {
    "Architecture": "cpu.architecture",
    "CPU(s)": "cpu.count",
    "Off-line CPU(s) list": "cpu.offline",
    "Model name": "cpu.model",
    "Thread(s) per core": "cpu.threads_per_core",
    "Core(s) per socket": "cpu.cores_per_socket",
    "Socket(s)": "cpu.sockets",
    "CPU socket(s)": "cpu.sockets",
    "Hypervisor vendor": "cpu.hypervisor",
    "NUMA node(s)": "numa.nodes",
}
_NUMA_KEY = re.compile(r"NUMA node([0-9]{1,4}) CPU\(s\)")
_JSON = re.compile(r'\{\s{0,20}"lscpu": ?\[')
#: Keys are indented by at most six spaces; the rest of a wrapped value is indented far more.
_WRAPPED = " " * 12
_NARROWEST_TERMINAL = 80


def recognise(head: str) -> Match:
    if contains(head, '"lscpu"') and _JSON.search(head):
        return Match.CERTAIN
    if not contains(head, "(s)"):
        return Match.NO
    lines = [line for line in head.split("\n", 200)[:200] if line.strip()]
    keys = [line.partition(":")[0].strip() for line in lines if ":" in line]
    known = {key for key in keys if key in _KEYS or _NUMA_KEY.fullmatch(key)}
    if len(known) < 2 or not any("(s)" in key for key in known):
        return Match.NO
    # Benchmarks copy this output into their logs, after lines of their own.
    return Match.LIKELY if known & set(keys[:2]) and 2 * len(keys) > len(lines) else Match.WEAK


def read(text: Text, found: Collector) -> Coverage:
    entries = _text_entries(text, found)
    if _JSON.search(text.head):
        entries = (
            x for document in documents(text, found) for x in _json_entries(document["lscpu"])
        )
    for key, value, line in entries:
        if key in _KEYS:
            report(found, _KEYS[key], value, line)
        elif node := _NUMA_KEY.fullmatch(key):
            report(found, "numa.cpus", value, line, {"numa": node[1]})
    return coverage(found, has_closing=bool(_JSON.search(text.head)), cards=())


def _text_entries(text: Text, found: Collector) -> Iterator[tuple[str, str, int]]:
    key, first_line, last_line = "", 0, 0
    pieces: list[str] = []
    may_go_on = False
    for last_line, line, unfinished in flagged_lines(text):
        if not line.strip():
            continue
        if line.startswith(_WRAPPED) and ":" not in line:
            pieces.append(line.lstrip())
        else:
            yield key, "".join(pieces), first_line
            name, _, value = line.partition(":")
            key, first_line, pieces = name.strip(), last_line, [value]
        # Only a terminal indents keys, and only there does a full line wrap.
        may_go_on = unfinished or (line.startswith(" ") and len(line) >= _NARROWEST_TERMINAL)
    if not may_go_on:
        yield key, "".join(pieces), first_line
    elif key in _KEYS or _NUMA_KEY.fullmatch(key):
        report_unfinished(found, last_line)


def _json_entries(entries: Node) -> Iterator[tuple[str, str, int]]:
    for entry in entries:
        if "data" in entry:
            key = (entry["field"].text or "").removesuffix(":")
            yield key, entry["data"].text or "", entry["data"].line
        yield from _json_entries(entry["children"])


FORMAT = Format(
    id="lscpu",
    title="CPUs and NUMA nodes",
    command="LC_ALL=C lscpu",
    metrics=metric_names(*_KEYS.values(), "numa.cpus"),
    kind=OutputKind.REPORT,
    recognise=recognise,
    read=read,
)
