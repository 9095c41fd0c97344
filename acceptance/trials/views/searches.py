"""The search for the culprit of a run that spans the cluster."""

from django.http import Http404, HttpResponse

from acceptance.trials.access import Visit, trial_page
from acceptance.trials.verdicts.parts import row_of, whole_search
from evidence.judging.diagnosis.outcomes import SLOW_SHARE
from evidence.views.search_tree import tree_of


@trial_page
def search(visit: Visit) -> HttpResponse:
    """The one that `run` is a test of, or else the latest."""
    evaluation = visit.trial.evaluation
    searches = evaluation.brief.searched if evaluation else []
    if evaluation is None or not searches:
        return visit.render("trials/search/none.html", "runs")
    if (found := whole_search(evaluation, visit.request.GET.get("run") or searches[-1].id)) is None:
        raise Http404
    return visit.render(
        "trials/search.html",
        "runs",
        search=found,
        tree=tree_of(evaluation.plan_version.plan, found),
        row=row_of(evaluation, found.measure) if found.measure else None,
        slow_percent=100 * SLOW_SHARE,
        others=[one for one in searches if one.id != found.id],
    )
