"""A run's summary as three texts, so that judging loads only the first.

A line is a field's name and its JSON, with tabs between the items. Most of what one run says,
another has said, so an item is parsed once and then shared. That is what keeps an order small.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from datetime import datetime
from functools import cache, lru_cache
from operator import call
from typing import Any, NamedTuple, cast, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter

from acceptance.common.compression import compressed, decompressed
from evidence.cards import Card
from evidence.columns import Coded
from evidence.measuring.facts import JUDGED, Fact
from evidence.measuring.figures import Figures, Measurement, Subject
from evidence.measuring.measured import MeasuredRun
from evidence.runs.description import RunDescription
from evidence.views.summary import RunSummary

_MEASURED = [one.name for one in fields(MeasuredRun) if one.name != "measurements"]
_SHOWN = [one.name for one in fields(RunSummary)][len(fields(MeasuredRun)) :]
_COLUMNS = [one.name for one in fields(Figures)]
_BESIDE_FIGURES = [one.name for one in fields(Measurement)][1:]
_TYPES: dict[str, Any] = {"requirement": str} | {
    name: hint
    for owner in (RunSummary, Figures, Measurement)
    for name, hint in get_type_hints(owner, include_extras=True).items()
}
#: These are kept item by item.
_LISTS = {name for name in _MEASURED if get_origin(_TYPES[name]) is tuple}
_OF_A_FACT = get_type_hints(Fact)
_Tuple: Any = tuple
#: For each field of a fact, its distinct values and each fact's code.
_FACTS: TypeAdapter[Any] = TypeAdapter(
    _Tuple[*(_Tuple[_Tuple[hint, ...], list[int]] for hint in _OF_A_FACT.values())]
)
_ANY_RUN = RunDescription.model_construct(id="", stage="", started=None)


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
        if name == "facts":
            yield f"facts\t{_facts_line(value)}"
            continue
        items = value if name in _LISTS else [value]
        yield name + "\t" + "\t".join(_json(name, item) for item in items)


def _facts_line(facts: Sequence[Fact]) -> str:
    """They are the bulk of a run, and repeat a few cards and texts, so each column is coded."""
    columns = (Coded.of([getattr(fact, name) for fact in facts]) for name in _OF_A_FACT)
    coded = [(column.values, column.codes.tolist()) for column in columns]
    return _FACTS.dump_json(tuple(coded), exclude_defaults=True).decode()


def _facts(line: str) -> tuple[Fact, ...]:
    columns = (map(values.__getitem__, codes) for values, codes in _FACTS.validate_json(line))
    return tuple(map(Fact, *columns))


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
        self._items = [_reader(name) for name in (*_COLUMNS, *_BESIDE_FIGURES)]
        self._requirement = _reader("requirement")

    def unpack(self, *texts: str) -> RunSummary:
        """From the first one, two or three of a run's texts."""
        lines, measurements = {}, {}
        for line in (line for text in texts for line in text.split("\n")):
            name, _, rest = line.partition("\t")
            if name == "measurements":
                requirement, _, rest = rest.partition("\t")
                measurements[self._requirement(requirement)] = compressed(rest)
            else:
                lines[name] = rest
        found = {name: self._fields[name](line) for name, line in lines.items()}
        return RunSummary(measurements=_Measurements(measurements, self._items), **found)


class _Measurements(Mapping[str, Measurement]):
    """Each is parsed when it is first asked for, and most are not.

    Until then it is compressed: as text, those of 1,024 servers would take 150 MB.
    """

    def __init__(self, lines: dict[str, Any], readers: list[Callable[[str], Any]]) -> None:
        self._own, self._readers = lines, readers

    def __getitem__(self, requirement: str) -> Measurement:
        if isinstance(one := self._own[requirement], bytes):
            items = list(map(call, self._readers, decompressed(one).split("\t")))
            one = Measurement(Figures(*items[: len(_COLUMNS)]), *items[len(_COLUMNS) :])
            self._own[requirement] = one
        return cast(Measurement, one)

    def __contains__(self, requirement: object) -> bool:
        return requirement in self._own

    def __iter__(self) -> Iterator[str]:
        return iter(self._own)

    def __len__(self) -> int:
        return len(self._own)


def _description(line: str) -> RunDescription:
    """It was checked when the run was read. Doing so again would take a third of the loading."""
    given = json.loads(line)
    given |= {
        key: datetime.fromisoformat(given[key]) for key in given.keys() & {"started", "ended"}
    }
    given |= {key: tuple(value) for key, value in given.items() if isinstance(value, list)}
    return _ANY_RUN.model_copy(update=given)


def _with_shared_cards(subjects: Coded[Subject]) -> Coded[Subject]:
    """A matrix names each card in fourteen pairs."""
    cards: dict[Card, Card] = {}
    shared = (
        one._replace(cards=tuple(cards.setdefault(card, card) for card in one.cards))
        for one in subjects.values
    )
    return Coded(subjects.codes, tuple(shared))


def _reader(name: str) -> Callable[[str], Any]:
    parse = _adapter(name).validator.validate_json
    if name == "run":
        return _description
    if name == "facts":
        return lru_cache(64)(_facts)
    if name == "subjects":
        return lru_cache(4096)(lambda line: _with_shared_cards(parse(line)))
    if name not in _LISTS:
        return parse if name in _SHOWN else lru_cache(256)(parse)
    item = lru_cache(4096)(parse)
    return lru_cache(64)(lambda line: tuple(map(item, line.split("\t"))) if line else ())
