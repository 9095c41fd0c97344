"""Takes a text file apart into outputs: one command's, on one host."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from evidence.formats import bug_report, catalog, headings, hosts, limits, prefixes, transcripts
from evidence.formats.cleaning import dedented, scrubbed
from evidence.formats.reader import Format
from evidence.formats.source import Source
from evidence.formats.spool import Spool
from evidence.formats.text import Text
from evidence.outputs import Heading

_COMMAND_FAILED = "The command failed, so its output may stop early."


@dataclass
class Part:
    """One output. Its texts have the same lines, each with less in front of them."""

    #: With every prefix, as people see it in the file.
    written: Text
    #: Without the host's name, if the lines have one.
    unhosted: Text | None = None
    #: More than one if clush or dshbak folded the same output of several hosts.
    nodes: list[str] = field(default_factory=list)
    rank: str | None = None
    #: Why the output is known to stop early.
    cut: str | None = None
    #: The machine that its command's prompt names.
    host: str | None = None
    heading: Heading | None = None

    @property
    def hosts(self) -> list[str]:
        """Those whose lines these seem to be, if the file may hold other hosts' too."""
        is_headed = self.heading and self.heading.is_one_of_several
        host = self.heading.host if self.heading and is_headed else self.host
        return self.nodes or ([host] if host else [])

    @property
    def ranked(self) -> Text:
        return self.unhosted or self.written

    @cached_property
    def timed(self) -> Text:
        """Without hosts and ranks."""
        return dedented(prefixes.without_ranks(self.ranked))

    @cached_property
    def bare(self) -> Text:
        """Without times either."""
        return dedented(prefixes.without_times(self.timed))

    @property
    def place(self) -> str:
        """How messages name it; nothing for a file's only output."""
        command = self.written.command
        names = [
            f"`{command if len(command) <= 60 else command[:59] + '…'}`" if command else "",
            ", ".join(self.nodes[:3]) + (" and others" if len(self.nodes) > 3 else ""),
            self.heading.host if self.heading and self.heading.is_one_of_several else "",
            f"rank {self.rank}" if self.rank else "",
        ]
        return ", ".join(filter(None, names))

    def text_for(self, format: Format) -> Text:
        if not prefixes.has_times(self.timed.head):
            return self.timed if format.keeps_timestamps else self.bare
        if format.keeps_timestamps:
            is_foreign = not format.recognise(self.timed.head) and format.recognise(self.bare.head)
            return self.bare if is_foreign else self.timed
        # Under a header that has none, a row's leading time is its first column.
        untimed, timed = prefixes.split_by_time(self.timed)
        is_column = format.recognise(untimed) and not format.recognise(timed)
        return self.timed if is_column else self.bare

    def is_blank(self) -> bool:
        return all(block.text.isspace() for block in self.ranked.blocks())


@dataclass
class Remarks:
    """What a file shows beside its outputs."""

    warnings: list[str] = field(default_factory=list)
    #: Those that a remote shell addressed, whether or not they answered.
    hosts: list[str] = field(default_factory=list)
    #: Those that a series of headings seems to name.
    headed: list[str] = field(default_factory=list)
    #: Why whole outputs may be missing.
    damage: str | None = None


def parts_of(source: Source, spool: Spool, remarks: Remarks) -> Iterator[Part]:
    """Every output in the file that is not blank."""
    blocks = scrubbed(source.blocks())
    first = list(islice(blocks, 1))
    if first and bug_report.is_start(first[0]):
        reports, is_whole = bug_report.outputs(chain(first, blocks), spool)
        parts = [Part(dedented(report), host=report.host) for report in reports]
        if not is_whole:
            remarks.damage = bug_report.CUT
        yield from (part for part in parts if not part.is_blank())
        return
    outputs = transcripts.outputs(chain(first, blocks), spool)
    outputs[-1].terminated = source.terminated
    count = 0
    sections = headings.sections(outputs, spool, _formats_of)
    for section in sections:
        for part in _parts_in(section, spool, remarks):
            limits.require(count := count + (len(part.nodes) or 1), limits.PARTS, "outputs")
            part.host = section.text.host
            if section is sections[-1] and source.cut:
                part.cut = source.cut
            if not part.is_blank():
                yield part


def by_rank(part: Part, spool: Spool) -> list[Part]:
    """The part's tasks, if several wrote to it."""
    lines = prefixes.first_lines(part.ranked) if prefixes.has_ranks(part.ranked) else []
    if not any(map(prefixes.rank_of, lines)):
        return [part]
    texts = hosts.by_rank(part.ranked, spool)
    if len(texts.keys() - {None}) < 2:
        return [part]
    tasks = (
        Part(text, None, part.nodes, rank, part.cut, heading=part.heading)
        for rank, text in texts.items()
    )
    return [task for task in tasks if not task.is_blank()]


def _parts_in(section: headings.Section, spool: Spool, remarks: Remarks) -> Iterator[Part]:
    if section.failure:
        remarks.warnings.append(f"The remote shell reported: {section.failure[:200]}")
    if section.node:
        remarks.hosts.append(section.node)
    if section.heading and section.heading.is_one_of_several:
        remarks.headed.append(section.heading.host)
    for part in _by_host(dedented(section.text), spool, remarks):
        if not part.nodes:
            part.nodes, part.heading = [section.node] if section.node else [], section.heading
        if section.failure:
            part.cut = _COMMAND_FAILED
        yield part


def _by_host(text: Text, spool: Spool, remarks: Remarks) -> Iterator[Part]:
    if prefixed := hosts.has_host_prefixes(text, _is_known):
        groups = hosts.by_host_prefix(text, spool)
    elif hosts.has_host_blocks(text):
        groups = hosts.by_host_block(text, spool)
    else:
        yield Part(text)
        return
    complaints = list(hosts.complaints(groups[None])) if None in groups else []
    remarks.warnings += (f"The remote shell reported: {line}" for _, line in complaints)
    failed = {host for host, _ in complaints}
    remarks.hosts += (host for host, _ in complaints if host)
    for names, lines in groups.items():
        if names is None:
            yield Part(hosts.without_complaints(lines))
            continue
        nodes = hosts.expand(names)
        remarks.hosts += nodes
        cut = _COMMAND_FAILED if failed & {*nodes} else None
        if not prefixed:
            yield Part(lines, None, nodes, cut=cut)
            continue
        # Each host may have run a script that echoes its commands.
        outputs = transcripts.outputs(hosts.without_host(lines).blocks(), spool)
        outputs[0].command, outputs[-1].terminated = lines.command, lines.terminated
        for output in outputs:
            yield Part(lines if len(outputs) == 1 else output, output, nodes, cut=cut)


def _is_known(head: str) -> bool:
    return any(format.recognise(head) for format in catalog.FORMATS.values())


def _formats_of(head: str) -> set[str]:
    forms = {head, prefixes.strip_times(head)}
    return {id for id, format in catalog.FORMATS.items() if any(map(format.recognise, forms))}
