"""Which machine was tested, and what its telemetry shows."""

from functools import partial

from django import forms
from django.http import Http404, HttpResponse

from acceptance.common.errors import Refused
from acceptance.common.forms import posted
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import WhyForm
from acceptance.trials.models import Evaluation
from acceptance.trials.reading import studies
from acceptance.trials.services import joint
from acceptance.trials.verdicts.evaluation import summaries_of
from acceptance.trials.views.joint import short_form
from evidence.documents.canonical import digest
from evidence.judging.evaluation import Change
from evidence.views.explanations import describe
from evidence.views.pictures import hardware, telemetry
from evidence.views.pictures.review import validity_rows
from evidence.views.study import STRETCHES


def _evaluation(visit: Visit) -> Evaluation:
    if visit.trial.evaluation is None:
        raise Refused("Runs are read once the plan is agreed.")
    return visit.trial.evaluation


def address_of(change: Change) -> str:
    return digest(change.model_dump())[:16]


@trial_page
def equivalence(visit: Visit, address: str) -> HttpResponse:
    change = next(
        (one for one in _evaluation(visit).result.changes if address_of(one) == address), None
    )
    if change is None:
        raise Refused("The evidence has changed since. Open the Nodes page again.")
    lead = (
        f"{change.words}. Once both parties agree that this makes no difference, earlier passes "
        "hold again. The report prints the change and your reason."
    )
    propose = partial(joint.agree_equivalence, visit.actor, change)
    return short_form(
        visit,
        WhyForm(**posted(visit.request)),
        propose,
        heading="Propose an equivalence",
        lead=lead,
    )


def compared(visit: Visit, taken: list[hardware.Snapshot]) -> dict[str, object]:
    if len(taken) < 2:
        return {}
    by_id = {snapshot.id: snapshot for snapshot in taken}
    first = by_id.get(visit.request.GET.get("first", ""), taken[0])
    second = by_id.get(visit.request.GET.get("second", ""), taken[-1])
    differences = list(hardware.differences(first, second))
    return {"snapshots": taken, "first": first, "second": second, "differences": differences}


@trial_page
def card(visit: Visit, uuid: str) -> HttpResponse:
    evaluation = _evaluation(visit)
    result = evaluation.result
    runs = [
        (run, node) for run in result.runs for node, cards in run.cards.items() if uuid in cards
    ]
    if not runs:
        raise Http404
    names = [run.id for run, _ in runs][-studies.MOST_RUNS :]
    found, summaries = studies.studies_of(evaluation, names), summaries_of(evaluation, names)
    taken = hardware.snapshots([found[name] for name in names], card=uuid)
    return visit.render(
        "hardware/card.html",
        "nodes",
        uuid=uuid,
        runs=runs,
        facts=hardware.listed(hardware.latest(taken)),
        results=[
            (one, row) for one in result.requirements for row in one.values if row.gpu == uuid
        ][:200],
        observations=[
            (name, one)
            for name in names
            for one in summaries[name].observations
            if uuid in one.cards
        ],
        **compared(visit, taken),
    )


class ZoomForm(forms.Form):
    start = forms.FloatField(label="From second", min_value=0)
    end = forms.FloatField(label="To second", min_value=0)


@trial_page
def run_telemetry(visit: Visit, name: str) -> HttpResponse:
    evaluation, query = _evaluation(visit), visit.request.GET
    if (summary := summaries_of(evaluation, [name]).get(name)) is None:
        raise Http404
    study = studies.studies_of(evaluation, [name])[name]
    nodes = list(dict.fromkeys(trace.node for trace in study.traces)) or list(summary.nodes)
    chosen, length = query["node"] if query.get("node") in nodes else nodes[0], study.length
    asked, window = ZoomForm(query), None
    if asked.is_valid() and asked.cleaned_data["start"] < min(asked.cleaned_data["end"], length):
        start = int(asked.cleaned_data["start"])
        window = (start, max(min(asked.cleaned_data["end"], length), start + 5))
        if length > 2 * STRETCHES and (window[1] - start) / length * STRETCHES < 40:
            study = studies.close_up(evaluation, name, window)
    start, end = window or (0, length)
    return visit.render(
        "hardware/telemetry.html",
        "runs",
        run=name,
        node=chosen,
        nodes=nodes,
        zoom=ZoomForm(initial={"start": round(start), "end": round(end)}),
        is_zoomed=window is not None,
        section=telemetry.section(study, chosen, window),
        observations=[(name, one) for one in summary.observations if one.node == chosen],
        outliers=[one for one in summary.outliers if one.node == chosen],
        events=[(event, describe(event)) for event in study.events.get(chosen, ())],
        validity=list(validity_rows(summary.validity, chosen)),
    )
