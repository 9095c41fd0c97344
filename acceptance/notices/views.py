import uuid

from django import forms
from django.conf import settings
from django.core.validators import URLValidator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from acceptance.accounts.actors import Actor, as_member, signed_in
from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on, secret_for
from acceptance.common.views import ask_first
from acceptance.notices import services
from acceptance.notices.models import Webhook


class WebhookForm(forms.Form):
    url = forms.CharField(
        label="Address", max_length=1000, validators=[URLValidator(["http", "https"])]
    )
    format = forms.ChoiceField(
        label="Who reads it",
        required=False,
        choices=[("", "Work it out from the address"), *Webhook.Format.choices],
    )


def _administrator(request: HttpRequest, organisation_id: uuid.UUID) -> Actor:
    own = signed_in(request).memberships
    actor = as_member(get_object_or_404(own, organisation=organisation_id))
    actor.require(Role.ADMINISTRATOR)
    return actor


def notices(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponse:
    actor, added = _administrator(request, organisation_id), None
    form = WebhookForm(**posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            services.add_webhook(actor, seed=secret_for(request), **form.cleaned_data)
            added = actor.organisation.webhooks.get(url=form.cleaned_data["url"])
            form = WebhookForm()
    latest = actor.organisation.notices.select_related("webhook").order_by("-created_at")[:50]
    context = {"actor": actor, "form": form, "added": added, "notices": latest}
    return render(request, "notices/notices.html", context | {"sends_mail": settings.EMAIL_HOST})


@require_POST
def remove_webhook(
    request: HttpRequest, organisation_id: uuid.UUID, webhook_id: uuid.UUID
) -> HttpResponse:
    actor = _administrator(request, organisation_id)
    if "yes" not in request.POST:
        hook = get_object_or_404(actor.organisation.webhooks, id=webhook_id)
        lead = f"{hook} gets no more notices, and its secret is lost."
        back = reverse("notices", args=[organisation_id])
        return ask_first(request, "Remove the webhook?", lead, "Remove the webhook", back)
    services.remove_webhook(actor, webhook_id)
    return redirect("notices", organisation_id)
