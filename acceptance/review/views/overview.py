"""The first pages that people see: their trials, and one trial's verdict."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from acceptance.accounts.actors import signed_in
from acceptance.common.views import page_of
from acceptance.review.situation import situation_of
from acceptance.trials.access import Visit, actor_in, trial_page, visible_trials
from acceptance.trials.matrix import matrix, problems_first
from evidence.rules.results import Verdict


def home(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    page = page_of(request, visible_trials(user), 20)
    rows = []
    for trial in page:
        situation, party = situation_of(trial), actor_in(trial, user).party
        rows.append(
            (trial, situation, [step for step in situation.steps if step.party in (party, None)])
        )
    memberships = user.memberships.select_related("organisation")
    can_start = any(membership.role != "viewer" for membership in memberships)
    return render(request, "review/home.html", {"page": page, "rows": rows, "can_start": can_start})


@trial_page
def overview(visit: Visit) -> HttpResponse:
    situation, evaluation = situation_of(visit.trial), visit.trial.evaluation
    rows = (
        problems_first(matrix(evaluation.plan_version.plan, evaluation.result))
        if evaluation
        else []
    )
    verdicts = evaluation.result.nodes if evaluation else {}
    nodes = [
        (verdict, [node for node, own in verdicts.items() if own is verdict]) for verdict in Verdict
    ]
    signed = situation.signed
    return visit.render(
        "review/overview.html",
        "overview",
        situation=situation,
        evaluation=evaluation,
        rows=rows,
        exceptions=signed.exceptions if signed else {},
        nodes=[group for group in nodes if group[1]] if len(verdicts) > 1 else [],
    )
