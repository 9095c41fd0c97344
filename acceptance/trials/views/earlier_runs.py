"""Admitting runs from before the agreement, and the faults in evidence that does not count."""

from django.contrib import messages
from django.http import HttpResponse

from acceptance.accounts.models import Role
from acceptance.common.errors import Refused
from acceptance.common.forms import refusals_shown_on
from acceptance.common.views import page_of
from acceptance.trials import earlier_runs
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import EarlierRunsForm
from acceptance.trials.services import joint
from acceptance.trials.verdicts.parts import problems_of

_PAGE = "trials/admit.html"


@trial_page
def admit(visit: Visit) -> HttpResponse:
    """The address holds the choice, so that what is proposed is what the page has shown."""
    request, is_post = visit.request, visit.request.method == "POST"
    if is_post:
        visit.actor.require(Role.ENGINEER)
    try:
        evaluation = earlier_runs.evaluation_of_earlier_runs(visit.trial)
    except Refused as refusal:
        return visit.render(_PAGE, "runs", obstacle=str(refusal))
    earlier = earlier_runs.earlier_runs_of(evaluation)
    if not (stages := earlier_runs.stages_with(evaluation, earlier)):
        return visit.render(_PAGE, "runs", obstacle="No earlier run is left to admit.")
    is_choosing = "nodes" in request.GET
    proposal = None if is_choosing else joint.open_admission(visit.trial)
    form = EarlierRunsForm(stages, data=request.GET if is_choosing else {"stages": stages})
    admission = None
    if proposal:
        admission = earlier_runs.Admission(evaluation, earlier, proposal.content["stages"])
        if admission.digest != proposal.content["shown"]:
            messages.error(request, "The earlier runs have changed since it was proposed.")
            proposal = None
    if form.is_valid() and not proposal:
        admission = None
        with refusals_shown_on(form, "nodes"):
            choice = earlier_runs.choose(earlier, **form.cleaned_data)
            admission = earlier_runs.Admission(evaluation, earlier, choice)
    if is_post and admission:
        try:
            own = joint.admit_runs(visit.actor, admission.choice, request.POST.get("shown", ""))
        except Refused as refusal:
            messages.error(request, str(refusal))
        else:
            awaited = f"Proposed. The runs count once the {''.join(own.awaited)} agrees."
            messages.success(request, awaited if own.awaited else "The earlier runs are admitted.")
            return visit.redirect("trial")
    page = page_of(request, admission.runs if admission else [], 25)
    runs = visit.trial.runs.filter(name__in=[run.id for run in page])
    return visit.render(
        _PAGE,
        "runs",
        form=form,
        is_choosing=is_choosing,
        admission=admission,
        proposal=proposal,
        page=page,
        starts=dict(runs.values_list("name", "started_at")),
    )


@trial_page
def uncounted_faults(visit: Visit) -> HttpResponse:
    evaluation = visit.trial.evaluation
    page = page_of(visit.request, problems_of(evaluation).uncounted_faults if evaluation else ())
    return visit.render("trials/uncounted_faults.html", "runs", page=page)
