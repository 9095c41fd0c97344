"""Pages for rounds, maintenance and baselines."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import page_of
from acceptance.fleet.forms import CorrectionForm, MaintenanceForm, RebaselineForm, WithdrawalForm
from acceptance.fleet.services import baselines, maintenance
from acceptance.signing.forms import SignForm
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import MatrixRow, schedule_rows
from acceptance.trials.models import Trial
from acceptance.trials.verdicts.parts import row_of
from evidence.judging.evaluation import Row, Shown

_MOST_VALUES = 200


def _nodes(trial: Trial) -> list[str]:
    if not trial.plan or not trial.has_fleet:
        raise Refused("This needs an agreed plan with several nodes or a schedule.")
    seen = trial.sheets.filter(kind__in=("node", "gpu")).values_list("rows__nodes", flat=True)
    return list(trial.plan.plan.system.nodes.names) or sorted({one.strip() for one in seen})


@trial_page
def rounds(visit: Visit) -> HttpResponse:
    trial = visit.trial
    return visit.render(
        "fleet/rounds.html",
        "rounds",
        schedules=schedule_rows(trial.plan.plan) if trial.plan else [],
        page=page_of(visit.request, trial.rounds.with_verdicts().reverse(), 40),
        rebaselines=trial.rebaselines.select_related("proposal").reverse()[:20],
        accepted=trial.baseline_id and Trial.objects.get(evaluations=trial.baseline_id),
    )


@trial_page
def events(visit: Visit) -> HttpResponse:
    now = {"at": clock.now()}
    form = MaintenanceForm(_nodes(visit.trial), initial=now, **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            maintenance.enter(visit.actor, **form.cleaned_data)
            messages.success(visit.request, "The maintenance is on record.")
            return visit.redirect("maintenance")
    page = page_of(visit.request, visit.trial.maintenance.reverse(), 20)
    return visit.render("fleet/maintenance.html", "maintenance", form=form, page=page)


@trial_page
def correct_event(visit: Visit, number: int) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    event = get_object_or_404(visit.trial.maintenance, id=number)
    initial = {"kind": event.kind, "what": event.what, "at": event.at}
    form = CorrectionForm(
        _nodes(visit.trial),
        initial=initial | {"nodes": ",".join(event.nodes)},
        **posted(visit.request),
    )
    if form.is_valid():
        with refusals_shown_on(form):
            maintenance.correct(visit.actor, number, **form.cleaned_data)
            messages.success(visit.request, "The entry is corrected.")
            return visit.redirect("maintenance")
    lead = "The audit trail keeps what it said before."
    words = {"heading": "Correct a maintenance entry", "lead": lead, "button": "Correct it"}
    return visit.render("trials/short_form.html", "maintenance", form=form, **words)


@trial_page
def withdraw_event(visit: Visit, number: int) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    event = get_object_or_404(visit.trial.maintenance, id=number)
    form = WithdrawalForm(**posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            maintenance.withdraw(visit.actor, number, **form.cleaned_data)
            messages.success(visit.request, "The entry is withdrawn.")
            return visit.redirect("maintenance")
    lead = (
        f"“{event}” leaves the charts and stays in the audit trail. A round that it opened stays."
    )
    words = {"heading": "Withdraw a maintenance entry", "lead": lead, "button": "Withdraw it"}
    return visit.render("trials/short_form.html", "maintenance", form=form, **words)


@trial_page
def propose_rebaseline(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.SIGNATORY)
    latest = list(visit.trial.rounds.reverse()[:60])
    form = RebaselineForm(_nodes(visit.trial), latest, **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            proposed = baselines.propose(visit.actor, **form.cleaned_data)
            return visit.redirect("rebaseline", proposed.proposal_id)
    return visit.render(
        "trials/short_form.html",
        "rounds",
        form=form,
        heading="Propose a new baseline",
        lead="Choose a round that was run after these nodes were mended. The others keep theirs.",
        button="Propose and review",
    )


@trial_page
def rebaseline(visit: Visit, proposal_id: str) -> HttpResponse:
    own = get_object_or_404(visit.trial.rebaselines, proposal=proposal_id)
    form = SignForm(own.proposal, visit.actor, **posted(visit.request))
    if form.submit(partial(baselines.sign, visit.actor, own)):
        messages.success(visit.request, "Your answer is on record.")
        return visit.redirect("rebaseline", proposal_id)
    nodes, evaluation = set(own.nodes), own.evaluation
    values: list[tuple[MatrixRow, Row]] = []
    unlisted: list[tuple[MatrixRow, str, Shown, str | None]] = []
    for item in evaluation.plan_version.plan.requirements:
        row = row_of(evaluation, item.id) if item.relative_to == "baseline" else None
        if row is None or row.result is None:
            continue
        listed = [value for value in row.result.values if not nodes.isdisjoint(value.nodes)]
        values += ((row, value) for value in listed)
        others = nodes.difference(*(value.nodes for value in listed))
        worst = row.result.worst_passing.items()
        unlisted += ((row, node, *shown) for node, shown in worst if node in others)
    values.sort(key=lambda pair: pair[1].within is not False)
    context = {"rebaseline": own, "proposal": own.proposal, "form": form}
    context |= {"values": values[:_MOST_VALUES], "unlisted": unlisted[:_MOST_VALUES]}
    return visit.render("fleet/rebaseline.html", "rounds", **context)
