"""What a file says of its machines, parts and times. Each file is parsed once, here."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from evidence.admission.fingerprints import faults, fingerprint
from evidence.admission.nodes import POSSIBLE_HOST_LABELS
from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import read_file
from evidence.formats.catalog import OF_A_MACHINE
from evidence.formats.limits import Allowance, Drawn
from evidence.inspection import stages
from evidence.inspection.delivery import NO_KNOWN_TOOL
from evidence.inspection.sorting.readings import Readings
from evidence.inspection.sorting.unpacking import Unpacked
from evidence.inspection.sorting.words import is_no_server, is_stock, shape, short
from evidence.outputs import OutputKind, Reading, ToolOutput

_SERIALS = ("gpu.uuid", "gpu.serial", "system.serial")
_NO_SERIAL = re.compile(r".{0,5}|\D*|(?:0x)?(.)\1*|0?123456789\d?|.*(?:xxx|\*|<).*")
#: A clock that was never set starts in 1970.
_FIRST_TRUE_YEAR = 2000
#: In one server, with room for a few that were exchanged.
_MOST_CARDS = 12


class Test(NamedTuple):
    stage: str
    #: The hosts that it ran across, if there are several.
    job: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, slots=True)
class Content:
    formats: tuple[str, ...] = ()
    tests: tuple[Test, ...] = ()
    #: A line of each job's results, with the job's hosts.
    job_lines: tuple[tuple[tuple[str, ...], int], ...] = ()
    #: The machines that its outputs are of, as printed. Not those of a job.
    hosts: tuple[str, ...] = ()
    #: Its hosts come from prefixes, a column or hops, so are what the supplier calls the machines.
    is_addressed: bool = False
    #: Only benchmarks name its hosts, and those often run in containers.
    may_be_a_container: bool = False
    #: The names at the ends of the fabric's cables.
    cabled: tuple[str, ...] = ()
    #: Its cards' UUIDs and its serials, by host. The key is None where it names none.
    serials: Mapping[str | None, frozenset[str]] = field(default_factory=dict)
    card_count: int = 0
    is_benchmark: bool = False
    #: Equal for a copy, however it was saved.
    marks: frozenset[str] = frozenset()
    #: The ends of each output's times. One without a year stands in NO_YEAR.
    times: tuple[datetime, ...] = ()
    #: How long its longest test says that it ran.
    seconds: float = 0
    #: Why it is not read.
    trouble: str = ""
    is_damaged: bool = False
    #: Nothing shows that its end was lost.
    is_whole: bool = False
    #: False for a description of a run, and for what has no bytes.
    is_evidence: bool = True
    #: What it is if its headings are believed. The path decides whether they are.
    by_headings: "Content | None" = None
    #: It lists more cards than one machine can have.
    has_several_machines: bool = False

    @property
    def all_serials(self) -> frozenset[str]:
        return frozenset().union(*self.serials.values())

    @property
    def is_of_a_machine(self) -> bool:
        return self.card_count > 1 or not OF_A_MACHINE.isdisjoint(self.formats)

    @property
    def is_of_one_node(self) -> bool:
        """As far as it shows."""
        is_own = any(not test.job and test.stage != stages.FABRIC for test in self.tests)
        return is_own and not (self.is_addressed and len(self.hosts) > 1)


class Parsed(NamedTuple):
    content: Content
    drawn: Drawn


def read_content(file: Unpacked, allowance: Allowance, readings: Readings) -> Parsed:
    """Draws on a copy of the delivery's allowance. The caller charges the real one."""
    assert file.stored
    own = copy(allowance)
    reading: Reading | UnreadableOutput
    try:
        reading = read_file(file.stored, within=own)
    except UnreadableOutput as error:
        reading = error.with_traceback(None)
    readings.keep(file.digest, reading)
    return Parsed(_content_or_trouble(reading), own.drawn_since(allowance))


