"""The first pages that people see: their trials, and one trial's verdict."""

from datetime import date

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from acceptance.accounts.actors import signed_in
from acceptance.accounts.models import Role
from acceptance.common.views import page_of
from acceptance.review.exceptions import met_by_retest
from acceptance.review.models import Condition
from acceptance.review.report_content import condition_rows
from acceptance.review.situation import situation_of, unexcused
from acceptance.signing.models import Proposal
from acceptance.trials.access import Visit, actor_in, trial_page, visible_trials
from acceptance.trials.matrix import matrix, problems_first
from acceptance.trials.services.signatures import lately_declined
from evidence.judging.evaluation import Verdict


def home(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    trials = visible_trials(user)
    page = page_of(request, trials.filter(parent=None), 20)
    situations = {trial: situation_of(trial) for trial in page}
    # Whatever has a deadline or awaits a signature shows here, however old its trial is.
    pending = Proposal.objects.filter(state=Proposal.State.OPEN).exclude(kind="finding")
    pending |= lately_declined()
    conditioned = Condition.objects.filter(closed_at=None).values("decision__trial")
    for trial in trials.filter(Q(id__in=pending.values("scope")) | Q(id__in=conditioned)):
        situations[trial] = situations.get(trial) or situation_of(trial)
    waiting = []
    for trial, situation in situations.items():
        actor = actor_in(trial, user)
        waiting += [(trial, step) for step in situation.steps if step.is_for(actor)]
    waiting.sort(key=lambda row: (row[1].due or date.max, row[1].role != Role.SIGNATORY))
    rows = [(trial, situations[trial]) for trial in page]
    memberships = user.memberships.select_related("organisation")
    can_start = any(membership.role != "viewer" for membership in memberships)
    context = {"page": page, "rows": rows, "waiting": waiting, "can_start": can_start}
    return render(request, "review/home.html", {**context, "memberships": memberships})


@trial_page
def overview(visit: Visit) -> HttpResponse:
    situation, evaluation = situation_of(visit.trial), visit.trial.evaluation
    if visit.trial.is_scheduled:
        latest = visit.trial.rounds.with_verdicts().reverse()[:12]
        return visit.render("review/overview.html", "overview", situation=situation, rounds=latest)
    rows = (
        problems_first(matrix(evaluation.plan_version.plan, evaluation.brief)) if evaluation else []
    )
    verdicts = evaluation.brief.nodes if evaluation else {}
    nodes = [
        (verdict, [node for node, own in verdicts.items() if own is verdict]) for verdict in Verdict
    ]
    signed = situation.signed
    met = met_by_retest(evaluation) if evaluation and signed else {}
    is_all_met = bool(met) and not unexcused(visit.trial)
    decided = visit.trial.decisions.filter(proposal__state=Proposal.State.AGREED)
    return visit.render(
        "review/overview.html",
        "overview",
        situation=situation,
        evaluation=evaluation,
        rows=rows,
        exceptions=signed.exceptions if signed else {},
        conditions=[row for decision in decided for row in condition_rows(decision)],
        met=met,
        is_all_met=is_all_met,
        nodes=[group for group in nodes if group[1]]
        if len(verdicts) > 1 and not is_all_met
        else [],
    )
