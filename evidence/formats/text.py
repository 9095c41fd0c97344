"""A tool's output as readers see it: decoded, cleaned, and numbered as in the raw file."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from evidence.formats import limits

#: How much of a text's start `Format.recognise` sees.
HEAD_CHARACTERS = 256 * 1024


class Block(NamedTuple):
    """Whole lines, about a megabyte of them, so that cleaning runs at the speed of `re`."""

    #: Every line ends in a newline.
    text: str
    #: Each line's number in the raw file.
    numbers: Sequence[int]

    @classmethod
    def of(cls, numbered: Sequence[tuple[int, str]]) -> "Block":
        return cls("".join(f"{line}\n" for _, line in numbered), [number for number, _ in numbered])

    def lines(self) -> Iterator[tuple[int, str]]:
        return zip(self.numbers, self.text.split("\n"), strict=False)


class Text:
    """The lines of one command's output, without colours, quoting, prompts or prefixes.

    It can be gone through any number of times, and holds only a block in memory.
    """

    def __init__(
        self,
        source: Sequence[tuple[int, str]] | Callable[[], Iterable[Block]],
        terminated: bool = True,
        command: str | None = None,
        host: str | None = None,
    ) -> None:
        self._source = source
        #: False if the file stops without a newline: its last value may have lost digits.
        self.terminated = terminated
        #: What was typed at the prompt above the output, if the file shows it.
        self.command = command
        #: The machine that the prompt names, if the command ran there.
        self.host = host

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its 1-based number in the raw file.

        A bare carriage return also ends a line; the pieces share one number.
        """
        return chain.from_iterable(block.lines() for block in self.blocks())

    def blocks(self) -> Iterator[Block]:
        """The same lines in bulk. No block is empty."""
        blocks = self._source() if callable(self._source) else [Block.of(self._source)]
        return (block for block in blocks if block.numbers)

    def whole(self) -> str:
        """All lines joined by newlines, for a JSON list of measurements."""
        pieces, size = [], 0
        for block in self.blocks():
            size += len(block.text)
            limits.require(size, limits.DOCUMENT_CHARACTERS, "characters in one document")
            pieces.append(block.text)
        return "".join(pieces)[:-1]

    def raw_line(self, line_of_whole: int) -> int:
        """The raw file's number for a 1-based line of `whole()`."""
        return self._numbers[line_of_whole - 1]

    @cached_property
    def head(self) -> str:
        """The start of `whole()`."""
        head = ""
        for block in self.blocks():
            head += block.text[:HEAD_CHARACTERS]
            if len(head) >= HEAD_CHARACTERS:
                break
        return head[:HEAD_CHARACTERS].removesuffix("\n")

    def tail(self, count: int) -> list[tuple[int, str]]:
        """The last lines."""
        blocks = deque(self.blocks(), maxlen=2)
        return list(deque(chain.from_iterable(block.lines() for block in blocks), maxlen=count))

    def edited(self, edit: Callable[[str], str]) -> "Text":
        """This text with `edit` applied to each block. The edit must keep every newline."""
        edit_first = lru_cache(maxsize=1)(edit)  # recognition asks for the start many times

        def blocks() -> Iterator[Block]:
            for at, block in enumerate(self.blocks()):
                yield Block(edit(block.text) if at else edit_first(block.text), block.numbers)

        return Text(blocks, self.terminated, self.command)

    def after(self, count: int) -> "Text":
        """This text without its first lines."""

        def blocks() -> Iterator[Block]:
            left = count
            for block in self.blocks():
                yield Block(block.text.split("\n", left)[-1], block.numbers[left:])
                left = max(0, left - len(block.numbers))

        return Text(blocks, self.terminated, self.command)

    def between(self, after: int, before: int) -> "Text":
        """The lines whose raw numbers lie between these two."""

        def blocks() -> Iterator[Block]:
            for block in self.blocks():
                start, stop = bisect_right(block.numbers, after), bisect_left(block.numbers, before)
                if start < stop:
                    lines = block.text.split("\n", stop)[start:stop]
                    yield Block("\n".join([*lines, ""]), block.numbers[start:stop])
                if stop < len(block.numbers):
                    return

        return Text(blocks, self.terminated or before <= limits.LINES)

    def without_last(self) -> "Text":
        """This text without its last line."""

        def blocks() -> Iterator[Block]:
            held = None
            for block in self.blocks():
                if held:
                    yield held
                held = block
            if held:
                yield Block(held.text[: held.text.rfind("\n", 0, -1) + 1], held.numbers[:-1])

        return Text(blocks, True, self.command)

    @cached_property
    def _numbers(self) -> Sequence[int]:
        return [number for block in self.blocks() for number in block.numbers]


def flagged_lines(text: Text) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number, and whether the file stops inside it."""
    held = None
    for numbered in text.lines():
        if held is not None:
            yield *held, False
        held = numbered
    if held is not None:
        yield *held, not text.terminated and bool(held[1].strip())
