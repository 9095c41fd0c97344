from django.urls import URLPattern, URLResolver, include, path

from acceptance.review import api
from acceptance.review.views import (
    conditions,
    decisions,
    downloads,
    findings,
    home,
    overview,
    packing_lists,
    tranches,
)

condition_pages = [
    path("", conditions.condition, name="condition"),
    path("close/", conditions.propose_closure, name="propose-closure"),
    path("confirm/", conditions.propose_confirmation, name="propose-confirmation"),
    path("deadline/", conditions.propose_deadline, name="propose-deadline"),
    path("addendum.pdf", conditions.addendum, name="addendum"),
]
trial_pages: list[URLPattern | URLResolver] = [
    path("", overview.overview, name="trial"),
    path("grid.xlsx", overview.export_grid, name="export-grid"),
    path("archived/", home.archive, name="archive-trial"),
    path("packing-list/", packing_lists.page, name="packing-list"),
    path("packing-list/finding/", packing_lists.raise_finding, name="packing-list-finding"),
    path("packing-list/<int:number>/", packing_lists.download, name="packing-list-file"),
    path("findings/", findings.findings, name="findings"),
    path("findings/<int:number>/", findings.finding, name="finding"),
    path("findings/new/", findings.raise_finding, name="raise-finding"),
    path("decisions/<int:number>/archive.zip", downloads.download_archive, name="archive"),
    path("decisions/<int:decision>/conditions/<int:number>/", include(condition_pages)),
    path("decisions/", decisions.latest, name="decisions"),
    path("tranches/delivered/", tranches.mark_delivered, name="mark-delivered"),
    path("decisions/new/", decisions.propose, name="propose-decision"),
    path("decisions/<int:number>/", decisions.decision, name="decision"),
    path("decisions/<int:number>/report.pdf", downloads.report, name="report"),
    path("decisions/<int:number>/annex.csv", downloads.annex, name="annex"),
    path("decisions/<int:number>/export.zip", downloads.export, name="export-decision"),
    path("decisions/<int:number>/follow-up/", decisions.follow_up, name="follow-up"),
    path("draft.pdf", downloads.report, name="draft-report"),
    path("export.zip", downloads.export, name="export"),
]
trial_api = [
    path("findings/", api.Findings.as_view(), name="api-findings"),
    path("decisions/", api.Decisions.as_view(), name="api-decisions"),
    path("decisions/<int:number>/archive/", api.Archive.as_view(), name="api-archive"),
    path("tranches/", api.Tranches.as_view(), name="api-tranches"),
    path("conditions/", api.Conditions.as_view(), name="api-conditions"),
    path("export/", api.Export.as_view(), name="api-export"),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("trials/<uuid:trial_id>/", include(trial_pages)),
    path("api/v1/trials/<uuid:trial_id>/", include(trial_api)),
]
