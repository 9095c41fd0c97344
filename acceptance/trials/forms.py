from collections.abc import Mapping, Sequence
from typing import Any

from django import forms

from acceptance.accounts.models import Membership, Organisation
from acceptance.common.forms import StoredFiles, long_text, refusals_shown_on
from acceptance.common.time_field import TimeField
from acceptance.trials.models import Side
from acceptance.trials.storing.upload_forms import ENDINGS, stage_choices
from evidence.documents.tree import MAX_BYTES
from evidence.formats import FORMATS
from evidence.formats.decoding import decode
from evidence.hosts import expand_hosts
from evidence.plan.schema import Stage
from evidence.runs.record import ATTACHMENT


def _choices(organisations: Sequence[Organisation]) -> list[tuple[str, str]]:
    return [(str(organisation.id), organisation.name) for organisation in organisations]


def _hosts(text: str) -> tuple[str, ...]:
    try:
        return expand_hosts(text)
    except ValueError as error:
        raise forms.ValidationError(str(error)) from None


def alone_field() -> forms.CharField:
    return forms.CharField(
        label="Or a self-service cloud that you try alone",
        max_length=200,
        required=False,
        help_text="Its name. The report then says that only one party signed.",
    )


class TrialForm(forms.Form):
    title = forms.CharField(
        max_length=200, help_text="What is being accepted, as both parties know it."
    )
    side = forms.ChoiceField(
        label="You are the",
        widget=forms.RadioSelect,
        initial=Side.CUSTOMER,
        choices=[
            (Side.CUSTOMER, "Customer, who accepts"),
            (Side.SUPPLIER, "Supplier, who delivers"),
        ],
    )

    def __init__(
        self, memberships: Sequence[Membership], partners: Sequence[Organisation], **arguments: Any
    ) -> None:
        super().__init__(**arguments)
        own = _choices([membership.organisation for membership in memberships])
        widget = forms.HiddenInput if len(own) == 1 else forms.Select
        self.fields["organisation"] = forms.ChoiceField(
            label="Your organisation", choices=own, initial=own[0][0], widget=widget
        )
        choices = [("", "Someone new: I will invite them next"), *_choices(partners)]
        self.fields["partner"] = forms.ChoiceField(
            label="The other party",
            choices=choices,
            required=False,
            widget=forms.Select if partners else forms.HiddenInput,
        )
        self.fields["alone_with"] = alone_field()


class InvitePartyForm(forms.Form):
    email = forms.EmailField(label="E-mail address of their contact", max_length=254)


class JoinAsForm(forms.Form):
    """For someone who already has an account."""

    organisation = forms.CharField(
        label="Or a new organisation, named", max_length=200, required=False
    )

    def __init__(self, organisations: Sequence[Organisation], **arguments: Any) -> None:
        super().__init__(**arguments)
        choices = [*_choices(organisations), ("", "A new organisation")]
        self.fields["existing"] = forms.ChoiceField(
            label="Join on behalf of", choices=choices, required=False, initial=choices[0][0]
        )
        self.order_fields(["existing"])

    def clean(self) -> dict[str, Any]:
        existing, new = map(self.cleaned_data.get, ("existing", "organisation"))
        if not existing and not new:
            self.add_error("organisation", "Name the organisation.")
        elif existing and new:
            self.add_error("organisation", "Choose “A new organisation” above, or clear this name.")
        return self.cleaned_data


class PlanForm(forms.Form):
    after = forms.IntegerField(widget=forms.HiddenInput)
    source = forms.CharField(
        label="Plan",
        strip=False,
        required=False,
        max_length=MAX_BYTES,
        widget=forms.Textarea({"rows": 28, "spellcheck": "false", "class": "code"}),
    )
    file = forms.FileField(
        label="Or take it from a file", required=False, help_text="YAML or JSON."
    )
    specification = StoredFiles(
        label="The specification",
        required=False,
        help_text="Documents that are signed with the plan. New ones replace the earlier ones.",
    )
    carry_over = forms.BooleanField(
        label="Keep the runs of stages whose rules do not change", required=False, initial=True
    )

    def clean(self) -> dict[str, Any]:
        if file := self.cleaned_data.get("file"):
            with refusals_shown_on(self, "file"):
                text = decode(file.read(MAX_BYTES + 1))
                if "\0" in text or file.size > MAX_BYTES:
                    raise forms.ValidationError(
                        f"{file.name} is not a text file of at most {MAX_BYTES // 2**20} MiB."
                    )
                self.keep(source=text)
        self.cleaned_data["source"] = self.cleaned_data.get("source", "").replace("\r\n", "\n")
        return self.cleaned_data

    def keep(self, **answers: Any) -> None:
        """Changes answers, also for when the form is shown again."""
        self.data = {**{name: self.data.get(name) for name in self.data}, **answers}
        self.cleaned_data.update(answers)


