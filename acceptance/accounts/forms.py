from django import forms
from django.contrib.auth.password_validation import validate_password

from acceptance.accounts import logos
from acceptance.accounts.models import Role
from acceptance.common import zones
from acceptance.common.forms import password


class AccountForm(forms.Form):
    """A new person. Views remove the fields that their invitation has settled."""

    organisation = forms.CharField(label="Your organisation's name", max_length=200)
    name = forms.CharField(
        label="Your full name",
        max_length=200,
        help_text="As it should stand beside your signature.",
    )
    email = forms.EmailField(label="E-mail address", max_length=254)
    password = password(
        new=True, validators=[validate_password], help_text="At least 10 characters."
    )

    def only(self, *names: str) -> "AccountForm":
        self.fields = {name: field for name, field in self.fields.items() if name in names}
        return self


class InviteForm(forms.Form):
    email = forms.EmailField(label="E-mail address", max_length=254)
    role = forms.ChoiceField(choices=Role.choices, initial=Role.ENGINEER)


class RoleForm(forms.Form):
    user = forms.UUIDField()
    role = forms.ChoiceField(choices=Role.choices)


class LetterheadForm(forms.Form):
    legal_name = forms.CharField(
        max_length=200, required=False, help_text="As in the contract, with its legal form."
    )
    logo = forms.FileField(
        required=False,
        widget=forms.FileInput({"accept": "image/png,image/jpeg,image/webp,image/gif"}),
        help_text=f"PNG, JPEG, WebP or GIF, up to {logos.MOST_BYTES // 2**20} MiB. It is printed "
        "on white.",
    )
    remove_logo = forms.BooleanField(label="Remove the present logo", required=False)


def job_title_field() -> forms.CharField:
    return forms.CharField(
        label="Your job title",
        max_length=100,
        required=False,
        widget=forms.TextInput({"autocomplete": "organization-title"}),
        help_text="Such as Head of Procurement. Certificates print it under your name.",
    )


class OwnDetailsForm(forms.Form):
    job_title = job_title_field()
    time_zone = forms.ChoiceField(
        label="Your time zone",
        choices=lambda: [(name, name.replace("_", " ")) for name in sorted(zones.names())],
        help_text="For pages and e-mail. Signed documents and reports are in UTC for everyone.",
    )
