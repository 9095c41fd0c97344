"""Keeps a large order's measured runs small: most of what one says, another has said."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from evidence.columns import Coded, compact
from evidence.measuring.figures import Figures, Measurement
from evidence.measuring.measured import MeasuredRun

Measured = TypeVar("Measured", bound=MeasuredRun)
Value = TypeVar("Value")


class Sharing:
    def __init__(self) -> None:
        #: Kinds are kept apart, because a named tuple equals any tuple of the same parts.
        self._known: dict[str, dict[Any, Any]] = {}

    def shared(self, run: Measured) -> Measured:
        """An equal run, made of the objects of earlier ones wherever it can be."""
        return replace(
            run,
            files=self._each("files", run.files),
            facts=self._each("facts", run.facts),
            cards={node: self._each("cards", cards) for node, cards in run.cards.items()},
            measurements={id: self._measurement(one) for id, one in run.measurements.items()},
        )

    def _each(self, kind: str, values: tuple[Value, ...]) -> tuple[Value, ...]:
        known = self._known.setdefault(kind, {})
        return tuple(known.setdefault(value, value) for value in values)

    def _measurement(self, one: Measurement) -> Measurement:
        columns = (self._column(f.name, getattr(one.figures, f.name)) for f in fields(Figures))
        return replace(one, figures=Figures(*columns), sources=self._each("sources", one.sources))

    def _column(self, name: str, column: Any) -> Any:
        if not isinstance(column, Coded):
            return compact(column)
        known = self._known.setdefault(f"columns of {name}", {})
        coded = Coded(compact(column.codes), self._each(name, column.values))
        return known.setdefault((id(coded.codes), coded.values), coded)
