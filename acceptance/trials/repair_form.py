"""The form that records a repair, with a row for each part."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms

from acceptance.common.forms import long_text
from acceptance.common.time_field import TimeField
from acceptance.trials.storing.upload_forms import stage_choices
from evidence.runs.record import Repair, RepairedPart
from evidence.serials.repairs import Swap
from evidence.serials.spelling import serial_key

MOST_PARTS = 40
_COLUMNS = {"part": "Part", "serial_out": "Serial out", "serial_in": "Serial in"}


def typed_parts(answers: Mapping[str, Any]) -> list[list[str]]:
    """The rows of the form, up to the last one that holds anything."""
    rows = [[answers.get(f"{name}_{n}", "") for name in _COLUMNS] for n in range(MOST_PARTS)]
    while rows and not any(rows[-1]):
        rows.pop()
    return rows


def with_swaps(answers: Mapping[str, Any], swaps: Sequence[Swap]) -> dict[str, Any]:
    """Adds a row for each swap that is not typed yet."""
    rows = typed_parts(answers)
    typed = {serial_key(serial_out) for _, serial_out, _ in rows}
    for swap in (one for one in swaps if one.out.key not in typed):
        rows.append([swap.out.part, swap.out.serial, swap.came_in.serial if swap.came_in else ""])
    cells = {
        f"{name}_{n}": text
        for n, row in enumerate(rows)
        for name, text in zip(_COLUMNS, row, strict=True)
    }
    return {**answers, **cells}


class _NodeSelect(forms.Widget):
    template_name = "parts/node_select.html"
    nodes: Sequence[str] = ()

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return super().get_context(name, value, attrs) | {"nodes": self.nodes}


class _NodeField(forms.ChoiceField):
    """Django's own would make an object of each of a thousand choices."""

    def __init__(self, nodes: Sequence[str]) -> None:
        super().__init__(widget=_NodeSelect)
        self._nodes = self.widget.nodes = nodes

    def valid_value(self, value: Any) -> bool:
        return value in self._nodes


class RepairForm(forms.Form):
    what = long_text("What was done", 2, max_length=1000)
    rma = forms.CharField(
        label="RMA number",
        required=False,
        max_length=100,
        help_text="The number under which the maker takes the parts back, if there is one.",
    )
    at = TimeField("When it was finished", "Before its retest began, if there is one.")

    def __init__(self, nodes: Sequence[str], stages: Sequence[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["node"] = _NodeField(nodes)
        self.fields["stages"] = forms.MultipleChoiceField(
            label="Stages to repeat",
            choices=stage_choices(stages),
            widget=forms.CheckboxSelectMultiple,
            help_text="The node's earlier runs of these stages stop counting. They stay on record.",
        )
        used = len(typed_parts(self.data if self.is_bound else self.initial))
        self._rows = range(min(used + 1, MOST_PARTS))
        for n in self._rows:
            for name, label in _COLUMNS.items():
                self.fields[f"{name}_{n}"] = forms.CharField(
                    label=label, required=False, max_length=100
                )

    def part_rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"{name}_{n}"] for name in _COLUMNS] for n in self._rows]

    def clean(self) -> dict[str, Any]:
        self._parts: list[RepairedPart] = []
        named = set()
        for n in self._rows:
            row = {name: self.cleaned_data.get(f"{name}_{n}", "") for name in _COLUMNS}
            for name in (name for name in ("serial_out", "serial_in") if row[name]):
                if (name, serial_key(row[name])) in named:
                    self.add_error(f"{name}_{n}", "An earlier part has this serial too.")
                named.add((name, serial_key(row[name])))
            if row["serial_in"] and serial_key(row["serial_in"]) == serial_key(row["serial_out"]):
                words = "That is the serial that went out. If the part was refitted, give neither."
                self.add_error(f"serial_in_{n}", words)
            if row["part"]:
                self._parts.append(RepairedPart(**row))
            elif any(row.values()) and f"part_{n}" not in self.errors:
                self.add_error(f"part_{n}", "Name the part, such as “Card 5”.")
        return self.cleaned_data

    def repair(self) -> Repair:
        answers = {
            name: self.cleaned_data[name] for name in ("node", "at", "stages", "what", "rma")
        }
        return Repair(kind="repair", parts=tuple(self._parts), **answers)
