"""Every difference between two versions of a plan, in words.

It walks the signed documents and names no key that it looks for, so a new key is shown too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evidence.hosts import name_some
from evidence.plan import cells, wording
from evidence.plan.label_words import label_name
from evidence.plan.loosening import Effect, Place, effect_of, effect_of_a_move
from evidence.plan.schema import Plan
from evidence.units import quantity_or_none, show_value, unit_of

#: What one item of each section is called, and the keys that tell it from the others.
_ITEMS = {
    "requirements": ("", ("id",)),
    "stages": ("Stage", ()),
    "artifacts": ("Artifact", ("id",)),
    "schedules": ("Schedule", ("id",)),
    "tranches": ("Tranche", ("name",)),
    "analyses": ("Analysis", ("kind", "stage")),
    "patterns": ("Line pattern for", ("metric",)),
    "references": ("Reference table", ()),
    "slots": ("", ("node", "bus_id")),
}
#: What holds where a plan does not state these.
_USUAL = {
    "requirements": {"each": "node", "statistic": "every", "informational": False},
    "stages": {"repeats": 1, "reruns": 0, "ok_exit_codes": [0]},
}
_PROSE = (
    *("title", "method", "purpose", "command", "description", "source_note"),
    *("acceptance_words", "payment_milestone"),
)
_LONG_LIST = 8


@dataclass(frozen=True)
class Change:
    place: Place
    #: "L-1 Bandwidth of every pair"
    subject: str
    #: "350 → 300 GB/s"
    words: str
    effect: Effect = Effect.NONE

    def __str__(self) -> str:
        return f"{self.subject}: {self.words}"

    @property
    def requirement_id(self) -> str | None:
        return self.place[1] if self.place[0] == "requirements" and self.place[1:] else None


def differences(old: Plan, new: Plan) -> list[Change]:
    before, after = _by_names(old), _by_names(new)
    moves, found = _moves(old, new), []
    for place, was, now in _differing(before, after, ()):
        is_of_a_tranche = place[0] == "tranches" and place[2:] == ("nodes",)
        if is_of_a_tranche and _only_moved(place[1], old, new, moves):
            continue
        subject, keys = _subject(place, before, after)
        if isinstance(was, _Order):
            words = f"in another order: {', '.join(now)}"
        elif place[0] in _ITEMS and len(place) == 2:
            whole = _whole(place, new if was is None else old, now if was is None else was)
            words = f"{'added' if was is None else 'removed'} ({whole})"
        else:
            words = _replaced(place, keys, was, now, _is_sole_bound(place, before, after))
        found.append(Change(place, subject, words, effect_of(place, old, new)))
    for (source, target), nodes in moves.items():
        words = f"{name_some(nodes, 20)} move{'s' * (len(nodes) == 1)} from {source} to {target}"
        found.append(
            Change(("tranches", source, "nodes"), "Tranches", words, effect_of_a_move(new))
        )
    return found


def _moves(old: Plan, new: Plan) -> dict[tuple[str, str], list[str]]:
    """The nodes that change tranche, by where from and where to. A renamed tranche has none."""
    was, now = old.tranche_of, new.tranche_of
    lasting = {one.name for one in old.tranches} & {one.name for one in new.tranches}
    moves: dict[tuple[str, str], list[str]] = {}
    for node, source in was.items():
        target = now.get(node, source)
        if source != target and lasting & {source, target}:
            moves.setdefault((source, target), []).append(node)
    return moves


def _only_moved(
    name: str, old: Plan, new: Plan, moves: Mapping[tuple[str, str], list[str]]
) -> bool:
    """Whether the moves say all that happens to this tranche's nodes."""
    had, has = ({n for n, own in plan.tranche_of.items() if own == name} for plan in (old, new))
    return had != has and had ^ has <= {node for nodes in moves.values() for node in nodes}


class _Order(list[str]):
    """The names that both versions have, as one of them lists them."""


def _by_names(plan: Plan) -> dict[str, Any]:
    """Its lists as mappings, so that an item is compared with the one of the same name."""
    document = plan.as_written()
    for holder in (document, document["system"]):
        for section in (key for key in holder if key in _ITEMS and _ITEMS[key][1]):
            named: dict[str, Any] = {}
            for item in holder[section]:
                name = " ".join(item[key] for key in _ITEMS[section][1])
                while name in named:
                    name += "′"
                named[name] = item
            holder[section] = named
    if cables := document["system"].get("cables"):
        document["system"]["cables"] = cables.split("\n")
    return document


def _differing(was: Any, now: Any, place: Place) -> Iterator[tuple[Place, Any, Any]]:
    """None stands for what a version does not have."""
    if was == now and not isinstance(was, dict):
        return
    is_an_item = len(place) == 2 and place[0] in _ITEMS
    is_one_value = place[-1:] in (("nodes",), ("spread",)) and not _is_own_word(place)
    are_mappings = all(isinstance(one, dict | None) for one in (was, now)) and (was or now)
    if not are_mappings or is_one_value or (is_an_item and None in (was, now)):
        if was != now:
            yield place, was, now
        return
    was, now = was or {}, now or {}
    for key in {**now, **was}:
        yield from _differing(was.get(key), now.get(key), (*place, key))
    is_listed = place == ("system", "slots") or (len(place) == 1 and place[0] in _ITEMS)
    orders = _Order(key for key in was if key in now), _Order(key for key in now if key in was)
    if is_listed and place != ("references",) and orders[0] != orders[1]:
        yield place, *orders


