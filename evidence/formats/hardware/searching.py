"""Picks the few lines that matter out of a long text, without a step in Python for each line."""

from collections.abc import Callable, Iterable, Iterator

from evidence.formats.text import Text


def places_of(words: Iterable[str], block: str) -> Iterator[int]:
    """Where each word first stands in each line that has it."""
    for word in words:
        at = block.find(word)
        while at >= 0:
            yield at
            at = block.find(word, block.index("\n", at))


def picked_lines(
    text: Text, pick: Callable[[str], Iterable[int]]
) -> Iterator[tuple[int, str, bool]]:
    """`flagged_lines`, but only those in which `pick` finds a place, given a block of lines."""
    unfinished = [] if text.terminated else text.tail(1)
    for block, numbers in text.blocks():
        row = previous = 0
        for start in sorted({block.rfind("\n", 0, at) + 1 for at in pick(block)}):
            row, previous = row + block.count("\n", previous, start), start
            numbered = (numbers[row], block[start : block.index("\n", start)])
            yield *numbered, numbered in unfinished
