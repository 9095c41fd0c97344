"""What the agent tells its operator. Standard output belongs to the workload."""

import sys
from collections.abc import Sequence
from contextlib import suppress


class AgentError(Exception):
    """Its message names the cause."""


def printable(text: str) -> str:
    """A plan's or a portal's words must not be able to redraw the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(f"rackproof-agent: {printable(text)}", file=sys.stderr, flush=True)


def span(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def some_of(nodes: Sequence[str], most: int = 6) -> str:
    more = f" and {len(nodes) - most} more" if len(nodes) > most else ""
    return ", ".join(nodes[:most]) + more
