"""Slurm host lists: `gpu-[01-16,20]`."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

MAX_HOSTS = 100_000

_NAME = re.compile(r"\w[\w.:-]{0,199}")
# `gpu-01..gpu-04` and `gpu-01..04` are ranges too.
_DOTTED = re.compile(r"^(.{0,200}?)(\d{1,9})\.{2,3}(?:\1)?(\d{1,9})$")
_ITEM = re.compile(r"(?:[^\s,;\[]|\[[^\[\]]*\]|\[)+")


def expand_hosts(given: Any) -> tuple[str, ...]:
    """Every name in a host list, or in a list of them. Raises ValueError for a bad one."""
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise ValueError("expected node names, as in `gpu-[01-16]` or `[gpu-01, gpu-02]`.")
    names: list[str] = []
    for item in (item for text in texts for item in _ITEM.findall(text)):
        pieces = re.split(r"\[([^\[\]]*)\]", _DOTTED.sub(r"\1[\2-\3]", item))
        choices = [_numbers(piece) if index % 2 else [piece] for index, piece in enumerate(pieces)]
        for parts in itertools.product(*choices):
            names.append("".join(parts))
            if not _NAME.fullmatch(names[-1]):
                raise ValueError(f"`{item[:80]}` is not a node name or a host list.")
            if len(names) > MAX_HOSTS:
                raise ValueError(f"it names more than {MAX_HOSTS:,} nodes.")
    if not names:
        raise ValueError("it names no node.")
    name, times = Counter(name.lower() for name in names).most_common(1)[0]
    if times > 1:
        raise ValueError(f"the node `{name}` is named twice.")
    return tuple(names)


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        ends = re.fullmatch(r"\s*(\d{1,9})(?:\s*[-–]\s*(\d{1,9}))?\s*", part)
        if ends is None or int(ends[1]) > int(ends[2] or ends[1]):
            raise ValueError(f"`[{ranges[:80]}]` is not a range such as `[01-16,20]`.")
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
        if len(numbers) + len(span) > MAX_HOSTS:
            raise ValueError(f"it names more than {MAX_HOSTS:,} nodes.")
        numbers += (str(number).zfill(len(ends[1])) for number in span)
    return numbers


def stem_of(name: str) -> str:
    """Equal for all the names that `HostNames` may take for one host."""
    return name.strip().lower().split(".")[0]


class HostNames:
    """Finds the agreed spelling of a host that a tool printed in capitals or with its domain."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name.lower(): name for name in names}
        short = Counter(name.split(".")[0] for name in self._exact)
        self._short = {
            stem: name for key, name in self._exact.items() if short[stem := key.split(".")[0]] == 1
        }

    def find(self, printed: str) -> str | None:
        key = printed.strip().lower()
        return self._exact.get(key) or self._exact.get(key.split(".")[0]) or self._short.get(key)

    def spelt(self, printed: str) -> str:
        """As the plan spells it, or else as it is."""
        return self.find(printed) or printed


def name_some(names: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, or the first few and how many more. One more is simply named."""
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
