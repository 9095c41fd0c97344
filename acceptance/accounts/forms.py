from django import forms
from django.contrib.auth.password_validation import validate_password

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


class TimeZoneForm(forms.Form):
    time_zone = forms.ChoiceField(
        label="Your time zone",
        choices=lambda: [(name, name.replace("_", " ")) for name in sorted(zones.names())],
        help_text="For pages and e-mail. Signed documents and reports are in UTC for everyone.",
    )
