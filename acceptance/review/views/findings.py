from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.tags import standing_first
from acceptance.common.views import page_of
from acceptance.review.forms import AssessmentForm, PositionForm, RaiseForm
from acceptance.review.models import Finding
from acceptance.review.reports import illustrations
from acceptance.review.rounds import outstanding
from acceptance.review.services import positions
from acceptance.signing.models import Statement
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.repairs import repair_url
from acceptance.trials.views.comments import discuss
from evidence.judging.diagnosis.results import Search
from evidence.judging.evaluation import Located, Verdict


class _Place(Located):
    actual: str


@trial_page
def findings(visit: Visit) -> HttpResponse:
    in_rounds = Finding.objects.filter(trial__parent=visit.trial).select_related("trial__round")
    in_rounds = in_rounds.defer("particulars")
    page = page_of(visit.request, in_rounds.order_by("-trial__round__opens_at", "number"))
    unmet = {own: outstanding(own) for own in {finding.trial.round for finding in page}}
    standing, made_good, resolved = [], [], []
    for finding in (*visit.trial.findings.defer("particulars"), *page):
        row, name = (finding, positions.positions(finding)), finding.requirement_id
        if finding.resolved_at:
            resolved.append(row)
        elif finding.trial != visit.trial and name and name not in unmet[finding.trial.round]:
            made_good.append(row)
        else:
            standing.append(row)
    return visit.render(
        "review/findings.html",
        "findings",
        standing=sorted(standing, key=lambda row: row[0].kind),
        made_good=made_good,
        resolved=resolved,
        page=page,
    )


@trial_page
def raise_finding(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    form = RaiseForm(**posted(visit.request))
    if form.is_valid():
        return visit.redirect(
            "finding", positions.raise_finding(visit.actor, **form.cleaned_data).number
        )
    lead = "For what the rules do not catch. It changes no verdict, and is printed in the report."
    words = {"heading": "Raise a finding", "lead": lead, "button": "Raise it"}
    return visit.render("trials/short_form.html", "findings", form=form, **words)


def _search_for(visit: Visit, finding: Finding) -> Search | None:
    evaluation = visit.trial.evaluation
    if evaluation is None or finding.resolved_at:
        return None
    return evaluation.brief.search_for(finding.requirement_id)


def _awaits_retest(visit: Visit, finding: Finding) -> bool:
    """Its failure counts no longer, but only a pass closes it."""
    evaluation = visit.trial.evaluation
    if evaluation is None or finding.kind != Finding.Kind.FAILURE:
        return False
    return any(
        one.id == finding.requirement_id for one in evaluation.brief.having(Verdict.INSUFFICIENT)
    )


@trial_page
def finding(visit: Visit, number: int) -> HttpResponse:
    finding, actor = get_object_or_404(visit.trial.findings, number=number), visit.actor
    act, done = visit.request.POST.get("act"), visit.redirect("finding", number)

    def bound(*acts: str) -> dict[str, Any]:
        return posted(visit.request) if act in acts else {}

    wording = positions.wording_digest(finding)
    assessment = AssessmentForm(initial={"cause": finding.cause}, **bound("assess"))
    position = PositionForm(initial={"wording": wording}, **bound("agree", "dissent"))
    if act == "close":
        positions.close_finding(actor, finding)
        return done
    if assessment.is_valid():
        with refusals_shown_on(assessment):
            positions.assess(actor, finding, **assessment.cleaned_data)
            return done
    if act and position.is_valid():
        with refusals_shown_on(position):
            positions.take_position(actor, finding, Statement.Stance(act), **position.cleaned_data)
            return done
        position.data = {"wording": wording, "reason": position.cleaned_data["reason"]}
    discussion = discuss(visit, str(finding), is_posted=act is None)
    if discussion is None:
        return done
    search = _search_for(visit, finding)
    culprit = next(iter(search.unrepaired), None) if search else None
    page = page_of(visit.request, standing_first(finding.particulars), 20)
    return visit.render(
        "review/finding.html",
        "findings",
        finding=finding,
        row=finding.row,
        search=search,
        culprit=culprit,
        repair_url=repair_url(visit.trial, culprit) if culprit else "",
        awaits_retest=_awaits_retest(visit, finding),
        section=illustrations.of_finding(finding),
        particulars=[(one, _Place.model_validate(one)) for one in page],
        page=page,
        positions=positions.positions(finding),
        assessment=assessment,
        position=position,
        **discussion,
    )