def _content_or_trouble(reading: Reading | UnreadableOutput) -> Content:
    if isinstance(reading, UnknownFormat):
        return Content(trouble=NO_KNOWN_TOOL)
    if isinstance(reading, UnreadableOutput):
        formats = tuple(sorted(reading.formats or ()))
        return Content(formats, _tests_of(formats), trouble=str(reading), is_damaged=True)
    content = _content_of(reading)
    if any(output.heading for output in reading.outputs):
        return replace(content, by_headings=_content_of(_believing_headings(reading)))
    return content


def _believing_headings(reading: Reading) -> Reading:
    """As if prompts had named those hosts. What a tool calls its own machine still comes first."""

    def believing(output: ToolOutput) -> ToolOutput:
        hosts = output.coverage.hosts
        if not output.heading or len(hosts) > 1 or not all(map(is_stock, hosts)):
            return output
        coverage = replace(output.coverage, hosts=(output.heading.host,))
        return replace(output, coverage=coverage, typed_on=None)

    outputs = tuple(map(believing, reading.outputs))
    answered = {output.heading.host for output in outputs if output.heading}
    silent = (host for host in reading.headed if host not in answered)
    named = (o.coverage.hosts for o in outputs if o.heading and o.heading.is_one_of_several)
    hosts = (*reading.addressed, *(own[0] for own in named if len(own) == 1), *silent)
    return replace(reading, outputs=outputs, addressed=hosts)


def _tests_of(formats: tuple[str, ...]) -> tuple[Test, ...]:
    return tuple(dict.fromkeys(Test(stages.STAGE_OF_FORMAT[id]) for id in formats))


def _content_of(reading: Reading) -> Content:
    tests = dict.fromkeys(_tests_of(tuple(sorted(reading.damaged_formats or ()))))
    hosts, is_addressed, is_sure = dict.fromkeys(reading.addressed), bool(reading.addressed), False
    cabled: dict[str, None] = {}
    serials: dict[str | None, set[str]] = defaultdict(set)
    visited, job_lines = set(), []
    for output in reading.outputs:
        named = _hosts_of(output)
        if stages.STAGE_OF_FORMAT[output.format] == stages.FABRIC:
            tests[Test(stages.FABRIC)] = None
            cabled |= dict.fromkeys(_labels(output, ("src", "dst")))
            continue
        is_job = _is_job(output)
        tests |= (
            (Test(stage, named if is_job else ()), None)
            for stage in sorted(stages.stages_of(output))
        )
        if is_job:
            job_lines += [(named, int(batch.lines[0])) for batch in output.batches if len(batch)]
            continue
        hosts |= dict.fromkeys(named)
        is_sure |= bool(named) and output.kind is not OutputKind.BENCHMARK
        is_addressed |= _is_of_several(output, named)
        if named == (output.typed_on,) and not (is_stock(named[0]) or is_no_server(named[0])):
            visited.add(short(named[0]).lower())
        for host, serial in _serials_in(output):
            serials[named[0] if len(named) == 1 else host].add(serial)
    is_addressed |= len(visited) > 1
    spans = [output.coverage.span for output in reading.outputs if output.coverage.span]
    return Content(
        formats=tuple(dict.fromkeys(output.format for output in reading.outputs)),
        tests=tuple(tests),
        job_lines=tuple(dict.fromkeys(job_lines)),
        is_whole=not (reading.damaged or reading.outputs[-1].cut_off),
        hosts=tuple(hosts),
        is_addressed=is_addressed,
        may_be_a_container=not (is_sure or is_addressed),
        cabled=tuple(cabled),
        serials={host: frozenset(own) for host, own in serials.items()},
        card_count=max(len(output.coverage.cards) for output in reading.outputs),
        is_benchmark=all(output.kind is OutputKind.BENCHMARK for output in reading.outputs),
        marks=frozenset(map(_mark, reading.outputs)),
        times=tuple({time for output in reading.outputs for time in _times_in(output)}),
        seconds=max((span.seconds or 0 for span in spans), default=0),
        has_several_machines=not is_addressed and _repeats_cards(reading),
    )


