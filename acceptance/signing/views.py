import secrets

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from acceptance.accounts.actors import signed_in
from acceptance.accounts.services import is_own_password
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import absolute_url, ask_first
from acceptance.signing import keys
from acceptance.signing.forms import KeyForm
from evidence.signoff.proofs import ssh_key


def own_keys(request: HttpRequest) -> HttpResponse:
    user, form = signed_in(request), KeyForm(**posted(request))
    challenge = request.session.setdefault("passkey_challenge", secrets.token_hex(32))
    with refusals_shown_on(form, "password"):
        if form.is_valid() and not is_own_password(user, form.cleaned_data["password"]):
            form.add_error("password", "That is not your password.")
    if form.is_valid():
        answers, origin = form.cleaned_data, absolute_url(request, "/").rstrip("/")
        with refusals_shown_on(form):
            key = (
                keys.passkey_from(answers["passkey"], bytes.fromhex(challenge), origin)
                if "add_ssh" not in request.POST and answers["passkey"]
                else ssh_key(answers["ssh_key"])
            )
            keys.add_key(user, answers["name"], key)
            del request.session["passkey_challenge"]
            messages.success(request, "The key is added. Plans saved from now on will name it.")
            return redirect("keys")
    context = {
        "form": form,
        "challenge": challenge,
        "keys": user.keys.filter(removed_at=None).order_by("id"),
        "portal_key": keys.portal_key().fingerprint,
    }
    return render(request, "signing/keys.html", context)


@require_POST
def remove_key(request: HttpRequest, number: int) -> HttpResponse:
    if "yes" not in request.POST:
        key = get_object_or_404(signed_in(request).keys, id=number)
        lead = "You can then no longer sign with it. Its earlier signatures stay valid."
        heading = f"Remove the key “{key.name}”?"
        return ask_first(request, heading, lead, "Remove the key", reverse("keys"))
    keys.remove_key(signed_in(request), number)
    return redirect("keys")
