from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from django import forms
from django.utils.text import capfirst

from acceptance.common.forms import StoredFiles, long_text
from acceptance.editor import plain_errors
from acceptance.editor.items import NO, stages_in
from acceptance.editor.names import metric_called, name_for, name_for_stage, stage_called
from acceptance.editor.sections import Ask, Section
from evidence.documents.tree import schema_key
from evidence.plan import cells, sheet_columns, wording
from evidence.plan.analyses import Analysis
from evidence.plan.fields import Nodes, named_nodes
from evidence.plan.profiles import BURN_IN_HOURS, FABRICS, LENGTHS, hardware, plan_for
from evidence.plan.sheet_rows import UNSETTLED, requirements_from
from evidence.plan.spreadsheet import Sheet
from evidence.plan.suggestions import with_versions


def _field(ask: Ask, text: str) -> forms.Field:
    """It can hold its present `text`, so that saving the form leaves that as it is."""
    options: dict[str, Any] = {"label": ask.label, "help_text": ask.hint, "required": False}
    if isinstance(ask.kind, Mapping):
        choices = {"": "—", **ask.kind}
        choices.setdefault(text, choices.get(schema_key(text), text))
        if text != schema_key(text):
            choices.pop(schema_key(text), None)
        return forms.ChoiceField(choices=list(choices.items()), **options)
    if ask.kind == "yes":
        return forms.BooleanField(**options)
    if ask.kind == "lines" or "\n" in text:
        return long_text(rows=2, max_length=500_000, **options)
    listed = (
        {"list": f"{ask.key}-choices", "autocomplete": "off"}
        if ask.key in ("metric", "stage")
        else {}
    )
    return forms.CharField(max_length=5000, widget=forms.TextInput(listed), **options)


class ItemForm(forms.Form):
    """One part of a plan. The plan's own schema judges it."""

    opened_as = forms.CharField(widget=forms.HiddenInput, required=False)
    revision = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(
        self,
        section: Section,
        item: Mapping[str, Any],
        hidden: Mapping[str, str],
        stages: Collection[str],
        **arguments: Any,
    ) -> None:
        self._section, self._asks = section, section.asks
        initial: dict[str, Any] = {
            ask.key: cells.to_text(ask.key, item.get(ask.key)) for ask in self._asks
        }
        initial |= {a.key: initial[a.key].lower() not in NO for a in self._asks if a.kind == "yes"}
        if initial.get("metric"):
            initial["metric"] = name_for(initial["metric"])
        if initial.get("stage"):
            initial["stage"] = ", ".join(name_for_stage(one, stages) for one in stages_in(item))
        self._stages = stages
        super().__init__(initial={**initial, **hidden}, **arguments)
        self.fields |= {ask.key: _field(ask, str(initial[ask.key])) for ask in self._asks}
        for key in (key for key in self.fields if key in item and item[key] is None):
            self.fields[key].help_text = f"Left for you to fill in. {self.fields[key].help_text}"
        self._before = item
        self._notes = {f"note_{n}": name for n, name in enumerate(item.get("notes") or ())}
        for key, name in self._notes.items():
            self.initial[key] = item["notes"][name]
            self.fields[key] = _field(Ask(key, name), str(self.initial[key] or ""))
        #: It begins as what the form does not ask about. Keeping it settles what was unclear.
        self.item = {
            key: value for key, value in item.items() if key not in (*initial, "notes", UNSETTLED)
        }

    @property
    def main(self) -> list[forms.BoundField]:
        return [self[ask.key] for ask in self._section.main]

    @property
    def folds(self) -> Iterator[tuple[str, list[forms.BoundField], bool]]:
        """Each heading with its fields, and whether they hold anything to be seen."""
        for heading, asks in self._section.more.items():
            fields = [self[ask.key] for ask in asks]
            yield heading, fields, any(field.errors or field.value() for field in fields)
        if self._notes:
            yield "Notes, which are never judged", [self[key] for key in self._notes], True

    def clean(self) -> dict[str, Any]:
        typed = {name: self.cleaned_data.get(key) for key, name in self._notes.items()}
        if notes := {name: text.replace("\r\n", "\n") for name, text in typed.items() if text}:
            self.item["notes"] = notes
        for ask in self._asks:
            answer = self.cleaned_data.get(ask.key)
            if isinstance(answer, str):
                answer = answer.replace("\r\n", "\n")
            try:
                if answer and str(answer) == str(self.initial[ask.key]).strip():
                    # Text cannot spell every value, such as a listed name with a comma in it.
                    self.item[ask.key] = self._before[ask.key]
                elif answer:
                    self.item[ask.key] = True if answer is True else self._read(ask.key, answer)
            except ValueError as error:
                self.add_error(ask.key, plain_errors.in_words(str(error), {}))
        if self._before and "metric" in self.fields and "metric" not in self._before:
            self.item = with_versions(self.item)  # its bound was imported with no metric
        for key in (
            key for key in ("name", "title") if key not in self._section.schema.model_fields
        ):
            if key in self.fields and key not in self.item:
                self.add_error(key, "This is required.")
        for problem in self._section.problems(self.item) if not self.errors else ():
            place, words = plain_errors.split(problem)
            if place and place[0] in self.fields:
                self.add_error(place[0], plain_errors.in_words(words, self._section.labels))
            else:
                words = plain_errors.with_place(problem, self._section.labels)
                self.add_error(self._field_for(problem) or None, words)
        return self.cleaned_data

    def _read(self, key: str, text: str) -> Any:
        if key == "metric":
            return metric_called(text)
        if key in ("relative_to", "base", "clean"):
            return stage_called(text, self._stages)
        value = cells.from_text(key, text)
        if key != "stage":
            return value
        names = [stage_called(name, self._stages) for name in value]
        return names[0] if self._section.schema is Analysis and len(names) == 1 else names

    def _field_for(self, problem: str) -> str:
        """For a fault of the whole, the first field that it names."""
        named = [
            (problem.find(key), key)
            for key in self.fields
            if f"`{key}" in problem or f"({key}," in problem
        ]
        return min(named, default=(0, ""))[1]


