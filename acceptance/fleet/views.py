"""The fleet, one measure, and one device. These pages read what the worker prepared."""

from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from acceptance.common.views import page_of
from acceptance.fleet import finder
from acceptance.fleet.devices import device_history, maintenance_of
from acceptance.fleet.services.surveys import SURVEY
from acceptance.review.models import Finding
from acceptance.trials.access import Visit, trial_page
from evidence.fleet.sheets import LAYERS
from evidence.views.pictures import fleet as pictures

_LAYERS = {
    "component": "One part at a time",
    "platform": "The parts together: collectives, storage and checkpoints",
    "workload": "The job that it was bought for",
}


@trial_page
def fleet(visit: Visit) -> HttpResponse:
    trial, query = visit.trial, visit.request.GET
    if typed := query.get("device", "").strip():
        return _search(visit, typed)
    views = trial.fleet_views.defer("whole")
    words = query.get("q", "").strip()
    page = page_of(visit.request, finder.measures(views, words) if words else views, 30)
    surveys = [SURVEY.validate_json(view.brief) for view in page]
    return visit.render(
        "fleet/index.html",
        "fleet",
        totals=views.aggregate(measures=Count("id"), odd=Count("id", filter=Q(outliers__gt=0))),
        layers=[(n, _LAYERS[n], [s for s in surveys if s.measure.layer == n]) for n in LAYERS],
        page=page,
        words=words,
        drifting=trial.findings.filter(kind=Finding.Kind.DRIFT, resolved_at=None)[:10],
    )


def _search(visit: Visit, typed: str) -> HttpResponse:
    found, do_fit = finder.devices(visit.trial, typed)
    if do_fit and len(found) == 1:
        return visit.redirect("device", *found)
    page = page_of(visit.request, list(found.items()))
    return visit.render("fleet/search.html", "fleet", typed=typed, do_fit=do_fit, page=page)


@trial_page
def measure(visit: Visit, key: str) -> HttpResponse:
    trial = visit.trial
    survey = SURVEY.validate_json(get_object_or_404(trial.fleet_views, key=key).whole)
    own = Finding.objects.filter(Q(trial=trial) | Q(trial__parent=trial)).exclude(outcomes={})
    about = Q(requirement_id__in=survey.measure.requirements) | Q(drifts__measure=key)
    assessed = own.filter(about).order_by("id").values_list("outcomes", flat=True)
    return visit.render(
        "fleet/measure.html",
        "fleet",
        **pictures.shown(survey, maintenance_of(trial)),
        outcomes={node: outcome for one in assessed for node, outcome in one.items()},
    )


@trial_page
def device(visit: Visit, key: str) -> HttpResponse:
    """A card or a pair. A node's history is on its own page."""
    trial, query = visit.trial, visit.request.GET
    if key in trial.node_names:
        return redirect(reverse("node", args=[trial.id, key], query=query))
    if (found := device_history(trial, key, query.get("measure"))) is None:
        raise Http404
    return visit.render("fleet/device.html", "fleet", device=found)
