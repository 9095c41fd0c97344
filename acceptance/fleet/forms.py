from collections.abc import Sequence
from typing import Any

from django import forms

from acceptance.common.forms import long_text
from acceptance.common.time_field import TimeField
from acceptance.fleet.models import Maintenance
from acceptance.trials.models import Round
from evidence.hosts import HostNames, expand_hosts, name_some


class _AboutNodes(forms.Form):
    nodes = forms.CharField(max_length=100_000, help_text="Such as gpu-[01-04,09], or all.")

    def __init__(self, known: Sequence[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._known = known

    def clean_nodes(self) -> list[str]:
        if (typed := self.cleaned_data["nodes"]).lower() == "all" and self._known:
            return list(self._known)
        try:
            known, names = HostNames(self._known), expand_hosts(typed)
        except ValueError as error:
            raise forms.ValidationError(str(error)[0].upper() + str(error)[1:]) from None
        if unknown := [name for name in names if not known.find(name)]:
            raise forms.ValidationError(f"The trial has no node {name_some(unknown)}.")
        return list(map(known.spelt, names))


class MaintenanceForm(_AboutNodes):
    kind = forms.ChoiceField(choices=[("", "Choose one"), *Maintenance.Kind.choices])
    what = long_text("What was done", 2, max_length=1000)
    at = TimeField("When")


class CorrectionForm(MaintenanceForm):
    why = long_text("Why it is corrected", 2, max_length=1000)


class WithdrawalForm(forms.Form):
    why = long_text("Why it is withdrawn", 2, max_length=1000)


class RebaselineForm(_AboutNodes):
    why = long_text("Why", 2, max_length=1000)

    def __init__(self, known: Sequence[str], rounds: Sequence[Round], **arguments: Any) -> None:
        super().__init__(known, **arguments)
        choices = [(str(one.trial_id), f"{one}, from {one.opens_at:%Y-%m-%d}") for one in rounds]
        self.fields["round_id"] = forms.ChoiceField(label="Round", choices=choices)
        self.order_fields(["round_id"])
