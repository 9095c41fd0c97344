import uuid
from collections import Counter
from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from acceptance.accounts.actors import signed_in
from acceptance.accounts.models import Organisation, Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.offers import services
from acceptance.offers.models import Comparison
from acceptance.trials.access import Visit, trial_page, visible_trials
from acceptance.trials.forms import alone_field
from acceptance.trials.models import Side, Trial
from acceptance.trials.services.trials import known_partners
from acceptance.trials.workloads import kept_workload
from evidence.views.pictures.drawing import Section
from evidence.views.pictures.workload import side_by_side
from evidence.views.studies.offers import Offer, gates, measures


class OfferForm(forms.Form):
    title = forms.CharField(max_length=200, help_text="The new supplier sees it.")
    alone_with = alone_field()
    as_tested = forms.BooleanField(
        label="Hold it to the configuration that was tested here",
        required=False,
        help_text="For the same supplier's later offer or delivered reservation. A difference "
        "then needs an equivalence decision.",
    )

    def __init__(self, partners: Sequence[Organisation], **arguments: Any) -> None:
        super().__init__(**arguments)
        choices = [
            ("", "Someone new: I will invite them next"),
            *((str(p.id), p.name) for p in partners),
        ]
        self.fields["partner"] = forms.ChoiceField(
            label="Supplier", choices=choices, required=False
        )
        self.order_fields(["title", "partner"])


@trial_page
def new_offer(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    if visit.actor.party != Side.CUSTOMER:
        raise Http404
    partners = {str(one.id): one for one in known_partners(visit.actor.organisation)}
    form = OfferForm(list(partners.values()), **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            answers = form.cleaned_data | {"partner": partners.get(form.cleaned_data["partner"])}
            trial, _ = services.add_offer(visit.actor, **answers)
            messages.success(
                visit.request, "Read the draft's text through for anything of another supplier's."
            )
            return redirect("draft", trial.id)
    return visit.render(
        "trials/short_form.html",
        "overview",
        form=form,
        heading="Send this plan to another supplier",
        lead="It starts as your private draft in a trial of its own. No supplier sees the others.",
        button="Start the trial",
    )


def _name(trial: Trial) -> str:
    supplier = trial.sides[Side.SUPPLIER]
    return str(supplier) if supplier.organisation or trial.alone_with else trial.title


def _headings(trials: Sequence[Trial]) -> dict[Trial, str]:
    """The supplier's name, with as much more as tells its offers apart."""
    headings = {trial: _name(trial) for trial in trials}
    titles = {trial: f": {trial.title}" for trial in trials if trial.title != headings[trial]}
    numbers = {trial: f" (offer {number})" for number, trial in enumerate(trials, 1)}
    for additions in (titles, numbers):
        uses = Counter(headings.values())
        for trial in (trial for trial in additions if uses[headings[trial]] > 1):
            headings[trial] += additions[trial]
    return headings


def comparison(request: HttpRequest, comparison_id: uuid.UUID) -> HttpResponse:
    own = Comparison.objects.filter(organisation__memberships__user=signed_in(request))
    found = get_object_or_404(own, id=comparison_id)
    visible = visible_trials(signed_in(request)).filter(offer__comparison=found)
    trials = list(visible.order_by("offer__id"))
    headings, columns = _headings(trials), {}
    for trial in trials:
        if (evaluation := trial.evaluation) and not trial.is_evaluating:
            workload, is_current = kept_workload(evaluation)
            if workload and is_current:
                plan, brief = evaluation.plan_version.plan, evaluation.brief
                columns[trial] = Offer(headings[trial], plan, brief, workload.cells)
    offers = list(columns.values())
    names, compared = [offer.name for offer in offers], measures(offers)
    pictures = (side_by_side(line, names) for _, lines in compared for line in lines)
    traits = dict.fromkeys(name for offer in offers for name in offer.result.configuration)
    context = {
        "comparison": found,
        "columns": list(columns.items()),
        "waiting": [trial for trial in trials if trial not in columns],
        "passing": [offer.name for offer in offers if offer.result.verdict.passes],
        "is_simulated": any(trial.simulated for trial in trials),
        "gates": gates(offers),
        "measures": compared,
        "section": Section("The ranked results, run by run", list(filter(None, pictures))),
        "traits": [(name, [o.result.configuration.get(name) for o in offers]) for name in traits],
    }
    return render(request, "workload/comparison.html", context)
