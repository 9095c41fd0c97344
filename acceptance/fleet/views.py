"""The fleet, one measure, and one device. These pages read what the worker prepared."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404

from acceptance.common.views import page_of
from acceptance.fleet import finder, store
from acceptance.fleet.models import StoredRow
from acceptance.fleet.services.surveys import SURVEY
from acceptance.review.models import Finding
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.models import Trial
from evidence.fleet.sheets import LAYERS
from evidence.views.pictures import fleet as pictures
from evidence.views.pictures.drawing import Section, titled

_LAYERS = {
    "component": "One part at a time",
    "platform": "The parts together: collectives, storage and checkpoints",
    "workload": "The job that it was bought for",
}
_MOST_ROWS, _MOST_CHARTS = 1500, 12


def _events(trial: Trial, nodes: set[str] | None = None) -> list[pictures.Event]:
    events = trial.maintenance.values_list("at", "kind", "nodes")
    return [(at, kind) for at, kind, own in events if nodes is None or nodes & {*own}]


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
        **pictures.shown(survey, _events(trial)),
        outcomes={node: outcome for one in assessed for node, outcome in one.items()},
    )


@trial_page
def device(visit: Visit, key: str) -> HttpResponse:
    rows = store.rows_of(visit.trial).filter(device=key).order_by("-sheet__at")[:_MOST_ROWS]
    found = [store.as_json(row) for row in rows][::-1]
    node = found[-1]["nodes"][0] if found and found[-1]["kind"] == "gpu" else key
    cards = StoredRow.objects.filter(sheet__trial=visit.trial, sheet__kind="gpu", nodes=f" {node} ")
    seen = list(dict(cards.order_by("sheet__at").values_list("device", "name")).items())
    if not found and not seen:
        raise Http404
    holders = {name: own for own, name in seen}
    rounds = [one for one in found if not one["baseline"]]
    events = _events(visit.trial, {node for one in found for node in one["nodes"]})
    return visit.render(
        "fleet/device.html",
        "fleet",
        key=key,
        latest=next(reversed(rounds or found), None),
        places=list({one["name"]: None for one in found}),
        first=rounds[0]["at"] if rounds else None,
        has_baseline=len(rounds) < len(found),
        cards=sorted((name, own, holders[name] != own) for own, name in seen),
        is_gone=any(own == key and holders[name] != own for own, name in seen),
        drifts=visit.trial.drifts.filter(device=key).select_related("finding"),
        section=_charts(found, events, visit.request.GET.get("measure")),
        rounds=rounds[:-21:-1],
    )


def _charts(
    found: list[dict[str, Any]], events: list[pictures.Event], first: str | None
) -> Section:
    lines: dict[str, list[tuple[datetime, float]]] = defaultdict(list)
    titles, baselines = {}, {}
    for one in found:
        for result in (result for result in one["results"] if result["value"] is not None):
            titles[result["measure"]] = titled(result["title"], result["unit"])
            if one["baseline"]:
                baselines[result["measure"]] = result["value"]
            else:
                lines[result["measure"]].append(
                    (datetime.fromisoformat(one["at"]), result["value"])
                )
    charts = [
        pictures.history(
            titles[key],
            "Dashes are its baseline." if key in baselines else "It has no baseline.",
            [lines[key]],
            events,
            baselines.get(key),
        )
        for key in sorted(lines, key=lambda key: key != first)[:_MOST_CHARTS]
    ]
    return Section("Its own history", charts, "Upright lines are maintenance of its node.")
