"""A run's summary as three texts, so that judging loads only the first.

A line is a field's name and its JSON, with tabs between the items. Most of what one run says,
another has said, so an item is parsed once and then shared. That is what keeps an order small.
"""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cache, lru_cache
from operator import call
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter

from evidence.measuring.facts import JUDGED
from evidence.measuring.figures import Figures, Measurement
from evidence.measuring.measured import MeasuredRun
from evidence.views.summary import RunSummary

_MEASURED = [one.name for one in fields(MeasuredRun) if one.name != "measurements"]
_SHOWN = [one.name for one in fields(RunSummary)][len(fields(MeasuredRun)) :]
_COLUMNS = [one.name for one in fields(Figures)]
_BESIDE_FIGURES = [one.name for one in fields(Measurement)][1:]
_TYPES = {"requirement": str} | {
    name: hint
    for owner in (RunSummary, Figures, Measurement)
    for name, hint in get_type_hints(owner, include_extras=True).items()
}
#: These are kept item by item.
_LISTS = {name for name in _MEASURED if get_origin(_TYPES[name]) is tuple}


class Packed(NamedTuple):
    #: All that a verdict rests on.
    judged: str
    #: Every fact, and the conditions that the cards ran in.
    described: str
    #: What only the pages of this run show.
    shown: str


def pack(summary: RunSummary) -> Packed:
    facts = tuple(fact for fact in summary.facts if fact.metric in JUDGED)
    judged = replace(summary, facts=facts, conditions=())
    return Packed(
        "\n".join((*_lines(judged, _MEASURED), *_measurement_lines(summary))),
        "\n".join(_lines(summary, ["facts", "conditions"])),
        "\n".join(_lines(summary, _SHOWN)),
    )


def _lines(summary: RunSummary, names: list[str]) -> Iterator[str]:
    for name in names:
        value = getattr(summary, name)
        items = value if name in _LISTS else [value]
        yield name + "\t" + "\t".join(_json(name, item) for item in items)


def _measurement_lines(summary: RunSummary) -> Iterator[str]:
    for requirement, one in summary.measurements.items():
        items = [
            _json("requirement", requirement),
            *(_json(name, getattr(one.figures, name)) for name in _COLUMNS),
            *(_json(name, getattr(one, name)) for name in _BESIDE_FIGURES),
        ]
        yield "measurements\t" + "\t".join(items)


def _json(name: str, value: Any) -> str:
    return _adapter(name).dump_json(value, exclude_defaults=True).decode()


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_args(_TYPES[name])[0] if name in _LISTS else _TYPES[name])


class Unpacker:
    """It remembers the latest items, so give it a node's runs one after another."""

    def __init__(self) -> None:
        self._fields = {name: _reader(name) for name in (*_MEASURED, *_SHOWN)}
        self._items = [_reader(name) for name in ("requirement", *_COLUMNS, *_BESIDE_FIGURES)]

    def unpack(self, *texts: str) -> RunSummary:
        """From the first one, two or three of a run's texts."""
        found: dict[str, Any] = {"measurements": {}}
        for line in "\n".join(texts).split("\n"):
            name, _, rest = line.partition("\t")
            if name == "measurements":
                requirement, *items = map(call, self._items, rest.split("\t"))
                figures = Figures(*items[: len(_COLUMNS)])
                found[name][requirement] = Measurement(figures, *items[len(_COLUMNS) :])
            else:
                found[name] = self._fields[name](rest)
        return RunSummary(**found)


def _reader(name: str) -> Callable[[str], Any]:
    parse = _adapter(name).validator.validate_json
    if name not in _LISTS:
        return parse if name in _SHOWN else lru_cache(256)(parse)
    item = lru_cache(4096)(parse)
    return lru_cache(64)(lambda line: tuple(map(item, line.split("\t"))) if line else ())