def _repeats_cards(reading: Reading) -> bool:
    """Whether several places hold one card here and another there. One card may be a spare."""
    by_number: dict[object, set[str]] = defaultdict(set)
    by_address: dict[object, set[str]] = defaultdict(set)
    for output in (output for output in reading.outputs if not _is_job(output)):
        for host, card in output.coverage.cards:
            for holders, place in ((by_number, card.index), (by_address, card.bus_id)):
                if card.uuid and place is not None:
                    holders[host, place].add(card.uuid)
    # A test that is shown some of the cards numbers them from 0.
    is_too_many = len(set().union(*by_number.values())) > _MOST_CARDS
    return any(
        sum(len(uuids) > 1 for uuids in holders.values()) > 2
        for holders in ((by_address, by_number) if is_too_many else (by_address,))
    )


def _mark(output: ToolOutput) -> str:
    is_a_test = output.kind is OutputKind.BENCHMARK
    return fingerprint(output) + faults(output) if is_a_test else output.text_digest


def _hosts_of(output: ToolOutput) -> tuple[str, ...]:
    if output.node:
        return (output.node,)
    if output.kind is OutputKind.TABLE and not output.coverage.hosts:
        # A `server` may also be a program, but those are seldom numbered.
        named = _labels(output, POSSIBLE_HOST_LABELS)
        return tuple(named) if all(re.search(r"\d", name) for name in named) else ()
    hosts, typed_on = output.coverage.hosts, output.typed_on
    if output.heading and typed_on and not hosts:
        return (typed_on,)
    if output.kind is not OutputKind.LOG or not (typed_on and hosts) or typed_on in hosts:
        return hosts
    # The lines of an earlier boot may have the name that the machine had then.
    is_anothers = is_stock(typed_on) or is_no_server(typed_on) or shape(typed_on) == shape(hosts[0])
    return hosts if is_anothers else (typed_on,)


def _is_of_several(output: ToolOutput, hosts: tuple[str, ...]) -> bool:
    """A log that shows two names is of one renamed machine, unless they are of one series."""
    if output.kind is not OutputKind.LOG:
        return len(hosts) > 1
    names = {short(host).lower() for host in hosts if not is_stock(host)}
    return len(set(map(shape, names))) < len(names)


def _is_job(output: ToolOutput) -> bool:
    if output.node or output.kind is not OutputKind.BENCHMARK or len(output.coverage.hosts) < 2:
        return False
    return not any("node" in batch.labels for batch in output.batches)


def _labels(output: ToolOutput, names: tuple[str, ...]) -> list[str]:
    labelled = (batch for batch in output.batches if batch.labels.keys() & names)
    rows = (row for batch in labelled for row in batch.distinct_labels(names))
    return list(dict.fromkeys(text for row in rows for text in row if text))


def _serials_in(output: ToolOutput) -> Iterator[tuple[str | None, str]]:
    found = [(host, card.uuid) for host, card in output.coverage.cards]
    for batch in (batch for batch in output.batches if batch.metric in _SERIALS):
        found += dict.fromkeys(zip(batch.label("node"), batch.values.tolist(), strict=True))
    for host, serial in found:
        if isinstance(serial, str) and not _NO_SERIAL.fullmatch(serial.lower()):
            yield host, serial.lower()


def _times_in(output: ToolOutput) -> Iterator[datetime]:
    span = output.coverage.span
    times = [span.first, span.last] if span else []
    # A clock that jumped leaves readings outside the first and the last line's times.
    for batch in {id(batch.times): batch for batch in output.batches}.values():
        if batch.times is not None and len(batch):
            ends = (pick.reduce(batch.times).item() for pick in (np.fmin, np.fmax))
            zone = UTC if batch.zoned else None
            times += (end.replace(tzinfo=zone) for end in ends if isinstance(end, datetime))
    is_log = output.kind is OutputKind.LOG
    return (t for t in times if t and not (is_log and 1970 <= t.year < _FIRST_TRUE_YEAR))
