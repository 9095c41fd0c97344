from collections.abc import Callable

from django import forms

from acceptance.common.forms import long_text, password, refusals_shown_on
from acceptance.signing.models import Statement
from acceptance.signing.services import WrongPassword


class SignForm(forms.Form):
    """Its page's address names one immutable proposal, so what is signed is what was shown."""

    password = password("Your password", help_text="To confirm that it is you.")
    reason = long_text("Reason", rows=2, required=False, help_text="Needed only if you decline.")

    def submit(self, sign: Callable[..., object]) -> bool:
        """Calls `sign(stance, password=…, reason=…)`. False if the form must be shown again."""
        if self.is_valid():
            declines = "decline" in self.data
            stance = Statement.Stance.DECLINE if declines else Statement.Stance.AGREE
            with refusals_shown_on(self):
                try:
                    sign(stance, **self.cleaned_data)
                except WrongPassword as refusal:
                    self.add_error("password", str(refusal))
        return self.is_bound and not self.errors
