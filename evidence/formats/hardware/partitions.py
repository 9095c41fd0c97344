"""An AMD card can be split into partitions, which its tools list as if each were a card."""

import re
from typing import NamedTuple

from evidence.formats.hardware.cells import Labels, Meaning, is_unavailable
from evidence.formats.hardware.outline import Field
from evidence.formats.reader import Collector
from evidence.outputs import Severity

#: What differs between partitions. For all else, a later one repeats the first or prints N/A.
PARTITION_METRICS = frozenset(
    ("gpu.sm_clock", "gpu.utilization", "gpu.memory_total", "gpu.memory_used")
)
_SPLIT_MODE = re.compile(r"\b[DTQC]PX\b")


class Place(NamedTuple):
    #: The card's index: the device's own, less the later partitions that come before it.
    gpu: str
    #: None for a whole card, and for its first partition, which stands for it.
    partition: str | None = None

    def reports(self, meaning: Meaning, field: Field) -> bool:
        if self.partition is None:
            return True
        return meaning.metric in PARTITION_METRICS and not is_unavailable(field.printed.strip())

    def labels(self, identity: Labels) -> Labels:
        """A later partition has a UUID and an address of its own, which are no card's."""
        return {"gpu": self.gpu, **({"partition": self.partition} if self.partition else identity)}


class Partitions:
    """Ties one output's devices to cards. A device keeps its place in the parts that follow."""

    def __init__(self, found: Collector) -> None:
        self._found = found
        self._numbers: dict[int, int] = {}
        self._first_in_slot: dict[str, int] = {}

    def place(self, device: str, number: str = "", address: str | None = None) -> Place:
        """`number` is the partition's, if it is printed. Partitions also share a PCI slot."""
        if not re.fullmatch("[0-9]{1,4}", device):
            return Place(device)
        index = int(device)
        if re.fullmatch("[0-9]{1,2}", number):
            self._numbers.setdefault(index, int(number))
        elif address:
            first = self._first_in_slot.setdefault(address.partition(".")[0], index)
            self._numbers.setdefault(index, index - first if address[-1] != "0" else 0)
        first = index - self._numbers.get(index, 0)
        skipped = sum(1 for other, later in self._numbers.items() if later and other < first)
        own = int(number) if re.fullmatch("[0-9]{1,2}", number) else index - first
        return Place(str(max(first - skipped, 0)), str(own) if own else None)

    def check_mode(self, device: str, mode: str, line: int) -> None:
        """Older releases say that a card is split, but not which devices are its partitions."""
        if _SPLIT_MODE.search(mode) and device not in map(str, self._numbers):
            self._found.problem(
                Severity.LEFT_OUT,
                "the cards are split, and nothing says which devices are partitions of one card; "
                "save `rocm-smi -a --json` instead",
                line=line,
            )
