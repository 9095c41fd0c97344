import json
import shlex
from collections.abc import Callable
from typing import Any

from django import forms

from acceptance.accounts.actors import Actor
from acceptance.accounts.forms import job_title_field
from acceptance.common import clock
from acceptance.common.forms import long_text, password, refusals_shown_on
from acceptance.signing import keys, services
from acceptance.signing.models import Proposal
from acceptance.signing.services import KeySignature, Method, Stance, WrongPassword
from evidence.documents.canonical import sha256_text
from evidence.signoff.proofs import KEY_METHODS, NAMESPACE

_WAYS = {
    Method.PASSKEY: "With your passkey",
    Method.SSH: "With your SSH key",
    Method.PASSWORD: "With your password, for which this portal vouches",
}


class SignForm(forms.Form):
    """Its page's address names one immutable proposal, so what is signed is what was shown.

    A key takes two steps: the first draws up the statement, and the second brings its signature.
    """

    job_title = job_title_field()
    method = forms.ChoiceField(required=False)
    password = password("Your password", required=False, help_text="To confirm that it is you.")
    reason = long_text("Reason", rows=2, required=False, help_text="Needed only if you decline.")
    at = forms.DateTimeField(required=False, widget=forms.HiddenInput)
    signature = forms.CharField(required=False, max_length=20_000, widget=forms.HiddenInput)

    def __init__(self, proposal: Proposal, actor: Actor, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._proposal, self._actor = proposal, actor
        self.methods = services.methods_for(actor, proposal)
        self.fields["method"] = forms.ChoiceField(
            label="How you sign",
            required=False,
            choices=[(method.value, _WAYS[method]) for method in self.methods],
            initial=next(iter(self.methods), None),
            widget=forms.RadioSelect if len(self.methods) > 1 else forms.HiddenInput,
        )
        if actor.user.job_title:
            del self.fields["job_title"]
        if Method.PASSWORD not in self.methods:
            del self.fields["password"]
        elif len(self.methods) > 1:
            self.fields["password"].help_text = "Only if you sign with it."
        #: What the second step shows.
        self.pending: dict[str, Any] | None = None

    def submit(self, sign: Callable[..., object]) -> bool:
        """Calls `sign(stance, reason=…, …)`. False if the form must be shown again."""
        if not self.is_valid():
            return False
        answers = self.cleaned_data
        stance = Stance.DECLINE if "decline" in self.data else Stance.AGREE
        reason = answers["reason"].replace("\r\n", "\n")
        if answers.get("job_title"):
            self._actor.user.job_title = answers["job_title"]
            self._actor.user.save(update_fields=["job_title"])
        with refusals_shown_on(self):
            if answers["method"] in KEY_METHODS:
                method = Method(answers["method"])
                if not (answers["at"] and answers["signature"]):
                    services.check_may_sign(self._actor, self._proposal, stance, reason)
                    self.pending = self._draw_up(stance, reason, method)
                    return False
                by_key = KeySignature(method, answers["at"], _proof(method, answers["signature"]))
                sign(stance, reason=reason, by_key=by_key)
            else:
                try:
                    sign(stance, reason=reason, password=answers.get("password"))
                except WrongPassword as refusal:
                    self.add_error("password", str(refusal))
        if self.errors:  # back to the first step
            self.data = {k: self.data.get(k) for k in self.data if k not in ("at", "signature")}
        return not self.errors

    def _draw_up(self, stance: Stance, reason: str, method: Method) -> dict[str, Any]:
        at = clock.now().replace(microsecond=0)
        text = services.statement_text(self._actor, self._proposal, stance, reason, method, at)
        own = [k for k in keys.usable(self._actor.user, self._proposal) if k["method"] == method]
        signer = f"ssh-keygen -Y sign -n {NAMESPACE} -f ~/.ssh/id_ed25519"
        return {
            "method": method.value,
            "stance": stance.value,
            "reason": reason,
            "at": clock.iso(at),
            "digest": sha256_text(text),
            "command": f"printf %s {shlex.quote(text)} | {signer}",
            "keys": [key["id"] for key in own],
            "credentials": " ".join(key.get("credential", "") for key in own),
        }


def _proof(method: Method, signature: str) -> dict[str, Any]:
    if method == Method.SSH:
        # A terminal's other lines may have been copied with it.
        lines = "".join(f"{line.strip()}\n" for line in signature.splitlines())
        return {"signature": lines[max(lines.find("-----BEGIN SSH SIGNATURE"), 0) :]}
    try:
        return {"assertion": dict(json.loads(signature))}
    except (ValueError, TypeError, RecursionError):
        return {"assertion": {}}


class KeyForm(forms.Form):
    name = forms.CharField(label="What you call it", max_length=200)
    password = password("Your password", help_text="To confirm that it is you.")
    ssh_key = long_text(
        "SSH public key",
        2,
        required=False,
        help_text="Only for an SSH key: the contents of a file such as ~/.ssh/id_ed25519.pub.",
    )
    passkey = forms.CharField(required=False, max_length=50_000, widget=forms.HiddenInput)
