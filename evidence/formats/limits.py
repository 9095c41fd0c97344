"""How much one file may ask of the reader. Each limit lies well above real use."""

from typing import NamedTuple

from evidence.errors import UnreadableOutput

MIB = 2**20
GIB = 2**30

FILE_BYTES = 2 * GIB
#: All that one file expands to, over every layer of compression, zip and tar.
EXPANDED_BYTES = 4 * GIB
#: Logs and telemetry shrink 5 to 50 times; a bomb shrinks about 1,000 times a layer.
EXPANSION_RATIO = 250
#: Up to this size, any ratio is accepted.
HARMLESS_BYTES = 32 * MIB
MEMBERS = 10_000
#: An archive may hold archives, but those may not.
ARCHIVE_DEPTH = 2
#: An archive that is unpacked into runs, not read as one file. 1,024 servers with ten runs each
#: are 430,000 members and 18 GB, or 2 GB zipped.
DELIVERY_BYTES = 32 * GIB
DELIVERY_EXPANDED_BYTES = 128 * GIB
DELIVERY_MEMBERS = 1_000_000
DELIVERY_DEPTH = 4
LINES = 30_000_000
LINE_CHARACTERS = 64 * MIB
#: A JSON list of measurements is parsed whole.
DOCUMENT_CHARACTERS = 128 * MIB
#: Hosts, commands, sheets and members of one file, together.
PARTS = 20_000
TABLE_ROWS = 10_000_000
RAGGED_ROWS = 1_000_000
TABLE_CHANGES = 5_000
TABLE_COLUMNS = 1_000
#: Cells that short rows leave off, and that are filled in.
PADDED_CELLS = 10_000_000
#: The metrics of a table times its label columns.
LABELLED_SERIES = 200_000
#: Metrics, units and label sets of one output.
SERIES = 20_000
OBSERVATIONS = 200_000_000
#: Of one output that is read line by line, not as a table.
SINGLE_OBSERVATIONS = 10_000_000
WORKBOOK_BYTES = 256 * MIB
PATTERN_CHARACTERS = 1_000
WARNINGS = 100


class PastLimit(UnreadableOutput):
    """A file that asks too much. It is refused whole, even when one member is the cause."""


def require(amount: int, limit: int, what: str) -> None:
    """Refuse the file if it holds more than `limit` of something."""
    if amount > limit:
        raise PastLimit(f"It holds more than {limit:,} {what}. Split it into smaller files.")


def in_words(size: int) -> str:
    return f"{size // GIB} GiB" if size >= GIB else f"{size // MIB} MiB"


class _Most(NamedTuple):
    file_bytes: int
    expanded_bytes: int
    members: int


class Drawn(NamedTuple):
    size: int
    members: int


class Allowance:
    """What is left for one file to expand to. Every layer inside it draws on the same one."""

    def __init__(self, file_bytes: int, *, is_delivery: bool = False) -> None:
        self.most = _Most(FILE_BYTES, EXPANDED_BYTES, MEMBERS)
        if is_delivery:
            self.most = _Most(DELIVERY_BYTES, DELIVERY_EXPANDED_BYTES, DELIVERY_MEMBERS)
        if file_bytes > self.most.file_bytes:
            raise PastLimit(
                f"It is larger than {in_words(self.most.file_bytes)}. Split it into smaller files."
            )
        #: That of the delivery which the file came in.
        self.outer: Allowance | None = None
        self._total = min(self.most.expanded_bytes, _room_for(file_bytes))
        self._spent = 0
        self._members = 0

    def check(self, size: int) -> None:
        """Refuse the file if `size` more bytes would be too many."""
        if self.outer:
            self.outer.check(size)
        if self._spent + size <= self._total:
            return
        if self._total == self.most.expanded_bytes:
            raise PastLimit(
                f"It expands to more than {in_words(self._total)}. Split it into smaller files."
            )
        raise _bomb()

    def check_pace(self, read_bytes: int) -> None:
        """Refuse a bomb by what its first bytes gave, without unpacking the rest."""
        if self._spent > _room_for(read_bytes):
            raise _bomb()

    def spend(self, size: int) -> None:
        self._spent += size
        if self.outer:
            self.outer.spend(size)
        self.check(0)

    def drawn_since(self, earlier: "Allowance") -> Drawn:
        return Drawn(self._spent - earlier._spent, self._members - earlier._members)

    def charge(self, drawn: Drawn) -> None:
        """Adds what was drawn on a copy, such as another process has."""
        self._members += drawn.members
        require(self._members, self.most.members, "members")
        self.spend(drawn.size)

    def count_member(self) -> None:
        self._members += 1
        require(self._members, self.most.members, "members")
        if self.outer:
            self.outer.count_member()


def _room_for(file_bytes: int) -> int:
    return max(HARMLESS_BYTES, file_bytes * EXPANSION_RATIO)


def _bomb() -> PastLimit:
    return PastLimit(
        f"It expands to more than {EXPANSION_RATIO} times its size, as a compression bomb "
        "does. If it is genuine, supply it uncompressed."
    )
