"""The draft's requirements as one table, grouped by stage."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from acceptance.editor import drafts
from acceptance.editor.drafts import Document
from acceptance.editor.items import Item, artifact_of, is_mandatory, stages_in
from acceptance.editor.sections import OWNERS, SECTIONS
from acceptance.editor.table_edits import RowEdit, as_shown
from acceptance.trials.stage_groups import by_stage
from evidence.documents.model import document_from
from evidence.documents.tree import schema_key
from evidence.errors import InvalidDocument
from evidence.metrics import metric_named
from evidence.plan import wording
from evidence.plan.differences import Change
from evidence.plan.limits import KEYS, Limit, limits_of
from evidence.plan.loosening import Effect
from evidence.plan.questions import questions, stages_by_metric
from evidence.plan.requirement import Requirement
from evidence.plan.sheet_columns import CRITERION

#: With about six fields in a row, a page stays well within Django's limit on a form's fields.
ROWS_ON_A_PAGE = 500


class Field(NamedTuple):
    """Plain data, since thousands of Django's form fields take seconds to show."""

    name: str
    label: str
    #: What the draft has, and what the person typed in its place.
    saved: str
    value: str
    error: str
    choices: Sequence[tuple[str, str]] = ()
    suffix: str = ""
    hint: str = ""
    is_text: bool = False


@dataclass
class Row:
    place: int
    item: Item
    #: None while it is unfinished.
    rule: Requirement | None
    artifact: Item | None
    #: Each with its answers: their words, and the revision of the row that they give.
    questions: list[tuple[str, list[tuple[str, str]]]]
    problems: list[str]
    edit: RowEdit | None = None
    changes: list[Change] = field(default_factory=list)

    @property
    def id(self) -> str:
        return str(self.item.get("id") or "")

    @property
    def title(self) -> str:
        return self.item.get("title") or wording.metric_title(self.item.get("metric") or "")

    @property
    def quantity(self) -> str:
        if self.rule:
            return wording.describe_quantity(self.rule)
        return wording.describe_typed({k: v for k, v in self.item.items() if k in wording.CHOOSING})

    @property
    def meaning(self) -> str:
        return "" if self.is_attested else wording.metric_meaning(self.item.get("metric") or "")

    @property
    def is_attested(self) -> bool:
        return self.item.get("metric") == "attested"

    @property
    def tone(self) -> str:
        if any(change.effect is Effect.LOOSENED for change in self.changes):
            return "fail"
        return "warn" if self.changes or self.rule is None else ""

    @property
    def notes(self) -> list[tuple[str, str]]:
        return list((self.item.get("notes") or {}).items())

    @cached_property
    def revision(self) -> str:
        return drafts.revision(self.item)

    @cached_property
    def limits(self) -> list[Field]:
        typed = self.edit.typed if self.edit else ()
        return [
            self._field(one.name, one.label, one.text, one.choices)._replace(
                suffix=one.suffix, hint=self._hint(one), is_text=not one.is_numeric
            )
            for one in limits_of(self.item, also=typed)
        ]

    @cached_property
    def source(self) -> Field:
        saved = schema_key(str(self.item.get("source") or ""))
        return self._field("source", "Source", saved, {"": "—", **wording.SOURCES})

    @cached_property
    def source_note(self) -> Field:
        return self._field("source_note", "Clause or reference", self.item.get("source_note") or "")

    @cached_property
    def owner(self) -> Field:
        saved = schema_key(str((self.artifact or self.item).get("owner") or ""))
        return self._field(
            "owner", "Owed by", saved, OWNERS if self.artifact else {"": "—"} | OWNERS
        )

    @cached_property
    def mandatory(self) -> Field:
        return self._field("mandatory", "Mandatory", "on" if is_mandatory(self.item) else "")

    @property
    def fields(self) -> list[Field]:
        return [*self.limits, self.source, self.source_note, self.owner, self.mandatory]

    @property
    def shown(self) -> str:
        texts = {one.name.partition("-")[2]: one.saved for one in self.fields}
        return as_shown(self.place, self.item, texts)

    def _field(self, key: str, label: str, saved: str, choices: Mapping[str, str] = {}) -> Field:
        saved = " ".join(saved.split())
        value = self.edit.typed.get(key, saved) if self.edit else saved
        error = self.edit.errors.get(key, "") if self.edit else ""
        # A list that lacked its own value would change it unasked.
        unlisted = {saved: saved} if choices and saved not in choices else {}
        options = list({**choices, **unlisted}.items())
        return Field(f"r{self.place}-{key}", label, saved, value, error, options)

    def _hint(self, limit: Limit) -> str:
        if limit.text:
            return ""
        if not is_mandatory(self.item):
            return "None"
        if limit.name == CRITERION:
            return "Such as ≥ 350"
        is_known = limit.unit or metric_named(self.item.get("metric") or "").meaning
        return "With its unit" if limit.is_numeric and not is_known else "Fill in"


def rows_of(document: Document, edits: Sequence[RowEdit] = ()) -> list[Row]:
    """In the order of their stages."""
    stages = stages_by_metric(document["requirements"])
    rows = [_row(document, at, item, stages) for at, item in enumerate(document["requirements"])]
    for edit in edits:
        if edit.place is not None:
            rows[edit.place].edit = edit
    return [row for _, own in grouped(document, rows) for row in own]


def grouped(document: Document, rows: Sequence[Row]) -> list[tuple[str, list[Row]]]:
    return by_stage(rows, lambda row: stages_in(row.item), document["stages"])


def _row(document: Document, place: int, item: Item, stages: Mapping[str, list[str]]) -> Row:
    rule, asked, problems = None, [], []
    with suppress(InvalidDocument):
        rule = document_from(Requirement, item)
    if rule is None:
        blanks = {key for key, value in item.items() if value is None}
        asked = [] if blanks else list(questions(item, stages))
        if blanks and blanks <= {*KEYS}:
            problems = ["Its threshold is left for you to fill in."]
        elif not asked:
            problems = SECTIONS["requirements"].still_to_do(item)
    offered = [
        (one.words, [(answer.words, drafts.revision(answer.item)) for answer in one.answers])
        for one in asked
    ]
    return Row(place, item, rule, artifact_of(document, item), offered, problems)
