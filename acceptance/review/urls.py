from django.urls import include, path

from acceptance.review import api
from acceptance.review.views import decisions, findings, overview

trial_pages = [
    path("", overview.overview, name="trial"),
    path("findings/", findings.findings, name="findings"),
    path("findings/<int:number>/", findings.finding, name="finding"),
    path("decisions/", decisions.latest, name="decisions"),
    path("decisions/new/", decisions.propose, name="propose-decision"),
    path("decisions/<int:number>/", decisions.decision, name="decision"),
    path("decisions/<int:number>/report.pdf", decisions.report, name="report"),
    path("decisions/<int:number>/export.zip", decisions.export, name="export-decision"),
    path("decisions/<int:number>/follow-up/", decisions.follow_up, name="follow-up"),
    path("draft.pdf", decisions.report, name="draft-report"),
    path("export.zip", decisions.export, name="export"),
]
trial_api = [
    path("findings/", api.Findings.as_view(), name="api-findings"),
    path("decisions/", api.Decisions.as_view(), name="api-decisions"),
    path("export/", api.Export.as_view(), name="api-export"),
]

urlpatterns = [
    path("", overview.home, name="home"),
    path("trials/<uuid:trial_id>/", include(trial_pages)),
    path("api/v1/trials/<uuid:trial_id>/", include(trial_api)),
]
