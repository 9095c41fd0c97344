from django.urls import URLPattern, URLResolver, include, path

from acceptance.trials.api import runs as runs_api
from acceptance.trials.api import trials as trials_api
from acceptance.trials.views import (
    comments,
    earlier_runs,
    files,
    imports,
    joint,
    plans,
    repairs,
    requirements,
    runs,
    telemetry,
    transfers,
    trials,
    workload,
)

run_pages = [
    path("", runs.run, name="run"),
    path("telemetry/", telemetry.run_telemetry, name="run-telemetry"),
    path("close/", runs.close_run, name="close-run"),
    path("refile/", joint.refile, name="refile-run"),
    path("propose/<slug:kind>/", joint.about_run, name="propose-about-run"),
    path("files/<path:path>", files.file, name="file"),
    path("download/<path:path>", files.download, name="download"),
    path("release/<path:path>", files.release, name="release"),
    path("signal/<path:path>", joint.derived_signal, name="derived-signal"),
    path("format/<path:path>", joint.correct_format, name="correct-format"),
]
trial_pages: list[URLPattern | URLResolver] = [
    path("plan/", plans.plan, name="plan"),
    path("plan/edit/", plans.edit_plan, name="edit-plan"),
    path("plan/<int:number>/", plans.plan, name="plan-version"),
    path("plan/<int:number>/sign/", plans.sign_plan, name="sign-plan"),
    path("plan/<int:number>/plan.yaml", plans.download_plan, name="download-plan"),
    path("plan/<int:number>/files/<str:name>", plans.specification, name="specification"),
    path("comments/<int:number>/<str:name>", comments.download, name="comment-file"),
    path("receipts/<uuid:statement_id>/", trials.receipt, name="receipt"),
    path("workload/", workload.workload, name="workload"),
    path("workload/approve/<path:stage>/", workload.approve, name="approve"),
    path("workload/attest/<path:requirement_id>/", workload.attest, name="attest"),
    path("workload/placement/<path:stage>/", workload.place_evaluation, name="place-evaluation"),
    path("artifacts/", plans.artifacts, name="artifacts"),
    path("requirements/<path:requirement_id>/", requirements.requirement, name="requirement"),
    path("runs/", runs.index, name="runs"),
    path("runs/<str:name>/", include(run_pages)),
    path("new-run/", runs.new_run, name="new-run"),
    path("import/", imports.import_runs, name="import-runs"),
    path("import/<uuid:import_id>/", imports.one_import, name="import"),
    path("repair/", repairs.record, name="repair"),
    path("repairs/", repairs.index, name="repairs"),
    path("admit/", earlier_runs.admit, name="admit"),
    path("uncounted/", earlier_runs.uncounted_faults, name="uncounted-faults"),
    path("answer/", joint.answer, name="answer"),
    path("access/", trials.access, name="access"),
    path("access/tokens/<uuid:token_id>/revoke/", trials.revoke_token, name="revoke-token"),
    path("audit/", trials.trail, name="trail"),
]
trial_api = [
    path("", trials_api.OneTrial.as_view(), name="api-trial"),
    path("plan/", trials_api.AgreedPlan.as_view(), name="api-plan"),
    path("verdict/", trials_api.Verdict.as_view(), name="api-verdict"),
    path("events/", trials_api.Events.as_view(), name="api-events"),
    path("runs/", runs_api.Runs.as_view(), name="api-runs"),
    path("runs/<str:run_id>/", runs_api.OneRun.as_view(), name="api-run"),
    path("runs/<str:run_id>/close/", runs_api.CloseRun.as_view(), name="api-close-run"),
    path("runs/<str:run_id>/files/", runs_api.RunFiles.as_view(), name="api-files"),
    path("runs/<str:run_id>/files/<path:path>", runs_api.OneFile.as_view(), name="api-file"),
]

urlpatterns = [
    path("trials/new/", trials.new_trial, name="new-trial"),
    path("trials/join/<str:secret>/", trials.join_trial, name="join-trial"),
    path("trials/<uuid:trial_id>/", include(trial_pages)),
    path("transfers/", transfers.transfer, name="transfer"),
    path("search/", trials.search, name="search"),
    path("api/v1/events/", trials_api.AllEvents.as_view(), name="api-all-events"),
    path("api/v1/trials/", trials_api.Trials.as_view(), name="api-trials"),
    path("api/v1/trials/<uuid:trial_id>/", include(trial_api)),
]
