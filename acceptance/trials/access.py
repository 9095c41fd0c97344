"""Who may see a trial. Pages, the API and downloads all come through here."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from acceptance.accounts.actors import Actor, signed_in
from acceptance.accounts.models import Membership, Role, Token, User
from acceptance.audit import services as audit
from acceptance.common.errors import NotYet, Refused, Removed
from acceptance.common.progress import Progress
from acceptance.common.tags import local_time
from acceptance.common.views import ask_first, error_page, stored_attachment
from acceptance.jobs import services as jobs
from acceptance.trials.models import Import, Party, RunFile, Tombstone, Trial
from acceptance.trials.reading.batches import progress_of
from acceptance.trials.reading.waiting import waiting_page
from acceptance.trials.storing.imports.services import to_tell_of
from acceptance.trials.tabs import navigation


def visible_trials(user: User, token: Token | None = None) -> QuerySet[Trial]:
    memberships = (
        user.memberships.filter(organisation=token.organisation)
        if token
        else user.memberships.all()
    )
    parties = Party.objects.filter(organisation__in=memberships.values("organisation"))
    trials = Trial.objects.filter(id__in=parties.values("trial"))
    trials = trials.filter(Q(id=token.scope) | Q(parent=token.scope)) if token else trials
    trials = trials.select_related("plan", "evaluation").prefetch_related("parties__organisation")
    heavy = (f"evaluation__{field}" for field in ("evidence", "record", "outcome"))
    return trials.defer(*heavy, "plan__source").order_by("-created_at", "id")


def visible_chains(user: User, token: Token | None = None) -> list[uuid.UUID]:
    """The audit trails of those trials, and of a person's own organisations."""
    organisations = () if token else user.memberships.values_list("organisation", flat=True)
    trials = visible_trials(user, token).prefetch_related(None).order_by()
    return [*trials.values_list("id", flat=True), *organisations]


def actor_in(trial: Trial, user: User, token: Token | None = None) -> Actor:
    """Someone who belongs to both parties acts for the one in which they have the higher role."""
    sides = {
        party.organisation_id: party.side for party in trial.parties.all() if party.organisation_id
    }
    memberships = Membership.objects.filter(user=user, organisation__in=sides).select_related(
        "organisation"
    )
    usable = [
        m
        for m in memberships.order_by("id")
        if not token or m.organisation_id == token.organisation_id
    ]
    if not usable:
        raise Http404
    membership = max(usable, key=lambda membership: Role(membership.role).rank)
    role = Role(membership.role)
    if token and role.rank > Role.ENGINEER.rank:
        role = Role.ENGINEER
    side = sides[membership.organisation_id]
    return Actor(user, membership.organisation, role, trial.id, side, token, bool(trial.alone_with))


def enter(trial_id: uuid.UUID, user: User, token: Token | None = None) -> tuple[Trial, Actor]:
    """A stranger gets the same answer as for a trial that does not exist."""
    trial = visible_trials(user, token).filter(id=trial_id).first()
    if trial is None:
        own = user.memberships.values("organisation")
        gone = Tombstone.objects.filter(id=trial_id, organisations__in=own).defer("files")
        if not token and gone:
            raise Removed(str(gone[0]))
        raise Http404("There is no such trial, or you are not a party to it.")
    return trial, actor_in(trial, user, token)


@dataclass(frozen=True)
class Visit:
    request: HttpRequest
    trial: Trial
    actor: Actor
    #: Changes whenever a page of the trial might.
    stamp: str
    trouble: str
    reading: Progress | None
    imports: list[Import]

    def render(self, template: str, tab: str, **context: Any) -> HttpResponse:
        shared = {
            name: getattr(self, name) for name in ("trial", "actor", "stamp", "trouble", "reading")
        }
        shared["imports"] = self.imports
        shared["navigation"] = navigation(self.trial, tab)
        return render(self.request, template, shared | context)

    def ask_first(
        self, heading: str, lead: str, button: str, page: str, *arguments: Any
    ) -> HttpResponse:
        self.actor.require(Role.ENGINEER)
        back = reverse(page, args=[self.trial.id, *arguments])
        return ask_first(self.request, heading, lead, button, back)

    def redirect(self, name: str, *arguments: Any) -> HttpResponse:
        return redirect(name, self.trial.id, *arguments)


def trial_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Gives a view its Visit, and tells a page that updates itself when nothing has changed."""

    @wraps(view)
    def page(request: HttpRequest, trial_id: uuid.UUID, **arguments: Any) -> HttpResponseBase:
        # Read first: a change during the visit then shows as a newer stamp at the next poll.
        events = audit.chain_of(trial_id).length
        try:
            trial, actor = enter(trial_id, signed_in(request))
        except Removed as removal:
            return error_page(request, 410, "This trial is no longer kept", str(removal))
        behind = trial.rounds.behind().values_list("trial", flat=True) if trial.is_scheduled else ()
        imports = to_tell_of(trial, actor)
        trouble = jobs.trouble_with(trial_id, *behind, *(one.id for one in imports))
        reading = progress_of(trial)
        stamp = f"{events}-{trial.revision}-{trial.evaluation_id}-{len(trouble)}"
        stamp += f"-{reading.percent}" if reading else ""
        stamp += "".join(f"-{one.state}{len(one.step)}.{one.progress.percent}" for one in imports)
        if request.headers.get("X-Seen") == stamp:
            return HttpResponse(status=204)
        try:
            return view(Visit(request, trial, actor, stamp, trouble, reading, imports), **arguments)
        except Refused as refusal:
            if isinstance(refusal, NotYet) and request.method == "GET":
                return waiting_page(request, why=str(refusal), trouble=trouble)
            return error_page(request, 409, "That cannot be done now", str(refusal))

    return page


def as_download(actor: Actor, file: RunFile) -> FileResponse:
    """Never as anything that a browser would run or render."""
    if not file.is_readable_by(actor.party):
        until = local_time(file.withheld_until)
        raise PermissionDenied(f"The plan lets the {file.party} withhold this file until {until}.")
    return stored_attachment(file.sha256, file.path.rpartition("/")[2])
