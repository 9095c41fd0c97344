"""Removes what terminals, editors and mail programs add to a tool's output."""

import re
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from os.path import commonprefix

from evidence.formats import limits
from evidence.formats.text import Block, Text

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?|[ -/]*+[0-~])?"
)
_INVISIBLE = "\0\x07\x0c\x0f\x1a\ufeff\u200b"
_SPACES = "\xa0\u2007\u2009\u202f"
_INTERRUPT = re.compile(r"\n(?:\^C)+")
_RETURNS = re.compile(r"\r+")
_FENCE = re.compile(r"\n *```[\w-]* *(?=\n)")
_QUOTE = re.compile(r"\n *+(?:> ?)++")
_SAMPLE = 32 * 1024


def scrubbed(blocks: Iterable[Block]) -> Iterator[Block]:
    """The lines without escape codes, invisible characters, quoting and code fences."""
    quoted = None
    lines = 0
    for block in blocks:
        text = _plain(block.text)
        lines += len(block.numbers)
        if "\r" in text:
            limits.require(lines := lines + text.count("\r"), limits.LINES, "lines")
            block = _split_at_returns(Block(text, block.numbers))
            text = block.text
        if quoted is None and not text.isspace():
            quoted = ">" in text and _is_quoted(Block(text[:_SAMPLE], block.numbers))
        if quoted:
            text = strip_start(_QUOTE, text)
        if contains(text, "```"):
            text = strip_start(_FENCE, text)
        yield Block(text, block.numbers)


def dedented(text: Text) -> Text:
    """The text without the indentation that all its first lines share."""
    if not text.head[:1].isspace():
        return text
    lines = [line for line in text.head[:_SAMPLE].split("\n") if line.strip()]
    shared = commonprefix(lines)  # noqa: RUF071
    indent = shared[: len(shared) - len(shared.lstrip(" \t"))]
    if not indent:
        return text
    return text.edited(partial(strip_start, re.compile("\n" + indent[:200])))


def contains(text: str, word: str) -> bool:
    """`word in text`, but many times faster when one of its characters is missing."""
    return all(character in text for character in word) and word in text


def strip_start(prefix: re.Pattern[str], text: str) -> str:
    """Remove a prefix from each line. Its pattern starts with a newline, which `re` finds fast."""
    return prefix.sub("\n", "\n" + text)[1:]


def full_lines(block: Block) -> list[str]:
    """The lines that hold something and start a raw line, where a prefix would stand."""
    lines, previous = [], 0
    for number, line in block.lines():
        if number != previous and line.strip():
            lines.append(line)
        previous = number
    return lines


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def _plain(text: str) -> str:
    text = without_escapes(text)
    for characters, replacement in ((_INVISIBLE, ""), (_SPACES, " ")):
        for character in characters:
            if character in text:
                text = text.replace(character, replacement)
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if "^" in text:
        text = strip_start(_INTERRUPT, text)
    if "\r" in text:
        text = _RETURNS.sub("\r", text).replace("\r\n", "\n").replace("\n\r", "\n")
    return text.removeprefix("\r")


def _split_at_returns(block: Block) -> Block:
    numbers = array("q")
    for number, line in block.lines():
        numbers.extend([number] * (line.count("\r") + 1))
    return Block(block.text.replace("\r", "\n"), numbers)


def _is_quoted(sample: Block) -> bool:
    """A few lines that start with `>` are prompts; most of them, and it is a quotation."""
    lines = full_lines(sample)
    return sum(line.lstrip(" ").startswith(">") for line in lines) > 0.6 * len(lines)
