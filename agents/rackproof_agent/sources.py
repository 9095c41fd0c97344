"""A command whose output a snapshot keeps, and what stands in its place if it fails."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from rackproof_agent import tools
from rackproof_agent.tables import Fact
from rackproof_agent.tools import Printed

NEEDS_ROOT = "it needs root"
#: Set where root is not enough, since the node's devices and kernel log are shut out.
UNPRIVILEGED_POD = "RACKPROOF_UNPRIVILEGED_POD"


def if_it_worked(printed: Printed) -> bytes | None:
    return None if printed.failure else printed.output


def even_a_complaint(printed: Printed) -> bytes | None:
    """A GPU tool's complaint is evidence. Another's is only the lack of it."""
    return printed.output if printed.output.strip() else if_it_worked(printed)


class Part(NamedTuple):
    """One of several like things, such as a disk, each of which has a command of its own."""

    group: str
    #: Its readings as unavailable, given what the group's other parts printed.
    blanks: Callable[[bytes], Iterable[Fact]]


class Source(NamedTuple):
    file: str
    command: str
    needs_root: bool = False
    #: What to keep of the answer. None if it is no answer.
    evidence: Callable[[Printed], bytes | None] = if_it_worked
    #: The command line goes first, since the output does not say what it is about.
    is_headed: bool = False
    part: Part | None = None

    @property
    def tool(self) -> str:
        return self.command.split()[0]


class Answer(NamedTuple):
    content: bytes | None
    failure: str


def ask(source: Source, timeout: float = 60) -> Answer:
    printed = tools.ask(source.command, timeout, as_root=source.needs_root)
    content, failure = source.evidence(printed), printed.failure
    if content is None:
        failure = failure or "it printed no reading"
        if source.needs_root and printed.status and os.geteuid() != 0 and not tools.may_sudo():
            failure = NEEDS_ROOT
        elif source.needs_root and printed.status and UNPRIVILEGED_POD in os.environ:
            failure = f"it may need a privileged pod ({failure})"
    elif source.evidence is not even_a_complaint:
        failure = ""
    if content and content.strip() and source.is_headed:
        content = f"$ {source.command}\n".encode() + content
    return Answer(content, failure)


def blanks(answers: Mapping[Source, Answer]) -> Iterator[Fact]:
    """So that a part which gave no answer does not pass with its neighbours.

    Where none of a group answered, its metrics are absent, which does not pass either.
    """
    printed: dict[str, bytes] = {}
    for source, (content, _) in answers.items():
        if source.part and content is not None:
            printed[source.part.group] = printed.get(source.part.group, b"") + content
    for source, (content, _) in answers.items():
        if source.part and content is None and source.part.group in printed:
            yield from source.part.blanks(printed[source.part.group])
