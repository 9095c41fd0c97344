"""A trial's first page."""

from django.http import HttpResponse

from acceptance.review.exceptions import met_by_retest
from acceptance.review.report_content import condition_rows
from acceptance.review.situation import situation_of, unexcused
from acceptance.signing.models import Proposal
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import matrix, problems_first
from evidence.judging.evaluation import Verdict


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
