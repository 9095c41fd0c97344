import uuid
from contextlib import suppress
from typing import Any

from allauth.mfa.models import Authenticator
from allauth.mfa.utils import is_mfa_enabled
from allauth.socialaccount.models import SocialAccount
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from acceptance.accounts import invitation_mail, logos, services
from acceptance.accounts.actors import Actor, as_member, signed_in
from acceptance.accounts.forms import (
    AccountForm,
    InviteForm,
    LetterheadForm,
    OwnDetailsForm,
    RoleForm,
)
from acceptance.accounts.models import Invitation, Membership, Role, User
from acceptance.audit.search import trail_page
from acceptance.common.blobs import CorruptBlob
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on, secret_for
from acceptance.common.views import ask_first, error_page


def closed_invitation(request: HttpRequest) -> HttpResponse:
    message = "It has been used, withdrawn or has expired. Sign in, or ask for a new one."
    return error_page(request, 410, "This link no longer works", message)


def invitee(request: HttpRequest, invitation: Invitation, form: AccountForm) -> User:
    """The signed-in person, or a new account for the invited address."""
    if isinstance(request.user, User):
        return request.user
    answers = form.cleaned_data
    return services.create_user(
        email=invitation.email, name=answers["name"], password=answers["password"]
    )


def must_sign_in(request: HttpRequest, invitation: Invitation) -> bool:
    return request.user.is_anonymous and User.objects.filter(email=invitation.email).exists()


@login_not_required
def set_up(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = services.find_invitation(secret)
    if invitation is None or invitation.email:
        raise Http404
    if not invitation.is_open:
        return closed_invitation(request)
    form = AccountForm(**posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            login(request, services.set_up(invitation, **form.cleaned_data))
            return redirect("home")
    context = {
        "heading": "Set up Rackproof",
        "lead": "You will be the administrator of your organisation. This link works once.",
        "button": "Create the administrator",
        "form": form,
    }
    return render(request, "accounts/join.html", context)


@login_not_required
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = services.find_invitation(secret)
    if invitation is None or invitation.organisation is None:
        raise Http404
    if not invitation.is_open:
        return closed_invitation(request)
    asked = () if request.user.is_authenticated else ("name", "password")
    form = AccountForm(**posted(request)).only(*asked)
    if form.is_valid():
        with refusals_shown_on(form):
            with transaction.atomic():
                user = invitee(request, invitation, form)
                services.join_organisation(invitation, user)
            login(request, user)
            return redirect("home")
    context = {
        "heading": f"Join {invitation.organisation}",
        "lead": f"{invitation.invited_by} invited {invitation.email} as {invitation.role}.",
        "button": "Join",
        "form": form,
        "must_sign_in": must_sign_in(request, invitation),
    }
    return render(request, "accounts/join.html", context)


def account(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    initial = {"job_title": user.job_title, "time_zone": user.time_zone or "UTC"}
    form = OwnDetailsForm(initial=initial, **posted(request))
    if form.is_valid():
        user.time_zone = form.cleaned_data["time_zone"]
        user.job_title = form.cleaned_data["job_title"]
        user.save(update_fields=["time_zone", "job_title"])
        messages.success(request, "Your job title and time zone are saved.")
        return redirect("account")
    context = {
        "form": form,
        "has_second_factor": is_mfa_enabled(user),
        "is_linked": SocialAccount.objects.filter(user=user).exists(),
    }
    return render(request, "accounts/account.html", context)


def _member(request: HttpRequest, organisation_id: uuid.UUID) -> Actor:
    return as_member(
        get_object_or_404(Membership, user=signed_in(request), organisation_id=organisation_id)
    )


def organisation(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponse:
    actor = _member(request, organisation_id)
    form, invited = InviteForm(**posted(request)), None
    if form.is_valid():
        with refusals_shown_on(form, "email"):
            email, role = form.cleaned_data["email"], Role(form.cleaned_data["role"])
            secret = services.invite_colleague(actor, email, role, secret_for(request))
            subject = f"{actor.name} invites you to join {actor.organisation} on Rackproof"
            lead = f"{subject}, in the role of {role}."
            invited = invitation_mail.send(request, "join", secret, subject, lead)
            form = InviteForm()
    invitations = actor.organisation.invitations.filter(closed_at=None).order_by("email")
    context = {
        "actor": actor,
        "members": actor.organisation.memberships.select_related("user").order_by("user__name"),
        "invitations": [invitation for invitation in invitations if invitation.is_open],
        "with_second_factor": set(
            Authenticator.objects.filter(
                user__memberships__organisation=actor.organisation
            ).values_list("user", flat=True)
        ),
        "roles": Role.choices,
        "form": form,
        "invited": invited,
    }
    return render(request, "accounts/organisation.html", context)


def letterhead(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponse:
    actor = _member(request, organisation_id)
    own = actor.organisation
    form = LetterheadForm(initial={"legal_name": own.legal_name}, **posted(request))
    if form.is_bound:
        actor.require(Role.ADMINISTRATOR)
    if not own.logo:
        del form.fields["remove_logo"]
    if form.is_valid():
        with refusals_shown_on(form, "logo"):
            services.set_letterhead(actor, **form.cleaned_data)
            messages.success(request, "Saved. Decisions proposed from now on will carry this.")
            return redirect("letterhead", organisation_id)
    administrators = own.memberships.filter(role=Role.ADMINISTRATOR)
    context = {
        "actor": actor,
        "form": form,
        "administrators": administrators.values_list("user__name", flat=True),
    }
    with suppress(CorruptBlob):  # this is the page on which a lost one is uploaded again
        context["logo"] = own.logo and logos.data_address(own.logo)
    return render(request, "accounts/letterhead.html", context)


@require_POST
def change_role(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponse:
    actor, form = _member(request, organisation_id), RoleForm(request.POST)
    if not form.is_valid():
        raise Http404
    role = None if "remove" in request.POST else Role(form.cleaned_data["role"])
    leaving = actor.organisation.memberships.filter(user=form.cleaned_data["user"]).first()
    if role is None and leaving and "yes" not in request.POST:
        actor.require(Role.ADMINISTRATOR)
        return ask_first(
            request,
            f"Remove {leaving.user} from {actor.organisation}?",
            "Their tokens, the nodes that they enrolled and their open invitations stop working at "
            "once. A plan that names them as a signer needs a new version. Their signatures stay.",
            f"Remove {leaving.user}",
            reverse("organisation", args=[organisation_id]),
        )
    try:
        services.change_role(actor, form.cleaned_data["user"], role)
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, "The role is changed." if role else "The person is removed.")
        if role is None and form.cleaned_data["user"] == actor.id:
            return redirect("home")
    return redirect("organisation", organisation_id)


@require_POST
def require_second_factor(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponse:
    services.require_second_factor(_member(request, organisation_id), "require" in request.POST)
    return redirect("organisation", organisation_id)


@require_POST
def withdraw_invitation(
    request: HttpRequest, organisation_id: uuid.UUID, invitation_id: uuid.UUID
) -> HttpResponse:
    services.withdraw_invitation(_member(request, organisation_id), invitation_id)
    return redirect("organisation", organisation_id)


def organisation_trail(request: HttpRequest, organisation_id: uuid.UUID) -> HttpResponseBase:
    actor = _member(request, organisation_id)

    def show(**context: Any) -> HttpResponse:
        return render(request, "accounts/trail.html", {"actor": actor, **context})

    return trail_page(request, [organisation_id], show)
