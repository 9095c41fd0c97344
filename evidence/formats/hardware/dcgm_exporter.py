"""Reads scrapes of dcgm-exporter, in Prometheus's text format."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from evidence.formats.cleaning import contains
from evidence.formats.hardware.cells import Labels, bus_id, is_whole, report, unix_time
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.dcgm_fields import BY_NAME
from evidence.formats.hardware.endings import report_unfinished
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text, flagged_lines
from evidence.outputs import Coverage, OutputKind, Severity

_START = re.compile(r"^ {0,16}(?:# (?:HELP|TYPE) DCGM_FI_|DCGM_FI_\w{1,80}\{)", re.MULTILINE)
_SAMPLE = re.compile(r"\s*+(DCGM_FI_\w++)\{(.{0,8000})\}\s++(\S++)(?:\s++(\S++))?\s*+")
_LABEL = re.compile(r'\b(\w++) ?= ?"((?:[^"\\]|\\.)*+)"')
#: The exporter prints every fraction with six decimals, and a sentinel with nineteen digits.
_WHOLE_NUMBER = re.compile(r"\d{1,20}\.\d{6}|\d{19}")
#: Labels that describe the card, and the metrics they stand for.
_FACTS = {
    "modelName": "gpu.model",
    "UUID": "gpu.uuid",
    "DCGM_FI_DEV_SERIAL": "gpu.serial",
    "DCGM_FI_DEV_VBIOS_VERSION": "gpu.vbios",
    "DCGM_FI_DRIVER_VERSION": "driver.version",
}
#: With the host, these say what a reading is of. Other labels only say who uses the card.
_SUBJECT_TAGS = ("gpu", "UUID", "uuid", "err_code")
#: Each MIG instance has its own value of these. For other fields it repeats its card's.
_INSTANCE_FIELDS = ("DCGM_FI_PROF_", "DCGM_FI_DEV_FB_")


class _Sample(NamedTuple):
    line: int
    #: Which scrape of the file it is in, from 0.
    scrape: int
    name: str
    tags: dict[str, str]
    printed: str
    timestamp: str


def recognise(head: str) -> Match:
    return Match.CERTAIN if contains(head, "DCGM_FI_") and _START.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    hosts, is_series = set(), False
    for sample in _samples(text, found):
        hosts.add(_host(sample.tags))
        is_series = sample.scrape > 0
    stated = set()
    for sample in _samples(text, found):
        tags = sample.tags
        # A lone host name is often a container's, which would contradict the run's node.
        node = _host(tags) if len(hosts - {None}) > 1 else None
        card: Labels = {
            "node": node,
            "gpu": tags.get("gpu") or None,
            "uuid": tags.get("UUID") or tags.get("uuid") or None,
            "bus_id": bus_id(tags.get("pci_bus_id", "")),
        }
        for tag, metric in _FACTS.items():
            owner = {"node": node} if metric == "driver.version" else card
            if tag in tags and (fact := (tag, tags[tag], *owner.values())) not in stated:
                stated.add(fact)
                report(found, metric, tags[tag], sample.line, owner)
        instance = tags.get("GPU_I_ID") or None
        labels = {**card, "gpu_instance": instance, "sample": sample.scrape if is_series else None}
        for meaning in BY_NAME.get(sample.name, ()):
            # A MIG instance reports only its own share of the memory.
            if not (instance and meaning.metric == "gpu.memory_total"):
                time = unix_time(sample.timestamp)
                meaning.report(found, sample.printed, sample.line, labels, time)
    # The node is only a label among several hosts, but the output names it either way.
    named = tuple(sorted(filter(None, hosts)))
    return replace(coverage(found, has_closing=False), hosts=named)


def _samples(text: Text, found: Collector) -> Iterator[_Sample]:
    scrape = 0
    seen: set[tuple[str, ...]] = set()
    readings: dict[tuple[str | None, ...], tuple[str, ...]] = {}
    for number, line, unfinished in flagged_lines(text):
        match = _SAMPLE.fullmatch(line)
        if unfinished and not (match and _is_whole(*match.group(1, 3, 4))):
            report_unfinished(found, number)
        elif match:
            name, tags = match[1], _tags(match[2])
            instance = tags.get("GPU_I_ID") if name.startswith(_INSTANCE_FIELDS) else None
            subject = (name, _host(tags), instance, *map(tags.get, _SUBJECT_TAGS))
            series, reading = match.group(1, 2), match.group(3, 4)
            # A series appears once in a scrape, and a card has one value of each field.
            if series in seen or (name in BY_NAME and readings.get(subject, reading) != reading):
                scrape, seen, readings = scrape + 1, set(), {}
            seen.add(series)
            # A shared card is listed again for each pod, job or MIG instance.
            if subject not in readings:
                readings[subject] = reading
                yield _Sample(number, scrape, name, tags, match[3], match[4] or "")
        elif line.lstrip().startswith("DCGM_FI_"):
            _report_unread(line, number, found)


def _report_unread(line: str, number: int, found: Collector) -> None:
    name = re.split(r"\W", line.lstrip(), maxsplit=1)[0]
    metrics = [meaning.metric for meaning in BY_NAME.get(name, ())] or None
    text = "it is not a name, labels and a value, and is left out"
    found.problem(Severity.LEFT_OUT, text, line=number, metrics=metrics)


def _is_whole(name: str, printed: str, timestamp: str | None) -> bool:
    if timestamp:
        return len(timestamp) == len("1700000000000")
    meanings = BY_NAME.get(name, ())
    return all(is_whole(m.metric, printed) or _WHOLE_NUMBER.fullmatch(printed) for m in meanings)


@lru_cache(maxsize=256)
def _tags(printed: str) -> dict[str, str]:
    return dict(_LABEL.findall(printed))


def _host(tags: dict[str, str]) -> str | None:
    return tags.get("Hostname") or tags.get("hostname") or None


FORMAT = Format(
    id="dcgm-exporter",
    title="DCGM exporter scrape",
    command="curl -s localhost:9400/metrics",
    metrics=metric_names(*(m.metric for ms in BY_NAME.values() for m in ms), *_FACTS.values()),
    kind=OutputKind.MONITOR,
    recognise=recognise,
    read=read,
)
