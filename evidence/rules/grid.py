"""A requirement's figures for many nodes and labels, as arrays: a fleet has millions."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

from evidence.rules.figures import Figure, Point, Source, Split, Subject
from evidence.units import exact, unit_of


def _packed(array: NDArray[Any]) -> str:
    np.save(file := io.BytesIO(), array)
    return base64.b64encode(file.getvalue()).decode()


Array = Annotated[
    np.ndarray,
    PlainValidator(lambda text: np.load(io.BytesIO(base64.b64decode(text)))),
    PlainSerializer(_packed),
]


@dataclass(frozen=True, eq=False)
class Grid:
    """Each cell stands for one node's figure at one split, and can be turned into it exactly."""

    nodes: tuple[str, ...]
    splits: tuple[Split, ...]
    unit: str | None
    source: Source
    #: By plane, node and split; NaN where there is no cell. The mean of the first two planes is
    #: the statistic or the median. Under `every`, two more hold the lowest and highest value.
    #: One plane is enough where every cell has one value.
    values: Array
    lines: Array
    sound: bool = True

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {node: row for row, node in enumerate(self.nodes)}

    @cached_property
    def column_of(self) -> dict[Split, int]:
        return {split: column for column, split in enumerate(self.splits)}

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        present: NDArray[np.bool_] = ~np.isnan(self.values[0])
        return present

    @property
    def middle(self) -> tuple[int, int]:
        return 0, min(1, len(self.values) - 1)

    @property
    def judged(self) -> list[tuple[int, int]]:
        """For each value that is judged in a cell, the two planes whose mean it is."""
        return [(2, 2), (3, 3)] if len(self.values) == 4 else [self.middle]

    def amount(self, planes: tuple[int, int], row: int, column: int) -> Fraction:
        total = exact(self.values[planes[0], row, column]) + exact(
            self.values[planes[1], row, column]
        )
        return total / 2 * unit_of(self.unit).factor

    def figure(self, row: int, column: int) -> Figure:
        def source(plane: int) -> Source:
            line = int(self.lines[plane, row, column])
            return Source(self.source.file, line or None, self.source.member)

        node, split = self.nodes[row], self.splits[column]
        points = (Point(source(own[0]), self.amount(own, row, column)) for own in self.judged)
        return Figure(
            Subject(node),
            node + "".join(f", {label} {text}" for label, text in split if text),
            split,
            (node,),
            tuple(points),
            self.amount(self.middle, row, column),
            self.unit,
            source(0),
            sound=self.sound,
        )

    def extremes(self) -> Iterator[Figure]:
        for plane, pick in ((self.judged[0][0], np.nanargmin), (self.judged[-1][0], np.nanargmax)):
            yield self.figure(*divmod(int(pick(self.values[plane])), len(self.splits)))
