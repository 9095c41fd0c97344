from collections.abc import Sequence
from typing import Any

from django import forms

from acceptance.accounts.models import Membership, Organisation
from acceptance.trials.forms import TrialForm
from evidence.hosts import HostNames, expand_hosts

#: No node's name begins with a dash.
NO_NODE, ANOTHER, AS_FOUND = "-none", "-another", "-found"


class CorrectionForm(forms.Form):
    node = forms.ChoiceField(label="It belongs to")
    another = forms.CharField(
        label="The other server's name",
        max_length=200,
        required=False,
        help_text="Only for a server that the list lacks.",
    )

    def __init__(self, nodes: Sequence[str], is_corrected: bool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._nodes = HostNames(nodes)
        choices = [("", "Choose…"), *((node, node) for node in nodes)]
        choices += [(ANOTHER, "Another server, named below"), (NO_NODE, "No server: leave it out")]
        if is_corrected:
            choices.append((AS_FOUND, "Wherever Rackproof places it"))
        self.fields["node"] = forms.ChoiceField(label="It belongs to", choices=choices)

    def clean_another(self) -> str:
        name, chosen = self.cleaned_data["another"], self.cleaned_data.get("node")
        if not name and chosen != ANOTHER:
            return ""
        if chosen != ANOTHER:
            raise forms.ValidationError("Choose “Another server” above, or leave this empty.")
        try:
            [node] = expand_hosts(name)
        except ValueError:
            raise forms.ValidationError("Give the name of one server, such as gpu-01.") from None
        return self._nodes.spelt(node)

    @property
    def chosen(self) -> str | None:
        node = self.cleaned_data["another"] or self.cleaned_data["node"]
        return None if node == NO_NODE else str(node)


class InspectionTrialForm(TrialForm):
    #: The revision whose answer the person has read.
    seen = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(
        self, membership: Membership, partners: Sequence[Organisation], **arguments: Any
    ) -> None:
        super().__init__([membership], partners, **arguments)
        del self.fields["organisation"]
        # Even with nobody to choose, it says who will see the files.
        partner = self.fields["partner"]
        partner.widget = forms.Select(choices=partner.widget.choices)
