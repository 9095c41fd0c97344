"""What a run's telemetry shows, at any zoom."""

from django import forms
from django.http import Http404, HttpResponse

from acceptance.common.errors import Refused
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.models import Evaluation
from acceptance.trials.reading.studies import studies_of
from evidence.views.explanations import describe
from evidence.views.pictures import telemetry
from evidence.views.pictures.review import validity_rows
from evidence.views.study import WHOLE_RUN

_SHORTEST_SECONDS = 5


def evaluation_of(visit: Visit) -> Evaluation:
    if visit.trial.evaluation is None:
        raise Refused("Runs are read once the plan is agreed.")
    return visit.trial.evaluation


class ZoomForm(forms.Form):
    start = forms.FloatField(label="From second", min_value=0)
    end = forms.FloatField(label="To second", min_value=0)


@trial_page
def run_telemetry(visit: Visit, name: str) -> HttpResponse:
    evaluation, query = evaluation_of(visit), visit.request.GET
    if (whole_run := studies_of(evaluation, [name], WHOLE_RUN).get(name)) is None:
        raise Http404
    nodes, length = whole_run.nodes, whole_run.length
    node = query["node"] if query.get("node") in nodes else nodes[0]
    study = studies_of(evaluation, [name], node)[name]
    asked, window = ZoomForm(query), None
    if asked.is_valid() and asked.cleaned_data["start"] < min(asked.cleaned_data["end"], length):
        start = int(asked.cleaned_data["start"])
        window = (start, max(min(asked.cleaned_data["end"], length), start + _SHORTEST_SECONDS))
    start, end = window or (0, length)
    return visit.render(
        "hardware/telemetry.html",
        "runs",
        run=name,
        node=node,
        nodes=nodes,
        zoom=ZoomForm(initial={"start": round(start), "end": round(end)}),
        is_zoomed=window is not None,
        section=telemetry.section(study, node, window),
        observations=[(name, one) for one in study.observations],
        outliers=study.outliers,
        events=[(event, describe(event)) for event in study.events],
        validity=list(validity_rows(study.validity, node)),
    )
