"""Recording a repair, and the list of a trial's repairs."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import page_of
from acceptance.signing.models import Proposal
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.inventories import inventory_around
from acceptance.trials.repair_form import RepairForm, with_swaps
from acceptance.trials.repairs import consequences_of, recorded_repairs, repair_in
from acceptance.trials.services import joint
from acceptance.trials.verdicts.parts import problems_of
from acceptance.trials.views.joint import proposed
from evidence.serials.repairs import contradictions, likely_swaps, new_part

_STANDING = (Proposal.State.OPEN, Proposal.State.AGREED)


@trial_page
def index(visit: Visit) -> HttpResponse:
    trial, rows = visit.trial, []
    proposals = joint.proposals_of(trial).filter(kind="repair", state__in=_STANDING)
    if trial.evaluation and proposals:
        inventory = inventory_around(trial.evaluation, [repair_in(one) for one in proposals])
        agreed = [repair_in(one) for one in proposals if one.is_agreed]
        for proposal in reversed(proposals):
            repair = repair_in(proposal)
            row = {
                "proposal": proposal,
                "repair": repair,
                "doubts": contradictions(inventory, repair, agreed),
                "parts": [(part, new_part(inventory, repair, part)) for part in repair.parts],
            }
            rows.append(row)
    rows.sort(key=lambda row: not row["doubts"])
    return visit.render("trials/repairs.html", "repairs", page=page_of(visit.request, rows))


@trial_page
def record(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    trial, request = visit.trial, visit.request
    if (evaluation := trial.evaluation) is None:
        messages.error(request, "A repair can be recorded once the plan is agreed.")
        return visit.redirect("runs")
    nodes, stages = list(evaluation.brief.nodes), list(evaluation.plan_version.plan.stages)
    if request.method == "GET" or "again" in request.POST:
        ticked = (request.POST or request.GET).getlist("stages")
        answers: dict[str, Any] = request.POST.dict() | {"stages": ticked}
        node = answers.setdefault(
            "node", request.GET.get("node", nodes[0] if len(nodes) == 1 else "")
        )
        swaps, is_filled = [], node in nodes and answers.get("again") != "part"
        if is_filled:
            recorded = recorded_repairs(trial, *_STANDING)
            inventory = inventory_around(evaluation, nodes=[node])
            swaps = likely_swaps(inventory, problems_of(evaluation), node, recorded)
        form = RepairForm(nodes, stages, initial=with_swaps(answers, swaps))
        return visit.render(
            "trials/repair.html", "repairs", form=form, swaps=swaps, is_filled=is_filled
        )
    form = RepairForm(nodes, stages, **posted(request))
    consequences, shown = None, ""
    if form.is_valid():
        repair = form.repair()
        (consequences,) = consequences_of(trial, [repair])
        shown = consequences.stamp
        # Otherwise the person has not seen these: it is the first step, or they changed it.
        if request.POST.get("shown") == shown:
            with refusals_shown_on(form):
                given = {name: value for name, value in repair if name not in ("kind", "proposal")}
                return proposed(visit, joint.record_repair(visit.actor, **given))
    return visit.render(
        "trials/repair.html", "repairs", form=form, consequences=consequences, shown=shown
    )
