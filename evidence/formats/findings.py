"""Gathers what the parts of one file gave: outputs, warnings, and what could not be read."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from evidence.errors import UnknownFormat, UnreadableOutput
from evidence.formats import limits
from evidence.formats.limits import PastLimit
from evidence.outputs import Reading, ToolOutput

logger = logging.getLogger(__name__)


@contextmanager
def contained() -> Iterator[None]:
    """A fault that odd input provokes in a reader must cost only that input."""
    try:
        yield
    except UnreadableOutput:
        raise
    except RecursionError:
        raise UnreadableOutput("It is nested too deeply to read.") from None
    except MemoryError:
        raise PastLimit("There is not enough memory to read it.") from None
    except OSError as error:
        raise PastLimit(f"Reading it failed: {error.strerror or error}.") from error
    except Exception as error:
        logger.info("A reader failed", exc_info=True)
        raise UnreadableOutput(
            f"Its layout is not one that the reader expects ({type(error).__name__}: "
            f"{str(error)[:100]})."
        ) from error


class Findings:
    """A `place` is a member, command or host; a file's only output needs none."""

    def __init__(self) -> None:
        self.outputs: list[ToolOutput] = []
        self.addressed: list[str] = []
        self.headed: list[str] = []
        #: The hosts whose lines are being read, if the file holds those of several.
        self.hosts: Sequence[str] = ()
        self._damaged_hosts: frozenset[str] | None = frozenset()
        self._warnings: list[str] = []
        self._damaged: list[str] = []
        self._damaged_formats: frozenset[str] | None = frozenset()
        self._unknown: list[str] = []
        self._parts = self._observations = 0

    def add(self, output: ToolOutput) -> None:
        self._observations += sum(map(len, output.batches))
        limits.require(self._observations, limits.OBSERVATIONS, "observations")
        self.outputs.append(output)

    def warn(self, place: str | None, message: str) -> None:
        self._warnings.append(_at(place, message))

    def damage(self, place: str | None, message: str, format: str | None = None) -> None:
        self._damaged.append(_at(place, message))
        known = self._damaged_formats
        self._damaged_formats = None if known is None or format is None else known | {format}
        hosts = self._damaged_hosts
        self._damaged_hosts = hosts.union(self.hosts) if hosts is not None and self.hosts else None

    def count_remarks(self) -> int:
        return len(self._warnings) + len(self._damaged)

    def count_parts(self, count: int) -> None:
        self._parts += count
        limits.require(self._parts, limits.PARTS, "outputs")

    @contextmanager
    def apart(self, place: str | None, format: str | None = None) -> Iterator[None]:
        """What goes wrong in one part is noted, and never stops the others."""
        try:
            with contained():
                yield
        except PastLimit:
            raise
        except UnknownFormat as error:
            self._unknown.append(_at(place, str(error)))
        except UnreadableOutput as error:
            self.damage(place, str(error), format)

    def reading(self) -> Reading:
        """Raises, with the first cause, if no part could be read."""
        if not self.outputs:
            if self._damaged:
                error = UnreadableOutput(_first_of(self._damaged))
                error.formats = self._damaged_formats
                raise error
            raise UnknownFormat(_first_of(self._unknown or ["The file is empty of output."]))
        warnings = list(dict.fromkeys([*self._damaged, *self._warnings, *self._unknown]))
        if len(warnings) > limits.WARNINGS:
            warnings[limits.WARNINGS :] = ["There are more warnings; these are the first."]
        outputs = tuple(self.outputs)
        damaged = tuple(self._damaged)
        return Reading(
            outputs[0].format,
            outputs,
            tuple(warnings),
            damaged,
            self._damaged_formats,
            tuple(self._unknown),
            self._damaged_hosts,
            tuple(dict.fromkeys(self.addressed)),
            tuple(dict.fromkeys(self.headed)),
        )


def _at(place: str | None, message: str) -> str:
    return f"{place}: {message}" if place else message


def _first_of(messages: list[str]) -> str:
    more = f" ({len(messages) - 1} more could not be read.)" if len(messages) > 1 else ""
    return messages[0] + more
