"""What was changed in the table of requirements, and saving it: all of it, or nothing.

Each row posts what it showed. So only a field that was really changed is read, and a colleague's
change to the same row is noticed.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from acceptance.accounts.actors import Actor
from acceptance.common.errors import Refused
from acceptance.editor import drafts, plain_errors
from acceptance.editor.drafts import Document
from acceptance.editor.items import Item, artifact_of, is_mandatory, name_of
from acceptance.editor.sections import SECTIONS
from acceptance.trials.models import Side
from evidence.documents.model import document_from
from evidence.plan import limits, wording
from evidence.plan.obstacles import misfit
from evidence.plan.questions import NOT_JUDGED, only_reported, questions, stages_by_metric
from evidence.plan.requirement import Requirement
from evidence.plan.retyping import Mistyped, retyped
from evidence.plan.sheet_rows import UNSETTLED

_FIELDS = (*limits.NAMES, "source", "source_note", "owner", "mandatory")
_INCOMPLETE = "The form is incomplete. Copy what you typed and reload the page."


@dataclass
class RowEdit:
    id: str
    #: Of the row as it was shown.
    revision: str
    #: Only the fields that were changed, by their names.
    typed: dict[str, str]
    errors: dict[str, str] = field(default_factory=dict)
    #: Where the row now stands. None if a colleague has removed it.
    place: int | None = None


class Unsaved(Refused):
    """Some rows have errors."""


def as_shown(place: int, item: Item, texts: Mapping[str, str]) -> str:
    """The value of a row's hidden field."""
    return json.dumps([place, name_of("requirements", item), drafts.revision(item), texts])


def edits_in(rows: list[str], posted: Mapping[str, str]) -> list[RowEdit]:
    edits = []
    for row in rows:
        try:
            place, name, revision, shown = json.loads(row)
            before = {key: str(shown[key]) for key in _FIELDS if key in shown}
        except (ValueError, TypeError, RecursionError):
            raise Refused(_INCOMPLETE) from None
        typed = {}
        for key, text in before.items():
            # A box that is not ticked is not sent.
            now = " ".join(
                posted.get(f"r{place}-{key}", "" if key == "mandatory" else text).split()
            )
            if now != text:
                typed[key] = now
        if typed:
            edits.append(RowEdit(str(name), str(revision), typed))
    return edits


def find_rows(document: Document, edits: list[RowEdit]) -> None:
    places = {name_of("requirements", one): at for at, one in enumerate(document["requirements"])}
    for edit in edits:
        edit.place = places.get(edit.id)


def save(actor: Actor, edits: list[RowEdit], answer: str = "") -> int | None:
    """Also takes an answer to a row's question, and returns that row's place."""
    with drafts.changing(actor) as document:
        find_rows(document, edits)
        rows = document["requirements"]
        revisions = list(map(drafts.revision, rows))
        answered = _settle(document, revisions, answer) if answer else None
        for edit in edits:
            if edit.place is not None:
                _apply(document, edit, edit.place, is_stale=revisions[edit.place] != edit.revision)
        if any(edit.errors or edit.place is None for edit in edits):
            raise Unsaved
    return answered


def _settle(document: Document, revisions: list[str], answer: str) -> int:
    """An answer is named by what its row was, and by what it then is."""
    seen, _, chosen = answer.partition(" ")
    rows = document["requirements"]
    if chosen in revisions:
        return revisions.index(chosen)  # as when it is sent twice
    if seen in revisions:
        place = revisions.index(seen)
        for question in questions(rows[place], stages_by_metric(rows)):
            for offered in (one for one in question.answers if drafts.revision(one.item) == chosen):
                rows[place] = offered.item
                drafts.add_stages_of(document, [offered.item])
                return place
    raise Refused("The draft has changed meanwhile. Look at that row again.")


def _apply(document: Document, edit: RowEdit, place: int, *, is_stale: bool) -> None:
    item, typed = document["requirements"][place], dict(edit.typed)
    artifact = artifact_of(document, item)
    if artifact and (owner := typed.pop("owner", "")) in Side.values:
        artifact["owner"] = owner
    try:
        new = edited(item, typed)
    except Mistyped as mistyped:
        new, edit.errors = None, dict(mistyped.errors)
    if typed and is_stale and new != item:
        now = wording.describe_typed(item) or "It has no limit"
        if source := wording.SOURCES.get(item.get("source") or ""):
            now += f", from the {source.lower()}"
        edit.errors = {
            next(iter(typed)): (
                f"A colleague changed this row meanwhile. It now reads: {now}. "
                "Saving again puts what you typed over that."
            )
        }
    elif new is not None:
        document["requirements"][place] = new


def edited(item: Item, typed: Mapping[str, str]) -> Item:
    texts = {name: text for name, text in typed.items() if name in limits.NAMES}
    new = retyped(item, texts) if texts else dict(item)
    for key in (key for key in ("source", "source_note", "owner") if key in typed):
        if typed[key]:
            new[key] = typed[key]
        else:
            new.pop(key, None)
    first = next(iter(texts), limits.limits_of(item)[0].name)
    if not typed.get("mandatory", is_mandatory(item)):
        if is_mandatory(item):
            return only_reported(new).item
        if _has_a_limit(new) or new.get("source"):
            name = first if _has_a_limit(new) else "source"
            raise Mistyped(
                {name: "This row is only reported. Tick Mandatory, or leave this empty."}
            )
        return new
    if "mandatory" in typed:
        new = _made_mandatory(new)
    errors = {}
    if (texts or "mandatory" in typed) and not _has_a_limit(new):
        errors[first] = "A mandatory requirement needs a limit. Type one, or untick Mandatory."
    elif texts and (problems := [p for p in _problems(new) if p not in set(_problems(item))]):
        errors[first] = " ".join(problems)
    if typed.keys() & {"source", "mandatory"} and new.get("source") not in wording.SOURCES:
        errors["source"] = "Choose where the threshold comes from."
    if errors:
        raise Mistyped(errors)
    return new


def _has_a_limit(item: Item) -> bool:
    return not item.keys().isdisjoint((*limits.KEYS, "warn"))


def _made_mandatory(item: Item) -> Item:
    new = {key: value for key, value in item.items() if key not in ("informational", "notes")}
    notes = {name: text for name, text in (item.get("notes") or {}).items() if name != NOT_JUDGED}
    return new | {"notes": notes} if notes else new


def _problems(item: Item) -> Iterator[str]:
    """With its limits. What else the row still lacks does not keep them from being saved."""
    section = SECTIONS["requirements"]
    whole = {"metric": "-"} | ({} if item.get("metric") == "attested" else {"stage": "-"})
    whole |= {key: value for key, value in item.items() if value is not None and key != UNSETTLED}
    whole |= {"source": "specification"}
    problems = section.problems(whole)
    for problem in problems:
        yield plain_errors.in_words(plain_errors.split(problem)[1], section.labels)
    if not problems and (why := misfit(document_from(Requirement, whole))):
        yield why
