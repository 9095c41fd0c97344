"""How much one file may ask of the reader. Each limit lies well above real use."""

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


class Allowance:
    """What is left for one file to expand to. Every layer inside it draws on the same one."""

    def __init__(self, file_bytes: int) -> None:
        if file_bytes > FILE_BYTES:
            raise PastLimit(
                f"It is larger than {in_words(FILE_BYTES)}. Split it into smaller files."
            )
        self._total = min(EXPANDED_BYTES, max(HARMLESS_BYTES, file_bytes * EXPANSION_RATIO))
        self._spent = 0
        self._members = 0

    def check(self, size: int) -> None:
        """Refuse the file if `size` more bytes would be too many."""
        if self._spent + size <= self._total:
            return
        if self._total == EXPANDED_BYTES:
            raise PastLimit(
                f"It expands to more than {in_words(EXPANDED_BYTES)}. Split it into smaller files."
            )
        raise PastLimit(
            f"It expands to more than {EXPANSION_RATIO} times its size, as a compression bomb "
            "does. If it is genuine, supply it uncompressed."
        )

    def spend(self, size: int) -> None:
        self.check(size)
        self._spent += size

    def count_member(self) -> None:
        self._members += 1
        require(self._members, MEMBERS, "members")