def _is_own_word(place: Place) -> bool:
    """Its last key is a name that the parties chose, such as a label or a stage."""
    if len(place) in (2, 3) and place[0] in _ITEMS:
        return len(place) == 2 or place[0] == "references"
    return len(place) > 1 and place[-2] in cells.PAIRS


def _subject(place: Place, before: dict[str, Any], after: dict[str, Any]) -> tuple[str, Place]:
    """And the rest of the way to the value."""
    section = place[0]
    if section not in _ITEMS or len(place) == 1:
        return wording.capital(wording.key_name(section)), place[1:]
    if section == "stages":
        return f"Stage {wording.stage_title(place[1])}", place[2:]
    if section == "analyses":
        kind, _, stage = place[1].partition(" ")
        return f"{wording.ANALYSES[kind]} in stage {wording.stage_title(stage)}", place[2:]
    if section == "patterns":
        return f"Line pattern for {wording.value_name('metric', place[1])}", place[2:]
    if section != "requirements":
        return f"{_ITEMS[section][0]} {place[1]}", place[2:]
    item = after[section].get(place[1]) or before[section][place[1]]
    return f"{place[1]} {item.get('title') or wording.metric_title(item['metric'])}", place[2:]


def _is_sole_bound(place: Place, *documents: dict[str, Any]) -> bool:
    if place[0] != "requirements" or len(place) != 3:
        return False
    return all(one[place[0]][place[1]].keys() & cells.BOUNDS == {place[2]} for one in documents)


def _whole(place: Place, plan: Plan, item: Mapping[str, Any]) -> str:
    said = _ITEMS[place[0]][1]
    sentence = []
    if place[0] == "requirements":
        rule = next(one for one in plan.requirements if one.id == place[1])
        criterion = wording.describe_criterion(rule)
        sentence = [f"{wording.describe_quantity(rule)}: {criterion[0].lower()}{criterion[1:]}"]
        said = ("id", "title", "metric", "each", "statistic", *cells.BOUNDS)
    rest = (
        f"{key} {value}"
        if place[0] == "references"
        else f"{wording.key_name(key)} {_text(key, value)}"
        for key, value in item.items()
        if key not in said
    )
    return "; ".join((*sentence, *rest)) or "with no settings"


def _replaced(place: Place, keys: Place, was: Any, now: Any, is_sole_bound: bool) -> str:
    key = "" if _is_own_word(place) else place[-1]
    own_word = label_name(place[-1]) if place[-2:-1] in (("where",), ("except",)) else place[-1]
    names = [*map(wording.key_name, keys[:-1]), wording.key_name(key) or own_word][: len(keys)]
    if (usual := _USUAL.get(place[0], {}).get(key)) not in (was, now):
        was, now = (usual if one is None else one for one in (was, now))
    are_lists = isinstance(was, list) and isinstance(now, list)
    if are_lists and (key == "cables" or max(len(was), len(now)) > _LONG_LIST):
        return " ".join((*names, _in_long_list(key, was, now)))
    before, after = _text(key, was), _text(key, now)
    if before == after:
        before, after = repr(was), repr(now)
    number, _, unit = before.partition(" ")
    has_one_unit = unit and after.partition(" ")[2] == unit
    if key in (*cells.BOUNDS, "duration", "window", "warm_up") and has_one_unit:
        before = number
    elif key in cells.BOUNDS:
        after += _converted(was, now)
    return " ".join((*([] if is_sole_bound else names), f"{before} → {after}"))


def _converted(was: Any, now: Any) -> str:
    """The new limit in the old one's unit: 340 Gbps looks near 350 GB/s, and is an eighth of it."""
    old, new = quantity_or_none(str(was)), quantity_or_none(str(now))
    if not (old and new and old.unit and old.dimension == new.dimension):
        return ""
    factor = unit_of(old.unit).factor
    if factor == unit_of(new.unit).factor:
        return ""
    return f" ({show_value(float(new.amount / factor), old.unit)})"


def _in_long_list(key: str, was: Sequence[Any], now: Sequence[Any]) -> str:
    had, has = set(was), set(now)
    gone, come = [one for one in was if one not in has], [one for one in now if one not in had]
    parts = [f"{how} {_text(key, own)}" for how, own in (("less", gone), ("plus", come)) if own]
    return "; ".join(parts) or f"rearranged as {_text(key, now)}"


def _text(key: str, value: Any) -> str:
    if value is None:
        return "not stated"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if key == "spread" or (key == "nodes" and isinstance(value, dict)):
        return cells.to_text(key, value)
    if isinstance(value, dict):
        return ", ".join(f"{name} {_text('', own)}" for name, own in value.items()) or "none"
    if isinstance(value, list | tuple):
        value = map(wording.stage_title, value) if key == "stage" else value
        return cells.to_text("one_of", list(value)) or "none"
    text = wording.value_name(key, str(value))
    if key in cells.BOUNDS:
        text = text.replace("degC", "°C")
    return f"“{text}”" if key in _PROSE or not text.strip() else text
