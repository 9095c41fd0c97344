"""An inspection's answer for people."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from acceptance.cli.terminal import print_line, printable, text_width
from evidence.hosts import name_some
from evidence.inspection.answer import Answer, Sign, Status

MOST_NODES, MOST_SIGNS, MOST_FILES = 20, 5, 8
_LOOKS = {
    Status.FAULTY: ("✕", "bold red"),
    Status.SUSPECT: ("!", "bold yellow"),
    Status.INCOMPLETE: ("?", "bold yellow"),
    Status.OK: ("✓", "bold green"),
}


def print_answer(answer: Answer) -> None:
    _paragraph(answer.sentence, style=_LOOKS[answer.status][1])
    kinds = Counter(filter(None, answer.hardware.values())).most_common()
    if kinds:
        named = [f"{count:,} with {name}" for name, count in kinds]
        _paragraph(f"Servers: {name_some(named, 4)}.", style="dim")
    rows = _rows(answer)
    for nodes, signs in rows[:MOST_NODES]:
        symbol, style = _LOOKS[signs[0].severity]
        print_line("")
        names = name_some(nodes, 6) or "Server unknown"
        _paragraph(f"{symbol} {names}: {signs[0].severity}", style=style)
        firsts = [place for place, sign in enumerate(signs) if not sign.is_echo]
        for start, end in list(pairwise([*firsts, len(signs)]))[:MOST_SIGNS]:
            _print_sign(signs[start], signs[start + 1 : end], shared=len(nodes) > 1)
        if len(firsts) > MOST_SIGNS:
            _paragraph(f"… and {len(firsts) - MOST_SIGNS:,} more; --json lists them all.", indent=2)
    _print_the_rest(answer, [node for nodes, _ in rows[MOST_NODES:] for node in nodes])
    _section("What the files do not show", answer.not_shown)
    unplaced = [file for file in answer.files if file.formats and not file.nodes]
    _section("Files that were not placed", [f"{f.path}: {f.remark}" for f in unplaced])
    if unread := [file.path for file in answer.files if not file.formats]:
        _section("Files that were not read", [name_some(unread, 4)])


def _rows(answer: Answer) -> list[tuple[list[str], list[Sign]]]:
    """Nodes with the very same signs share a row. Files that were not placed come first."""
    by_node: dict[str, list[Sign]] = defaultdict(list)
    for sign in answer.signs:
        by_node[sign.node].append(sign)
    rows = [([], by_node.pop(""))] if "" in by_node else list[tuple[list[str], list[Sign]]]()
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for node, signs in by_node.items():
        alike[tuple(sign.text for sign in signs)].append(node)
    for nodes in alike.values():
        groups = [nodes] if len(nodes) > 2 else [[node] for node in nodes]
        rows += ((group, by_node[group[0]]) for group in groups)
    return rows


def _print_sign(sign: Sign, echoes: Sequence[Sign], *, shared: bool) -> None:
    has_one_serial = sign.serial and "," not in sign.serial and not shared
    text = sign.text
    if has_one_serial and sign.part in text:
        text = text.replace(sign.part, f"{sign.part} (serial {sign.serial})", 1)
    _paragraph(text, indent=2)
    if sign.file:
        lead, raw = "For example " if shared else "", " ".join(sign.raw_line.split())
        _paragraph(f"{lead}{_place(sign)}  {raw}", indent=4, style="dim", most_lines=2)
    if echoes and not shared:
        _paragraph(
            f"Also in {name_some([_place(one) for one in echoes], 3)}", indent=4, style="dim"
        )
    _paragraph(f"Ask the supplier: {sign.request}", indent=4)


def _place(sign: Sign) -> str:
    return f"{sign.file}:{sign.line}" if sign.line else sign.file or ""


def _print_the_rest(answer: Answer, unlisted: Sequence[str]) -> None:
    print_line("")
    for status in (Status.FAULTY, Status.SUSPECT, Status.INCOMPLETE):
        if nodes := [node for node in unlisted if answer.nodes[node] is status]:
            symbol, style = _LOOKS[status]
            _paragraph(f"{symbol} Also {status}: {name_some(nodes)}", style=style)
    if unlisted:
        _paragraph("--html, --xlsx and --json list them all.", indent=2)
    if nodes := [node for node, status in answer.nodes.items() if status is Status.OK]:
        symbol, style = _LOOKS[Status.OK]
        _paragraph(f"{symbol} Nothing found in {name_some(nodes, 12)}.", style=style)
        _paragraph("That is no acceptance, which needs a plan that both parties agree.", indent=2)


def _section(title: str, lines: Sequence[str]) -> None:
    if lines:
        print_line("")
        print_line(title, "bold")
    for line in lines[:MOST_FILES]:
        _paragraph(line, indent=2)
    if len(lines) > MOST_FILES:
        _paragraph(f"… and {len(lines) - MOST_FILES:,} more; --json lists them all.", indent=2)


def _paragraph(
    text: str, *, indent: int = 0, style: str = "", most_lines: int | None = None
) -> None:
    lines = textwrap.wrap(
        printable(text),
        text_width(),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent or 2),
        break_on_hyphens=False,
        max_lines=most_lines,
        placeholder=" …",
    )
    for line in lines:
        print_line(line, style)
