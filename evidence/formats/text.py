"""A tool's output as readers see it: decoded, cleaned, and numbered as in the raw file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Text:
    """The lines of one command's output, without colours, quoting, prompts or prefixes."""

    numbered: Sequence[tuple[int, str]]
    #: False if the file stops without a newline: its last value may have lost digits.
    terminated: bool = True

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its 1-based number in the raw file.

        A bare carriage return also ends a line; the pieces share one number.
        """
        return iter(self.numbered)

    def whole(self) -> str:
        """All lines joined by newlines, for JSON and XML."""
        return "\n".join(line for _, line in self.numbered)

    def raw_line(self, line_of_whole: int) -> int:
        """The raw file's number for a 1-based line of `whole()`."""
        return self.numbered[line_of_whole - 1][0]
