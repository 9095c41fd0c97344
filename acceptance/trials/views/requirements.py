"""One requirement: every value that was judged, each a link to its raw line."""

from django.http import Http404, HttpResponse

from acceptance.common.views import page_of
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.matrix import matrix
from evidence.views.pictures.comparisons import judged_values
from evidence.views.pictures.drawing import Section


@trial_page
def requirement(visit: Visit, requirement_id: str) -> HttpResponse:
    evaluation = visit.trial.evaluation
    rows = matrix(evaluation.plan_version.plan, evaluation.result) if evaluation else []
    row = next((row for row in rows if row.requirement.id == requirement_id), None)
    if row is None or row.result is None:
        raise Http404
    values = sorted(
        row.result.values,
        key=lambda value: (value.within is not False, not value.warned, value.kind == "value"),
    )
    picture = judged_values(row.requirement, row.result)
    return visit.render(
        "trials/requirement.html",
        "overview",
        row=row,
        section=Section("Against the bound", [picture] if picture else []),
        result=row.result,
        page=page_of(visit.request, values, 200),
    )
