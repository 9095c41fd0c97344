from django.urls import include, path

from acceptance.nodes import api, download, views

trial_pages = [
    path("agents/", views.agents, name="agents"),
    path("agents/withdraw/", views.withdraw_codes, name="withdraw-codes"),
    path("agents/signed-plan.json", views.signed_plan, name="signed-plan"),
    path("runs/<str:name>/recording/", views.recording, name="run-recording"),
    path("runs/<str:name>/originals/<int:number>", views.original, name="original"),
]
part_api = [
    path("", api.OpenPart.as_view()),
    path("files/", api.AddPiece.as_view(), {"kind": "files"}),
    path("originals/", api.AddPiece.as_view(), {"kind": "originals"}),
    path("live/", api.TakeReport.as_view()),
    path("close/", api.ClosePart.as_view()),
]

urlpatterns = [
    path(f"agent/{download.NAME}", views.agent_file, name="agent-file"),
    path(f"agent/{download.NAME}.sha256", views.agent_checksum, name="agent-checksum"),
    path("trials/<uuid:trial_id>/", include(trial_pages)),
    path("api/v1/enrol/", api.Enrol.as_view()),
    path("api/v1/trials/<uuid:trial_id>/agent/", api.CheckIn.as_view()),
    path("api/v1/trials/<uuid:trial_id>/agent/done/", api.Done.as_view()),
    path("api/v1/trials/<uuid:trial_id>/agent/searches/<path:stage>/", api.SearchSoFar.as_view()),
    path("api/v1/trials/<uuid:trial_id>/runs/<str:run_id>/parts/<str:node>/", include(part_api)),
]
