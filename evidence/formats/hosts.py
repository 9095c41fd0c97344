"""Regroups what pdsh, clush and dshbak collected from many hosts, or srun from many tasks."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from evidence.errors import UnreadableOutput
from evidence.formats import limits, prefixes
from evidence.formats.cleaning import strip_start
from evidence.formats.spool import Kept, Spool
from evidence.formats.text import Block, Text
from evidence.hosts import expand_hosts

_NAME = r"[A-Za-z0-9](?:[\w.-]|\[[\d,-]{1,999}+\]){0,252}+"
_NAMES = rf"{_NAME}(?:,{_NAME})*+"
# nccl-tests puts the host's name in front of its own failures.
_HOST = rf"({prefixes.TIME})?({_NAMES}):(?! Test \w+ failure)(?: |(?=\n))"
_PREFIX = re.compile(_HOST)
_PREFIXED_LINE = re.compile(rf"\n(?=[\w\[]){_HOST}")
# Words that programs and drivers start their own lines with.
NOT_A_HOST = re.compile(
    r"\d+|[\d.]{1,6}|[A-Z][A-Za-z]+|(?:GPU|CPU|NIC)\d+|\d{4}-\d\d-\d\d.*|.*\.(?:log|txt|out|py)"
    r"|(?:nvidia[\w-]*|nvswitch|nvme\w*|mlx\d_\w+|amdgpu|pcieport|kernel|systemd|audit|mce|eth|ib"
    r"|epoch|step|iter|iteration|rank|batch|run|trial|card|port|link|loss|read|write|fio|srun"
    r"|slurmstepd|error|warning|info|debug|dmesg|bash|sudo|ibpanic|ibwarn)[_-]?\d*"
)
_COMPLAINT = re.compile(r"(?:pdsh@[\w.-]+|clush): (?:([\w.-]+): )?|Warning: Permanently added ")
# clush -b rules its headings with 15 dashes, dshbak with 16.
_RULE = re.compile(r"-{15,16} *")
_HEADING = re.compile(rf"({_NAMES})(?: \(\d+\))? *")
_BLOCK = re.compile(rf"^{_RULE.pattern}\n{_HEADING.pattern}\n{_RULE.pattern}$", re.MULTILINE)

#: A line's group (None: it belongs to none), number and text.
_Sorted = tuple[str | None, int, str]


def has_host_blocks(text: Text) -> bool:
    return "-" * 15 in text.head[:8192] and bool(_BLOCK.search(text.head[:8192]))


def has_host_prefixes(text: Text, is_known: Callable[[str], bool]) -> bool:
    """Whether most lines start with a host's name.

    A name without a digit could be any word, so it counts only if the lines after it make up
    an output that `is_known`.
    """
    if not _PREFIXED_LINE.search(prefixes.start_of(text)):
        return False
    lines = [line for line in prefixes.first_lines(text) if not _COMPLAINT.match(line)]
    by_host = defaultdict(list)
    for line in lines:
        if (prefix := _PREFIX.match(f"{line}\n")) and not NOT_A_HOST.fullmatch(prefix[2]):
            by_host[prefix[2]].append(line[prefix.end() :])
    count = sum(map(len, by_host.values()))
    if not count or count < (0.6 if len(by_host) > 1 else 0.8) * len(lines):
        return False
    if all(re.search(r"\d", host) for host in by_host):
        return True
    longest: list[str] = max(by_host.values(), key=len)
    return is_known("\n".join(longest))


def by_host_prefix(text: Text, spool: Spool) -> dict[str | None, Text]:
    """Each host's lines, still with their prefixes."""

    def host_of(line: str) -> str | None:
        prefix = _PREFIX.match(f"{line}\n")
        return prefix[2] if prefix and prefix[2] != "clush" else None

    return _regrouped(text, _sorted_by(host_of, text), spool)


def by_host_block(text: Text, spool: Spool) -> dict[str | None, Text]:
    return _regrouped(text, _sorted_by_heading(text), spool)


def by_rank(text: Text, spool: Spool) -> dict[str | None, Text]:
    return _regrouped(text, _sorted_by(prefixes.rank_of, text), spool)


def without_host(text: Text) -> Text:
    """One host's lines without its name. A time in front of it stays."""
    first = _PREFIX.match(f"{text.head[:8192]}\n")
    if first is None:
        return text
    return text.edited(partial(prefixes.strip_around_times, f"{re.escape(first[2])}: ?"))


def complaints(text: Text) -> Iterator[tuple[str | None, str]]:
    """What pdsh or clush said itself, with the host that it is about."""
    for _, line in text.lines():
        if (complaint := _COMPLAINT.match(line)) and not line.startswith("Warning"):
            yield complaint[1], line[:200]


def without_complaints(text: Text) -> Text:
    return text.edited(partial(strip_start, re.compile(rf"\n(?:{_COMPLAINT.pattern}).*")))


def expand(names: str) -> list[str]:
    """The hosts in a folded list such as `gpu-[01-04,07],login`."""
    try:
        return list(expand_hosts(names))
    except ValueError as error:
        raise UnreadableOutput(f"The list of hosts {names[:80]} is unusable: {error}") from None


def _sorted_by(group_of: Callable[[str], str | None], text: Text) -> Iterator[_Sorted]:
    group, previous = None, 0
    for number, line in text.lines():
        if number != previous:  # what follows a carriage return has no prefix of its own
            group, previous = group_of(line), number
        yield group, number, line


def _sorted_by_heading(text: Text) -> Iterator[_Sorted]:
    group = None
    held: list[tuple[int, str]] = []
    for numbered in text.lines():
        held.append(numbered)
        if len(held) < 3:
            continue
        number, line = held.pop(0)
        heading = _RULE.fullmatch(line) and _HEADING.fullmatch(held[0][1])
        if heading and _RULE.fullmatch(held[1][1]):
            group, held = heading[1], []
        else:
            yield (None if _COMPLAINT.match(line) else group), number, line
    for number, line in held:
        yield (None if _COMPLAINT.match(line) else group), number, line


def _regrouped(text: Text, lines: Iterable[_Sorted], spool: Spool) -> dict[str | None, Text]:
    kept: dict[str | None, list[Kept]] = defaultdict(list)
    pending: dict[str | None, list[tuple[int, str]]] = defaultdict(list)

    def flush() -> None:
        for name, numbered in pending.items():
            block = Block.of(numbered)
            kept[name].append(spool.keep(Block(block.text, array("q", block.numbers))))
        pending.clear()
        limits.require(len(kept), limits.PARTS, "hosts or ranks")

    group, size = None, 0
    for group, number, line in lines:
        pending[group].append((number, line))
        if (size := size + len(line) + 100) > 8 * limits.MIB:
            size = 0
            flush()
    flush()
    # Only the group with the file's last line can have lost the end of it.
    return {
        name: Text(partial(spool.fetch, blocks), text.terminated or name != group, text.command)
        for name, blocks in kept.items()
    }
