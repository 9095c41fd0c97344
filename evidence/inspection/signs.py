"""From findings to signs: each event is said once, and like parts are named together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from evidence.doubts import Source
from evidence.hosts import name_some
from evidence.inspection.answer import Sign, Status
from evidence.inspection.breaches import Finding
from evidence.inspection.delivery import Delivery
from evidence.inspection.lacks import ABSENT, NOTHING, PARTIAL

_MOST_APART, _LONGEST_LINE = 2, 500


def signs_of(findings: Iterable[Finding], delivery: Delivery) -> Iterator[Sign]:
    """Node by node, the worst first, each with its echoes from other files."""
    by_node: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_node[finding.node].append(_as_delivered(finding, delivery))
    for own in by_node.values():
        # The particular is heard before the general, which then often has nothing to add.
        own.sort(key=lambda one: (one.topic == "error", one.severity.rank, not one.is_named))
        echoes = _told_once(own)
        for alike in sorted(_alike(list(echoes)), key=lambda alike: alike[0].severity.rank):
            yield _sign(alike, delivery, is_echo=False)
            others = [echo for finding in alike for echo in echoes[finding]]
            yield from (_sign(some, delivery, is_echo=True) for some in _alike(others))


def _as_delivered(finding: Finding, delivery: Delivery) -> Finding:
    if finding.source is None:
        return finding
    source = Source(*delivery.origin(finding.run or "", finding.source.path, finding.source.line))
    return replace(finding, run=None, source=source)


def _told_once(findings: Sequence[Finding]) -> dict[Finding, list[Finding]]:
    """Each event's first finding, with one from each further file that tells of it."""
    told: dict[Finding, list[Finding]] = {}
    for finding in findings:
        firsts = [earlier for earlier in told if _tells_of(earlier, finding)]
        files = {one.file for first in firsts for one in (first, *told[first])}
        if not firsts:
            told[finding] = []
        elif finding.topic != PARTIAL and finding.file not in files:
            told[firsts[0]].append(finding)
    return told


def _tells_of(earlier: Finding, later: Finding) -> bool:
    if earlier.severity.rank > later.severity.rank:
        return False
    same_part = not later.is_named or earlier.part == later.part
    same_file = later.file is not None and earlier.file == later.file
    if later.topic == "error":
        # A bare error, or a reset, follows from a fault that is already told.
        is_a_fault = earlier.severity is Status.FAULTY and later.is_named
        same_line = later.source and later.source.line and earlier.source == later.source
        return bool(same_line) or (same_part and (same_file or is_a_fault))
    if later.topic == "file":
        return same_file and earlier.topic in ("file", "error", "collective", "copy")
    if later.topic == PARTIAL:
        return True
    if later.topic == ABSENT:
        return earlier.topic == NOTHING or earlier.text == later.text
    return earlier.topic == later.topic and same_part


def _alike(findings: Sequence[Finding]) -> Iterator[list[Finding]]:
    """Those of one file with the same words go together, and so do many whose figures differ."""
    groups: dict[object, list[Finding]] = defaultdict(list)
    for one in findings:
        kind = one.part.partition(" ")[0] if one.is_named else id(one)
        groups[one.requirement, one.topic, one.severity, one.request, one.file, kind].append(one)
    for group in groups.values():
        is_few = len(group) <= _MOST_APART and group[0].text != group[-1].text
        yield from [[one] for one in group] if is_few else [group]


def _sign(findings: Sequence[Finding], delivery: Delivery, *, is_echo: bool) -> Sign:
    first, text = findings[0], findings[0].text
    parts = _together([one.part for one in findings])
    if any(one.text != text for one in findings):
        rest = _together([one.part for one in findings[1:]])
        text = f"{text.replace('{part}', first.part)} The same goes for {_lower(rest)}."
    in_order = sorted(findings, key=lambda one: (len(one.part), one.part))
    file, line = first.file, first.source.line if first.source else None
    raw = "".join(found for _, found in delivery.raw_lines(file, line)) if file and line else ""
    return Sign(
        node=first.node,
        severity=first.severity,
        text=text.replace("{part}", parts),
        part=parts if first.is_named else "",
        serial=", ".join(dict.fromkeys(one.serial for one in in_order if one.serial)),
        file=file,
        line=line,
        # Of a line that was redrawn, the last state.
        raw_line=raw.strip().rpartition("\r")[2].strip()[:_LONGEST_LINE],
        request=first.request,
        requirement=first.requirement,
        is_echo=is_echo,
    )


def _lower(words: str) -> str:
    return words if words[1:2].isupper() else words[:1].lower() + words[1:]


def _together(parts: Sequence[str]) -> str:
    """`Cards 2, 3 and 5`."""
    if len(parts := list(dict.fromkeys(parts))) == 1:
        return parts[0]
    kind = re.sub(r" \S*$", "", parts[0])
    if kind == parts[0] or not all(part.startswith(f"{kind} ") for part in parts):
        return name_some(parts)
    names = sorted((part.removeprefix(f"{kind} ") for part in parts), key=lambda n: (len(n), n))
    plural = re.sub(r"y$", "ie", re.sub(r"(?<=ch)$", "e", kind)) + "s"
    return f"{plural} {name_some(names)}"


def statuses(nodes: Iterable[str], signs: Iterable[Sign]) -> dict[str, Status]:
    found = dict.fromkeys(nodes, Status.OK)
    for sign in (sign for sign in signs if sign.node in found):
        found[sign.node] = min(found[sign.node], sign.severity, key=lambda status: status.rank)
    return found
