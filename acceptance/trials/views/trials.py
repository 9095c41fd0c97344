"""Starting and joining a trial, its access page and its audit trail."""

import uuid
from functools import partial
from typing import Any

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from acceptance.accounts import invitation_mail
from acceptance.accounts import services as accounts
from acceptance.accounts.actors import as_member, signed_in
from acceptance.accounts.forms import AccountForm
from acceptance.accounts.models import Invitation, Membership, Role, User
from acceptance.accounts.views import closed_invitation, invitee, must_sign_in
from acceptance.audit.search import trail_page
from acceptance.common.forms import posted, refusals_shown_on, secret_for
from acceptance.common.views import absolute_url, attachment
from acceptance.signing.models import Receipt
from acceptance.trials.access import Visit, trial_page, visible_chains, visible_trials
from acceptance.trials.forms import InvitePartyForm, JoinAsForm, TokenForm, TrialForm
from acceptance.trials.models import Side, Trial
from acceptance.trials.services import trials


def _working_memberships(user: User) -> dict[str, Membership]:
    memberships = user.memberships.exclude(role=Role.VIEWER).select_related("organisation")
    return {str(membership.organisation_id): membership for membership in memberships}


def new_trial(request: HttpRequest) -> HttpResponse:
    memberships = _working_memberships(signed_in(request))
    if not memberships:
        raise PermissionDenied("Starting a trial needs the role of engineer or higher.")
    partners = {
        str(p.id): p for m in memberships.values() for p in trials.known_partners(m.organisation)
    }
    form = TrialForm(list(memberships.values()), list(partners.values()), **posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            answers = form.cleaned_data
            member, partner = (
                as_member(memberships[answers["organisation"]]),
                partners.get(answers["partner"]),
            )
            trial, _ = trials.start_trial(
                member,
                answers["title"],
                Side(answers["side"]),
                partner,
                alone_with=answers["alone_with"],
            )
            return redirect("trial" if partner or trial.alone_with else "access", trial.id)
    return render(request, "trials/new.html", {"form": form})


@login_not_required
def join_trial(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = accounts.find_invitation(secret)
    if invitation is None or invitation.scope is None:
        raise Http404
    if not invitation.is_open:
        return closed_invitation(request)
    trial = Trial.objects.get(id=invitation.scope)
    memberships = _working_memberships(request.user) if isinstance(request.user, User) else {}
    account = AccountForm(**posted(request)).only("organisation", "name", "password")
    organisations = [membership.organisation for membership in memberships.values()]
    form = (
        JoinAsForm(organisations, **posted(request)) if request.user.is_authenticated else account
    )
    if form.is_valid():
        with refusals_shown_on(form):
            with transaction.atomic():
                user = invitee(request, invitation, account)
                chosen = memberships.get(form.cleaned_data.get("existing", ""))
                member = (
                    as_member(chosen)
                    if chosen
                    else accounts.create_organisation(form.cleaned_data["organisation"], user)
                )
                trials.join_trial(invitation, member)
            login(request, user)
            return redirect("trial", trial.id)
    host = trial.parties.exclude(organisation=None).get()
    side = Side(host.side).other
    context = {
        "heading": trial.title,
        "lead": (
            f"{invitation.invited_by} of {host} invites {invitation.email} to this trial "
            f"as the {side}."
        ),
        "button": f"Join as the {side}",
        "form": form,
        "must_sign_in": must_sign_in(request, invitation),
    }
    return render(request, "accounts/join.html", context)


@trial_page
def access(visit: Visit) -> HttpResponse:
    request, actor = visit.request, visit.actor
    inviting = "email" in request.POST
    invite_form = InvitePartyForm(**posted(request) if inviting else {})
    token_form = TokenForm(**{} if inviting else posted(request))
    invited = secret = None
    if invite_form.is_valid():
        with refusals_shown_on(invite_form, "email"):
            code = trials.invite_party(
                actor, invite_form.cleaned_data["email"], secret_for(request)
            )
            subject = f"{actor.organisation} invites you to the trial “{visit.trial}”"
            lead = (
                f"{actor.name} of {actor.organisation} invites you to take part in the trial "
                f"“{visit.trial}”, as the {Side(actor.party).other}."
            )
            invited = invitation_mail.send(request, "join-trial", code, subject, lead)
    if token_form.is_valid():
        with refusals_shown_on(token_form):
            name = token_form.cleaned_data["name"]
            secret, token_form = accounts.issue_token(actor, name, secret_for(request)), TokenForm()
    invitations = Invitation.objects.filter(scope=visit.trial.id, closed_at=None)
    people = Membership.objects.filter(organisation__in=visit.trial.parties.values("organisation"))
    return visit.render(
        "trials/access.html",
        "access",
        invite_form=invite_form,
        invited=invited,
        invitation=next((invitation for invitation in invitations if invitation.is_open), None),
        people=people.select_related("user").order_by("user__name"),
        token_form=token_form,
        secret=secret,
        tokens=actor.organisation.tokens.filter(scope=actor.scope)
        .select_related("user")
        .order_by("created_at"),
        api_url=absolute_url(request, reverse("api-trial", args=[visit.trial.id])),
    )


@require_POST
@trial_page
def revoke_token(visit: Visit, token_id: uuid.UUID) -> HttpResponse:
    if "yes" not in visit.request.POST:
        own = visit.actor.organisation.tokens.filter(scope=visit.trial.id)
        return visit.ask_first(
            f"Revoke the token “{get_object_or_404(own, id=token_id)}”?",
            "Whatever uses it is shut out at once. A node must then be enrolled again.",
            "Revoke the token",
            "access",
        )
    accounts.revoke_token(visit.actor, token_id)
    return visit.redirect("access")


@trial_page
def receipt(visit: Visit, statement_id: uuid.UUID) -> HttpResponse:
    receipts = Receipt.objects.filter(statement__proposal__scope=visit.trial.id)
    found = get_object_or_404(receipts, statement=statement_id)
    return attachment(found.sealed, str(found))


@trial_page
def trail(visit: Visit) -> HttpResponseBase:
    return trail_page(
        visit.request, [visit.trial.id], partial(visit.render, "trials/trail.html", "audit")
    )


def search(request: HttpRequest) -> HttpResponseBase:
    user = signed_in(request)

    def show(**context: Any) -> HttpResponse:
        shown = {event.chain_id for event in context["events"]}
        titles = dict(visible_trials(user).filter(id__in=shown).values_list("id", "title"))
        return render(request, "audit/search.html", {**context, "titles": titles, "chain": None})

    return trail_page(request, visible_chains(user), show)
