from django.urls import include, path

from acceptance.fleet import api, upkeep, views
from acceptance.fleet.nodes import hardware
from acceptance.fleet.nodes import views as nodes

pages = [
    path("nodes/", nodes.nodes, name="nodes"),
    path("nodes/<path:name>/", nodes.node, name="node"),
    path("hardware/changes/<slug:address>/", hardware.equivalence, name="equivalence"),
    path("hardware/cards/<path:uuid>/", hardware.card, name="card"),
    path("fleet/", views.fleet, name="fleet"),
    path("fleet/measures/<slug:key>/", views.measure, name="measure"),
    path("fleet/devices/<path:key>/", views.device, name="device"),
    path("rounds/", upkeep.rounds, name="rounds"),
    path("maintenance/", upkeep.events, name="maintenance"),
    path("maintenance/<int:number>/", upkeep.correct_event, name="correct-maintenance"),
    path("maintenance/<int:number>/withdraw/", upkeep.withdraw_event, name="withdraw-maintenance"),
    path("baselines/new/", upkeep.propose_rebaseline, name="propose-rebaseline"),
    path("baselines/<uuid:proposal_id>/", upkeep.rebaseline, name="rebaseline"),
]
routes = [
    path("rounds/", api.Rounds.as_view(), name="api-rounds"),
    path("history/", api.History.as_view(), name="api-history"),
    path("metrics/", api.Metrics.as_view(), name="api-metrics"),
]
urlpatterns = [
    path("trials/<uuid:trial_id>/", include(pages)),
    path("api/v1/trials/<uuid:trial_id>/", include(routes)),
]
