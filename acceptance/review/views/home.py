"""The home page: what waits for a person, and their trials."""

from functools import cache

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from acceptance.accounts.actors import signed_in
from acceptance.accounts.models import Role
from acceptance.common.views import page_of
from acceptance.review.situation import situation_of
from acceptance.review.trial_list import TrialFilter, archived_by, own_trials, waiting_for
from acceptance.trials.access import Visit, actor_in, trial_page
from acceptance.trials.services.trials import set_archived


def home(request: HttpRequest) -> HttpResponse:
    user, filters, situation = signed_in(request), TrialFilter(request.GET), cache(situation_of)
    matching, archived = filters.matching(user), archived_by(user)
    shown = {"": matching.exclude(archived), "archived": matching.filter(archived)}
    show = request.GET.get("show", "")
    page = page_of(request, shown.get(show, matching), 20)
    actors = {trial: actor_in(trial, user) for trial in page}
    memberships = user.memberships.select_related("organisation")
    context = {
        "filters": filters,
        "page": page,
        "rows": [
            (trial, situation(trial), actor, trial.sides[actor.party].has_archived)
            for trial, actor in actors.items()
        ],
        "has_trials": bool(page) or own_trials(user).exists(),
        "also_archived": 0 if show else shown["archived"].count(),
        "waiting": waiting_for(user, situation),
        "memberships": memberships,
        "can_start": any(one.role != Role.VIEWER for one in memberships),
    }
    return render(request, "review/home.html", context)


@require_POST
@trial_page
def archive(visit: Visit) -> HttpResponse:
    is_archived = "restore" not in visit.request.POST
    set_archived(visit.actor, is_archived=is_archived)
    if is_archived:
        news = f"is archived for {visit.actor.organisation}. Nothing in it has changed."
    else:
        news = "is among your current trials again."
    messages.success(visit.request, f"“{visit.trial}” {news}")
    return redirect("home")