class ProfileForm(forms.Form):
    hardware = forms.ChoiceField(
        choices=lambda: [("", "—"), *((name, one["title"]) for name, one in hardware().items())]
    )
    nodes = forms.CharField(
        label="Servers", help_text="Their host names, such as gpu-[01-16].", max_length=100_000
    )
    fabric = forms.ChoiceField(
        label="Fabric between them",
        choices=[(name, title) for name, (title, _) in FABRICS.items()],
        initial="infiniband",
        widget=forms.RadioSelect,
    )
    length = forms.ChoiceField(
        label="Length of the test",
        help_text="Both check the same things. The draft says how long the whole test takes.",
        choices=[(name, f"{name.capitalize()}: {one.words}") for name, one in LENGTHS.items()],
        initial="full",
        widget=forms.RadioSelect,
    )
    burn_in = forms.TypedChoiceField(
        label="Burn-in afterwards",
        help_text="Full load for days, with each server's availability and interruptions judged.",
        choices=[(0, "None"), *((hours, f"{hours} hours") for hours in BURN_IN_HOURS)],
        coerce=int,
        initial=0,
        required=False,
        widget=forms.RadioSelect,
    )

    def clean_nodes(self) -> Nodes:
        try:
            return named_nodes(self.cleaned_data["nodes"])
        except ValueError as error:
            raise forms.ValidationError(capfirst(str(error).replace("`", ""))) from None

    def plan(self) -> dict[str, Any]:
        chosen = self.cleaned_data
        given = chosen["hardware"], chosen["nodes"], chosen["fabric"], LENGTHS[chosen["length"]]
        return plan_for(*given, burn_in_hours=chosen["burn_in"] or 0).as_written()


class SaveForm(forms.Form):
    after = forms.IntegerField(widget=forms.HiddenInput)
    carry_over = forms.BooleanField(
        label="Keep the runs of stages whose rules do not change", required=False, initial=True
    )
    despite_names = forms.BooleanField(
        label="These words do not mean another supplier", required=False
    )


