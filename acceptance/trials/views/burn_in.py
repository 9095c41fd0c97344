"""The timelines of a trial's burn-ins, and the form that leaves an outage out of them."""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from django.http import HttpResponse

from acceptance.common.forms import posted
from acceptance.common.views import page_of
from acceptance.signing.models import Proposal
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import OutageForm
from acceptance.trials.models import Trial
from acceptance.trials.services import joint, outages
from acceptance.trials.verdicts.parts import admissible_runs, burn_ins_of, requirement_result
from acceptance.trials.views.joint import short_form
from evidence.documents.canonical import digest
from evidence.judging.burn_in.results import WindowResult
from evidence.judging.evaluation import Verdict
from evidence.plan.burn_in import FIGURES
from evidence.views.burn_in import BurnInView
from evidence.views.burn_in_lines import Lines

_NODES_ON_A_PAGE, _MOST_SHARED = 50, 10


def _views(visit: Visit) -> list[BurnInView]:
    evaluation = visit.trial.evaluation
    return list(map(BurnInView, burn_ins_of(evaluation))) if evaluation else []


@trial_page
def index(visit: Visit) -> HttpResponse:
    trial, actor = visit.trial, visit.actor
    views, asked = _views(visit), visit.request.GET
    view = next((one for one in views if one.result.stage == asked.get("stage")), None)
    view, search = view or next(iter(views), None), asked.get("node", "").strip()
    windows = [one for one in view.windows if search.lower() in one.node.lower()] if view else []
    page = page_of(visit.request, windows, _NODES_ON_A_PAGE)
    unanswered = joint.proposals_of(trial).filter(kind="outage", state=Proposal.State.OPEN)
    asked_of_us = [one for one in unanswered if actor.is_engineer and actor.party in one.awaited]
    return visit.render(
        "trials/burn_in.html",
        "burn-in",
        view=view,
        stages=[one.result.stage for one in views],
        search=search,
        most_downtimes=":" if search else ":8",
        page=page,
        proposed=[one for one in unanswered if one not in asked_of_us],
        waiting=list(outages.cautions_on(trial, asked_of_us).items()),
        **(_of_the_stage(trial, view, page) if view else {}),
    )


def _of_the_stage(trial: Trial, view: BurnInView, shown: Iterable[WindowResult]) -> dict[str, Any]:
    evaluation, stage = trial.evaluation, view.result.stage
    assert evaluation
    plan, brief = evaluation.plan_version.plan, evaluation.brief
    unmet = {one.id for one in brief.having(Verdict.FAIL, Verdict.INSUFFICIENT, Verdict.WARN)}
    needed = (r.id for r in plan.requirements_in(stage) if r.id in unmet or r.metric in FIGURES)
    results = {name: one for name in needed if (one := requirement_result(evaluation, name))}
    can_admit = brief.admissible_runs and not (trial.is_scheduled or trial.parent_id)
    early = (
        run for run in (admissible_runs(evaluation) if can_admit else ()) if run.stage == stage
    )
    return {
        "shared": view.shared[:_MOST_SHARED],
        "failure": brief.cluster_failure_in(stage),
        "lines": Lines(plan, stage, results).of_all(view.result.cluster, shown),
        "early_runs": sum(bool(run.if_admitted and run.if_admitted.could_count) for run in early),
    }


@trial_page
def outage(visit: Visit) -> HttpResponse:
    lead = (
        "For a cause outside the delivery, such as the building's power. Once both parties agree, "
        "the time for which these servers were down is left out, and their windows grow by as "
        "much. Errors in that time still count, and the report's first page tells of it."
    )
    initial = _of_the_interruption(visit) if visit.request.method == "GET" else {}
    typed = initial | {"nodes": ", ".join(initial.get("nodes", ()))}
    form = OutageForm(initial=typed, **posted(visit.request))
    caution = ""
    if chosen := form.cleaned_data if form.is_valid() else initial:
        caution = outages.caution(visit.trial, chosen["nodes"], chosen["start"], chosen["end"])
    warned = digest({"caution": caution})
    if caution and form.is_bound and visit.request.POST.get("warned") != warned:
        form.add_error(None, "Nothing is proposed yet. Read the warning, and then propose again.")
    words = {"heading": "Leave an outage out of the burn-in", "lead": lead}
    propose = partial(outages.leave_out, visit.actor)
    return short_form(visit, form, propose, "burn-in", caution=caution, warned=warned, **words)


def _of_the_interruption(visit: Visit) -> dict[str, Any]:
    """The one that began in the second `at`: of `node`, or else of several."""
    node, at = visit.request.GET.get("node"), visit.request.GET.get("at")
    for view in _views(visit) if at else ():
        found = [(one.nodes, one.start, one.end) for one in view.shared if not node]
        for window in (one for one in view.result.nodes if one.node == node):
            found += [((window.node,), one.start, one.end) for one in window.downtimes]
        for nodes, start, end in found:
            if str(int(start.timestamp())) == at:
                is_everyone = len(nodes) == len(view.result.nodes) > 1
                # The form shows whole seconds.
                end += timedelta(microseconds=-end.microsecond % 10**6)
                return {
                    "nodes": () if is_everyone else nodes,
                    "start": start,
                    "end": end,
                }
    return {}
