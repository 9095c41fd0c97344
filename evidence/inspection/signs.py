"""From findings to signs: each event is said once, and like parts are named together."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from evidence.hosts import name_some
from evidence.inspection.answer import Sign, Status
from evidence.inspection.breaches import Finding
from evidence.inspection.delivery import Delivery
from evidence.inspection.lacks import PARTIAL

_MOST_APART, _LONGEST_LINE = 2, 500


def signs_of(findings: Iterable[Finding], delivery: Delivery) -> Iterator[Sign]:
    """Node by node, the worst first."""
    by_node: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_node[finding.node].append(finding)
    for own in by_node.values():
        # The particular is heard before the general, which then often has nothing to add.
        own.sort(key=lambda one: (one.topic == "error", one.severity.rank, not one.is_named))
        signs = [_sign(alike, delivery) for alike in _alike(_told_once(own))]
        yield from sorted(signs, key=lambda sign: sign.severity.rank)


def _told_once(findings: Sequence[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    for finding in findings:
        if not any(_tells_of(earlier, finding) for earlier in kept):
            kept.append(finding)
    return kept


def _tells_of(earlier: Finding, later: Finding) -> bool:
    if earlier.severity.rank > later.severity.rank:
        return False
    same_part = not later.is_named or earlier.part == later.part
    same_file = _file(earlier) is not None and _file(earlier) == _file(later)
    if later.topic == "error":
        # A bare error, or a reset, follows from a fault that is already told.
        return (same_file and same_part) or (later.is_named and same_part)
    if later.topic == "file":
        return same_file and earlier.topic in ("file", "error", "collective")
    if later.topic == PARTIAL:
        return True
    if later.topic.startswith("absent"):
        return earlier.topic == "nothing"
    return earlier.topic == later.topic and same_part


def _file(finding: Finding) -> tuple[str | None, str] | None:
    return (finding.run, finding.source.path) if finding.source else None


def _alike(findings: Sequence[Finding]) -> Iterator[list[Finding]]:
    """Findings with the same words go together. Where only figures differ, many do."""
    groups: dict[object, list[Finding]] = defaultdict(list)
    for one in findings:
        kind = one.part.partition(" ")[0] if one.is_named else id(one)
        groups[one.requirement, one.topic, one.severity, one.request, kind].append(one)
    for group in groups.values():
        texts: dict[str, list[Finding]] = defaultdict(list)
        for one in group:
            texts[one.text].append(one)
        yield from texts.values() if len(texts) <= _MOST_APART else [group]


def _sign(findings: Sequence[Finding], delivery: Delivery) -> Sign:
    first, text = findings[0], findings[0].text
    parts = _together([one.part for one in findings])
    if any(one.text != text for one in findings):
        rest = _together([one.part for one in findings[1:]])
        text = f"{text.replace('{part}', first.part)} Likewise: {rest[0].lower()}{rest[1:]}."
    file, line, raw = None, None, ""
    if first.source:
        file, line = delivery.origin(first.run or "", first.source.path, first.source.line)
        raw = "".join(found for _, found in delivery.raw_lines(file, line)) if line else ""
    return Sign(
        node=first.node,
        severity=first.severity,
        text=text.replace("{part}", parts),
        part=parts if first.is_named else "",
        serial=", ".join(dict.fromkeys(one.serial for one in findings if one.serial)),
        file=file,
        line=line,
        # Of a line that was redrawn, the last state.
        raw_line=raw.strip().rpartition("\r")[2].strip()[:_LONGEST_LINE],
        request=first.request,
        requirement=first.requirement,
    )


def _together(parts: Sequence[str]) -> str:
    """`Cards 2, 3 and 5`."""
    if len(parts) == 1:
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
