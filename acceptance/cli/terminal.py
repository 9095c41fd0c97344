"""Prints for people. What came from a file is never taken as markup or as an escape code."""

import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

#: Output that goes to a file or a pipe is not folded to a terminal's width.
_UNFOLDED = 400


def printable(text: str) -> str:
    """The text with control characters, and whatever the terminal cannot show, spelled out."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def print_line(text: str, style: str = "") -> None:
    from rich.text import Text

    _console().print(Text(printable(text), style), soft_wrap=True)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[str] = ()
) -> None:
    """`right` names the columns that are aligned to the right."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, justify="right" if heading in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    _console().print(table)


def text_width() -> int:
    """For running text, which is hard to read in very long lines."""
    return min(max(shutil.get_terminal_size((100, 24)).columns, 40), 120)


def _console() -> "Console":
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else _UNFOLDED, highlight=False)