class SignalForm(forms.Form):
    signal = forms.ChoiceField(label="The file that stands in for it")
    why = long_text("How it was derived", 2, max_length=1000)

    def __init__(self, paths: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["signal"] = forms.ChoiceField(
            label=self.fields["signal"].label, choices=[(path, path) for path in paths]
        )


class CommentForm(forms.Form):
    text = long_text("Add a comment")
    attachments = StoredFiles(label="Attach files", required=False)
    reply_to = forms.IntegerField(widget=forms.HiddenInput, required=False, max_value=2**62)


class TokenForm(forms.Form):
    name = forms.CharField(
        label="What it is for",
        max_length=200,
        help_text="Such as the node or script that will use it.",
    )


class CloseRunForm(forms.Form):
    status = forms.ChoiceField(label="How it ended", choices=ENDINGS)
    ended = TimeField("Ended")
    exit_code = forms.IntegerField(required=False)


class WhyForm(forms.Form):
    why = long_text(
        "Reason",
        2,
        max_length=1000,
        help_text="Both parties sign these words, and the report prints them.",
    )


class FormatForm(WhyForm):
    format = forms.ChoiceField(
        label="Read it as",
        choices=[(ATTACHMENT, "An attachment: keep it, but do not read it")]
        + [(id, f"{reader.title} ({id})") for id, reader in sorted(FORMATS.items())],
    )
    field_order = ["format", "why"]


class RefileForm(WhyForm):
    nodes = forms.CharField(
        label="Node", max_length=100_000, help_text="For a run on several: gpu-[01-04]."
    )

    src = forms.CharField(
        label="From", max_length=200, required=False, help_text="For a pair: the node that sent."
    )
    dst = forms.CharField(label="To", max_length=200, required=False)

    def __init__(self, stages: Mapping[str, Stage], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["stage"] = forms.ChoiceField(choices=stage_choices(stages))
        if not any(stage.per == "node_pair" for stage in stages.values()):
            del self.fields["src"], self.fields["dst"]
        self.order_fields(["stage", "nodes", "src", "dst"])

    def clean_nodes(self) -> tuple[str, ...]:
        return _hosts(self.cleaned_data["nodes"])


class OutageForm(WhyForm):
    nodes = forms.CharField(
        label="Servers",
        max_length=100_000,
        required=False,
        help_text="Such as gpu-[01-16]. Leave it empty for all.",
    )
    start = TimeField("From")
    end = TimeField("To", "When the servers were under load again.")
    field_order = ["nodes", "start", "end", "why"]

    def clean_nodes(self) -> tuple[str, ...]:
        return _hosts(self.cleaned_data["nodes"]) if self.cleaned_data["nodes"] else ()


class EarlierRunsForm(forms.Form):
    def __init__(self, stages: Sequence[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["stages"] = forms.MultipleChoiceField(
            choices=stage_choices(stages),
            widget=forms.CheckboxSelectMultiple,
            error_messages={"required": "Tick at least one."},
        )
        self.fields["nodes"] = forms.CharField(
            required=False,
            max_length=100_000,
            help_text="Such as gpu-[01-04]; empty for all. A run on several nodes brings in the "
            "others, with their earlier runs of that stage.",
        )

    def clean_nodes(self) -> tuple[str, ...]:
        return _hosts(self.cleaned_data["nodes"]) if self.cleaned_data["nodes"] else ()


class AnswerForm(forms.Form):
    reason = forms.CharField(required=False, max_length=1000)

    def __init__(self, ids: Sequence[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["proposals"] = forms.MultipleChoiceField(
            choices=[(id, id) for id in ids], error_messages={"required": "Tick at least one."}
        )
