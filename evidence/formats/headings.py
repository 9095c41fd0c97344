"""Parts a text in which each host's output stands under a heading that names the host.

Ansible and pssh print headings that can mean nothing else. Those that a person's loop echoes may
name anything, so they count only as a series over whole outputs, and stay a guess even then.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from evidence.formats import catalog, hosts, limits, prefixes, transcripts
from evidence.formats.cleaning import dedented
from evidence.formats.spool import Kept, Spool
from evidence.formats.text import Block, Text
from evidence.outputs import Heading

_NAME = r"[A-Za-z0-9][\w.-]{0,199}+"
_USER = r"(?:[\w.-]{1,64}+@)?"
_RULE = r"[-=#*]{3,200}+\n"
_LABEL = (
    r"(?i:(?:(?:job )?(?:running|executing|started|starting) on(?: host| node)?:? "
    r"|(?:host ?name|host|node ?name|node|server|slurmd_nodename) {0,20}+[:=]) *+)"
)
#: Each has one group, which is named after its style and holds the host.
_STYLES = (
    rf"(?P<ansible>{_NAME}) \| [A-Z]{{6,11}}!?(?: \| rc=-?\d++ >>| => \{{.*|: .*)",
    rf"\[\d++\] [\d:]{{8}} \[(?:SUCCESS|FAILURE)\] {_USER}(?P<pssh>{_NAME})(?:[: ].*)?",
    rf"\++ ssh(?: -[46AtTqn]++| -[ilop] ?\S++)*+ {_USER}(?P<ssh>{_NAME}) .*",
    r"==> (?P<path>.{1,300}) <==",
    rf"(?:[-=#*]++ *+)?{_LABEL}(?P<label>{_NAME})(?: [-=#*]++| at .{{1,60}})?",
    r"[-=#*]{2,200}+ *+(?P<word>[a-z]{3,30}+) *+[-=#*]{2,200}+",
    r"(?:[-=*>]{2,200}+|#++|\[) *+(?P<title>\w[\w .:()/,-]{0,80}?) *+(?:[-=#*<]{2,200}+|#|\])?",
    rf"(?P<salt>{_NAME}):(?=\n    \S|\n    \s)",
    rf"(?P<bare>{_NAME})",
)
_HEADING = re.compile(
    rf"\n(?:{_RULE})?(?:{prefixes.TIME})?(?:{'|'.join(_STYLES)}) *+(?:\n[-=#*]{{3,200}}+)?(?=\n)"
)
_SURE = ("ansible", "pssh")
#: Any report may have such a line, so these must open the text.
_PLAIN = ("salt", "bare")
_FAILED = re.compile(r"\| (?:FAILED|UNREACHABLE)|\[FAILURE\]")
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_NUMBERED = re.compile(r"[A-Za-z][\w.-]*\d[\w.-]*")
_NOT_A_HOST = re.compile(
    r"(?:test|retest|round|pass|try|attempt|phase|stage|part|case|level|loop|day|boot|job|size|bs"
    r"|np|disk|sd[a-z]|md|dev|device|slot|socket|numa|cpu|core|nic|hca|rail|bond|dimm|psu|fan|cuda"
    r"|hip|fp|bf|tf|int|gen|[rvx]|iperf|sha|nvlink|rack)[_.-]?[\d.]+"
    r"|(?:en|ib)[ops]\d\w*|[dhp]2[dhp]|g?[abh][1-38]00|l40s?|mi\d{3}[ax]?|x86_64|gpu-[\da-f-]{36}"
)
_PLAIN_WORD = re.compile(
    rf"before|after|pre|post|start|begin|end|done|idle|load|old|new|first|second|{transcripts.TOOLS}"
)
_CARD = re.compile(r"gpu[_-]?(\d)", re.IGNORECASE)
_UUID = re.compile(r"GPU-[\da-f-]{36}")
_ENDING = re.compile(r"\.(?:txt|log|out|err|csv|json|xml)\b")
_NO_ANSWER = re.compile(
    r"ssh: |not found|denied|Connection (?:closed|reset|timed)|did not return|verification failed"
)
#: What such a command printed ends at the next prompt. A script's own headings do not.
_VISITS_HOSTS = re.compile(r"\b(?:for|while|xargs|ansible|pssh|parallel-ssh|salt|head|tail)\b")
_SEVERAL_NODES = re.compile(r"(?i:node_?list|nodes)\W{1,9}[\w.-]++[\[,]")
_START_CHARACTERS = 2048


class Section(NamedTuple):
    text: Text
    #: The host that Ansible or pssh names.
    node: str | None = None
    heading: Heading | None = None
    #: The heading, if it says that the command failed.
    failure: str | None = None


class _Line(NamedTuple):
    """A heading, with the rules around it."""

    style: str
    host: str
    text: str
    first: int
    last: int


#: The formats that the start of a text is recognised as.
Recognise = Callable[[str], set[str]]


def sections(outputs: Sequence[Text], spool: Spool, recognise: Recognise) -> list[Section]:
    """A transcript's outputs, parted further wherever another host's lines begin."""
    opening = [line for output in outputs for line in _opening_lines(output)]
    if not opening:
        return [Section(output) for output in outputs]
    lines = [
        [] if hosts.has_host_blocks(output) else [*_lines_in(output.blocks())] for output in outputs
    ]
    for style in sorted(dict.fromkeys(one.style for one in opening), key=lambda s: s not in _SURE):
        # A terminal's log may have Ansible's headings under one command and pssh's under another.
        styles = _SURE if style in _SURE else (style,)
        chosen = [[line for line in own if line.style in styles] for own in lines]
        if style in _SURE or len({line.host for own in chosen for line in own}) > 1:
            parted = list(_parted(outputs, chosen, spool))
            if style in _SURE or _are_hosts(parted, style, recognise):
                return parted
    named = {line.host for own in lines for line in own if line.style == "label"}
    is_lone = len(named) == 1 and not _SEVERAL_NODES.search(outputs[0].head[:_START_CHARACTERS])
    heading = Heading(named.pop(), is_one_of_several=False) if is_lone else None
    return [Section(output, heading=None if output.host else heading) for output in outputs]


def _opening_lines(text: Text) -> Iterator[_Line]:
    """Only a text with a heading near its start is searched for more."""
    block = next(text.blocks(), Block("", ()))
    start = block.text[:_START_CHARACTERS]
    for line in _lines_in([Block(start, block.numbers)]):
        if line.style not in _PLAIN or start.lstrip().startswith(line.text):
            yield line


def _lines_in(blocks: Iterable[Block]) -> Iterator[_Line]:
    for block in blocks:
        text, row, reached = "\n" + block.text, 0, 0
        for match in _HEADING.finditer(text):
            style = str(match.lastgroup)
            if host := _host_in(match[style], style):
                row += text.count("\n", reached, match.start())
                reached = match.start()
                first, last = block.numbers[row], block.numbers[row + match[0].count("\n") - 1]
                if style == "title":  # `=== node1 ===` may hold `--- disk1 ---`
                    style += text[text.rfind("\n", 0, match.start(style)) + 1]
                yield _Line(style, host, match[0][1:].strip(), first, last)


def _host_in(words: str, style: str) -> str | None:
    if style in _SURE:
        return words
    if style in ("label", "ssh"):
        return words.rstrip(".") if re.match(r"[A-Za-z]", words) or _ADDRESS.match(words) else None
    if style == "word":
        return None if _PLAIN_WORD.fullmatch(words) or hosts.NOT_A_HOST.fullmatch(words) else words
    if style == "path":
        words = re.sub(r"(?<=\d)_|_(?=\D)", " ", _ENDING.sub("", words))
    found = re.findall(r"[\w.-]+", re.sub(r"(?i)\b(node|server) (?=\d+(?![\w.]))", r"\1-", words))
    if len(found) > 4 and style != "path":
        return None
    names = [word for word in found if _is_like_a_host(word)]
    names = names or [word for word in found if _ADDRESS.fullmatch(word)]
    return names[0].rstrip(".") if len(names) == 1 else None


def _is_like_a_host(word: str) -> bool:
    word = word.lower()
    return bool(_NUMBERED.fullmatch(word)) and not (
        _NOT_A_HOST.fullmatch(word) or hosts.NOT_A_HOST.fullmatch(word)
    )


def _parted(outputs: Sequence[Text], lines: list[list[_Line]], spool: Spool) -> Iterator[Section]:
    above = None
    for output, own in zip(outputs, lines, strict=True):
        if output.host not in (None, "localhost", "ubuntu"):
            above = None
        limits.require(len(own), limits.PARTS, "hosts")
        for line, kept in zip([above, *own], _between(output, own, spool), strict=True):
            is_last = not own or line is own[-1]
            command = line.text.lstrip("+ ") if line and line.style == "ssh" else output.command
            host = None if line and line.style in _SURE else output.host
            text = Text(partial(spool.fetch, kept), output.terminated or not is_last, command, host)
            if not line:
                yield Section(text)
            elif line.style in _SURE:
                yield Section(
                    text, line.host, None, line.text if _FAILED.search(line.text) else None
                )
            else:
                yield Section(text, heading=Heading(line.host, is_one_of_several=True))
        above = own[-1] if own else above
        if own and (own[-1].style == "ssh" or _VISITS_HOSTS.search(output.command or "")):
            above = None


def _between(text: Text, headings: list[_Line], spool: Spool) -> list[list[Kept]]:
    """The lines above the first heading, and those under each."""
    kept: list[list[Kept]] = [[] for _ in range(len(headings) + 1)]
    passed = 0
    for block in text.blocks():
        under = defaultdict(list)
        for number, line in block.lines():
            while passed < len(headings) and number >= headings[passed].first:
                passed += 1
            if not passed or number > headings[passed - 1].last:
                under[passed].append((number, line))
        for at, numbered in under.items():
            lines = Block.of(numbered)
            kept[at].append(spool.keep(Block(lines.text, array("q", lines.numbers))))
    return kept


def _are_hosts(parted: list[Section], style: str, recognise: Recognise) -> bool:
    """Whether the headings stand between whole outputs, and over machines rather than parts."""
    formats: dict[str, set[str]] = defaultdict(set)
    answered, has_several_cards = set(), False
    for section in parted:
        if section.heading:
            host, head = section.heading.host, dedented(section.text).head
            formats[host] = formats[host] or (recognise(head) if head.strip() else set())
            if head.strip() and not _NO_ANSWER.search(head[:300]):
                answered.add(host)
            has_several_cards |= len(set(_UUID.findall(head))) > 1
    known = set().union(*formats.values())
    # Unknown lines after the only known output may be the rest of it.
    is_torn = sum(map(bool, formats.values())) < 2 and not all(formats[host] for host in answered)
    if is_torn or known <= catalog.BETWEEN_HOSTS:
        return False
    is_whole = has_several_cards or bool(known & catalog.OF_A_MACHINE - {"lspci"})
    if style == "word":
        return is_whole and len(answered) > 1 and all(formats[host] == known for host in answered)
    cards = [card[1] for card in map(_CARD.fullmatch, formats) if card]
    if len(cards) == len(formats) and style not in ("label", "ssh"):
        return has_several_cards or (is_whole and "0" not in cards)
    # A job that lists its hosts prints all their names, and then one output.
    return style not in ("label", "bare") or any(list(formats.values())[:-1])
