"""The parts of a draft. Colleagues share it, so a part is found by its name, not by its place."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from acceptance.common.errors import Refused
from acceptance.editor import drafts
from acceptance.editor.drafts import Document
from acceptance.editor.sections import SECTIONS
from evidence.hosts import expand_hosts
from evidence.plan.profiles import ring

Item = dict[str, Any]
LISTS = ("requirements", "artifacts", "analyses", "schedules", "tranches")
#: A plan has exactly one of each.
SINGLE = ("system", "signing", "certificate")
#: The system's form also edits these keys of the plan itself.
_AT_THE_TOP = ("title", "room", "time_box", "retention")
#: As a starter or a spreadsheet may spell it.
NO = ("", "false", "no", "off", "n", "f", "0")


def items_of(document: Document, section: str) -> list[Item]:
    if section == "stages":
        return [{"name": name, **(stage or {})} for name, stage in document["stages"].items()]
    if section == "system":
        return [document["system"] | {key: document[key] for key in _AT_THE_TOP if key in document}]
    return list(document.get(section) or ()) if section in LISTS else [document.get(section) or {}]


def name_of(section: str, item: Item) -> str:
    """What tells it from the others of its section."""
    if section in SINGLE:
        return section
    if section == "analyses":
        return f"{item.get('kind')} of stage {item.get('stage')}"
    return str(item.get("name" if section in ("stages", "tranches") else "id"))


def stages_in(item: Mapping[str, Any]) -> list[str]:
    names = item.get("stage") or []
    return [names] if isinstance(names, str) else names


def is_mandatory(requirement: Item) -> bool:
    return str(requirement.get("informational") or "").lower() in NO


def artifact_of(document: Document, requirement: Item) -> Item | None:
    artifacts, name = document.get("artifacts") or (), requirement.get("artifact")
    return next((one for one in artifacts if name and one.get("id") == name), None)


def place_of(document: Document, section: str, name: str, revision: str) -> int | None:
    """Where the part that a form was opened on now is. None if it is new, or has been removed."""
    items = items_of(document, section)
    same = (place for place, item in enumerate(items) if drafts.revision(item) == revision)
    named = (place for place, item in enumerate(items) if name_of(section, item) == name)
    return next(same, next(named, None))


def change(document: Document, section: str, name: str, revision: str, item: Item | None) -> None:
    """Replaces the part that a form was opened on, or adds one. None removes it."""
    items, place = items_of(document, section), place_of(document, section, name, revision)
    is_done = (item is None or item in items) if place is None else items[place] == item
    if is_done:
        return  # as when the form is sent twice
    if place is None and name:
        raise Refused("A colleague removed or renamed this meanwhile. Saving again adds it anew.")
    if place is not None and drafts.revision(items[place]) != revision:
        raise Refused("A colleague changed this meanwhile. Going on replaces their change.")
    new_name = name if item is None else name_of(section, item)
    if new_name != name and new_name in (name_of(section, other) for other in items):
        raise Refused(f"The draft already has the {SECTIONS[section].noun} {new_name}.")
    if section == "stages" and place is not None:
        drafts.rename_stage(document, name, new_name)
    place = len(items) if place is None else place
    items[place : place + 1] = [] if item is None else [item]
    _store(document, section, items)


def _store(document: Document, section: str, items: list[Item]) -> None:
    if section == "stages":
        document["stages"] = {
            one["name"]: {k: v for k, v in one.items() if k != "name"} for one in items
        }
    elif section in LISTS:
        document[section] = items
    else:
        [item] = items
        if section == "system":
            _widen_rings(document, item.get("nodes"))
        for key in _AT_THE_TOP if section == "system" else ():
            document.pop(key, None)
            document |= {key: item[key]} if key in item else {}
        document[section] = {k: v for k, v in item.items() if k not in _AT_THE_TOP}


def _widen_rings(document: Document, nodes: Any) -> None:
    """A stage that pairs every node with the next still does so when the nodes change."""
    with suppress(ValueError):  # nodes that are only counted have no pairs
        old, new = ring(expand_hosts(document["system"].get("nodes"))), ring(expand_hosts(nodes))
        for stage in (one for one in document["stages"].values() if one.get("pairs") == old):
            stage["pairs"] = new
