"""Finds a kernel log among other tools' output, where no prompt sets it apart."""

import re

from evidence.formats import limits, transcripts
from evidence.formats.cleaning import contains
from evidence.formats.hardware import kernel_lines
from evidence.formats.text import Text

_OF_DMESG = r"\n\[(?: *+[0-9]++\.[0-9]{6}|\w{2,4} \w{3,4} [ 0-9]{2} [0-9:]{8} [0-9]{4})\] .*"
_OF_A_JOURNAL = r"\n[\w :+.-]{15,100}? kernel: .*"
_DMESG, _JOURNAL = (re.compile(f"{line}(?:{line})++") for line in (_OF_DMESG, _OF_A_JOURNAL))
#: What a search picked out of a log is about one thing or two, and shows nothing of the others.
_FEWEST_SUBJECTS = 3
_LINES_TO_DECIDE = 500


def find_log(text: Text) -> tuple[int, int] | None:
    """The numbers of the lines just before it and just after it."""
    first = last = 0
    subjects: set[str] = set()
    for block, numbers in text.blocks():
        lines, row, previous = f"\n{block}", 0, 0
        for run in (_JOURNAL if contains(block, " kernel: ") else _DMESG).finditer(lines):
            row, previous = row + lines.count("\n", previous, run.start()), run.start()
            headings = lines[max(run.start() - 300, 0) : run.start()].split("\n")[-3:]
            if any(transcripts.is_filtered(line) for line in headings if line[:1] != "["):
                return None
            first, last = first or numbers[row], numbers[row + run[0].count("\n") - 1]
            if len(subjects) < _FEWEST_SUBJECTS:
                subjects |= _subjects(run[0])
    if len(subjects) < _FEWEST_SUBJECTS:
        return None
    # A file that is cut off in the log must show as such.
    is_at_the_end = not text.terminated and text.tail(1)[0][0] <= last + 1
    return first - 1, (limits.LINES if is_at_the_end else last) + 1


def _subjects(lines: str) -> set[str]:
    entries = (kernel_lines.split(line[:400]) for line in lines.split("\n", _LINES_TO_DECIDE))
    return {entry.message.partition(" ")[0] for entry in entries if entry.sounds_like_kernel}