class SheetForm(forms.Form):
    sheet = forms.FileField(
        label="Spreadsheet", help_text="xlsx or CSV, with one requirement in each row."
    )


class ReferenceForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="What requirements call it.")
    table = forms.FileField(
        label="File",
        required=False,
        help_text="JSON or YAML, such as a SuperBench baseline. Without one, the table is removed.",
    )


class CablesForm(forms.Form):
    cables = forms.FileField(
        label="Cable list",
        required=False,
        help_text=(
            "CSV or xlsx, with a cable in each row and a header such as node, port, switch, "
            "switch port and, if you wish, rate. Without a file, the draft's list is removed."
        ),
    )


_MEANINGS = [
    (sheet_columns.NOTE, "Keep it as a note"),
    ("", "Leave it out"),
    (sheet_columns.CRITERION, "Criterion, or a part of it"),
    (sheet_columns.UNIT, "Unit"),
    (sheet_columns.MANDATORY, "Mandatory or optional"),
    *((key, capfirst(wording.key_name(key))) for key in sheet_columns.COLUMNS),
]


class MappingForm(forms.Form):
    """Which sheets to import, and what each of their columns holds."""

    kept = forms.CharField(widget=forms.HiddenInput)
    source = forms.ChoiceField(
        label="Unless a row says otherwise, its threshold comes from",
        choices=[*wording.SOURCES.items(), ("", "Ask me for each row")],
        initial="specification",
        required=False,
    )

    def __init__(self, sheets: Sequence[Sheet], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._sheets = sheets
        self._columns: list[list[str]] = []
        likely = [sheet.looks_like_a_matrix for sheet in sheets]
        for number, sheet in enumerate(sheets):
            if len(sheets) > 1:
                self.fields[f"sheet_{number}"] = forms.BooleanField(
                    label="Import this sheet",
                    initial=likely[number] or not (any(likely) or sheet.is_hidden),
                    required=False,
                )
            first = sum(map(len, self._columns))
            self._columns.append([f"column_{first + at}" for at in range(len(sheet.header))])
            for at, (name, meaning) in enumerate(
                zip(self._columns[-1], sheet.guesses, strict=True)
            ):
                below = (row.cells[at][:40] for row in sheet.rows if row.cells[at])
                self.fields[name] = forms.ChoiceField(
                    label=sheet.header[at] or f"Column {at + 1}",
                    help_text=" · ".join(list(dict.fromkeys(below))[:3]),
                    choices=_MEANINGS,
                    initial=meaning,
                    required=False,
                )

    @property
    def sheets(self) -> Iterator[tuple[Sheet, forms.BoundField | None, list[forms.BoundField]]]:
        """Each with its tick, if there are several, and its columns."""
        for number, (sheet, names) in enumerate(zip(self._sheets, self._columns, strict=True)):
            tick = self[f"sheet_{number}"] if len(self._sheets) > 1 else None
            yield sheet, tick, [self[name] for name in names]

    def requirements(self) -> list[dict[str, Any]]:
        answers, found = self.cleaned_data, []
        for sheet, tick, columns in self.sheets:
            if tick is None or answers[tick.name]:
                meanings = [answers[column.name] for column in columns]
                found += requirements_from(sheet, meanings, answers["source"])
        return found


class DryRunForm(forms.Form):
    stage = forms.ChoiceField()
    samples = StoredFiles(
        label="Sample files", help_text="The output of one run on one node.", required=False
    )
    margin = forms.DecimalField(
        label="Propose the blank thresholds, with this margin in per cent",
        help_text=(
            "Optional. The files then go with the plan as its reference, for both parties to sign."
        ),
        required=False,
        min_value=0,
        max_value=99,
    )

    def __init__(self, stages: Sequence[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["stage"] = forms.ChoiceField(
            choices=[(name, wording.stage_title(name)) for name in stages]
        )
