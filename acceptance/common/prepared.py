"""A query whose SQL is built once. On the upload path, building took longer than running."""

import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.query import ModelIterable

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class _Slot:
    name: str


def slot(name: str) -> Any:
    """Stands in a filter for the value that is given under this name."""
    return RawSQL("%s", [_Slot(name)])


class Prepared(threading.local, Generic[Row]):
    def __init__(self, build: Callable[[], QuerySet[Row]]) -> None:
        self._build = build
        self._compiler: Any = None

    def first(self, **values: str | uuid.UUID) -> Row | None:
        if getattr(self._compiler, "connection", None) is not connections[DEFAULT_DB_ALIAS]:
            self._rows = self._build()
            self._compiler = compiler = self._rows.query.get_compiler(DEFAULT_DB_ALIAS)
            self._sql, self._slots = compiler.as_sql()
            vars(self._rows.query)["get_compiler"] = lambda **_: compiler
        given = {k: one.hex if isinstance(one, uuid.UUID) else one for k, one in values.items()}
        filled = [given[one.name] if isinstance(one, _Slot) else one for one in self._slots]
        vars(self._compiler)["as_sql"] = lambda: (self._sql, filled)
        found: list[Row] = list(ModelIterable(self._rows))
        return found[0] if found else None
