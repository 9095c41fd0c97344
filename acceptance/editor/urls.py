from django.urls import include, path

from acceptance.editor import overview, sheets, trying, views

pages = [
    path("draft/", overview.overview, name="draft"),
    path("draft/start/", views.start, name="start-draft"),
    path("draft/import/", sheets.import_sheet, name="import-sheet"),
    path("draft/reference/", sheets.import_reference, name="import-reference"),
    path("draft/cables/", sheets.import_cables, name="import-cables"),
    path("<int:number>/cables.csv", sheets.export_cables, name="plan-cables"),
    path("draft/try/", trying.try_draft, name="try-draft"),
    path("draft/<slug:section>/new/", views.edit, name="add-to-draft"),
    path("draft/<slug:section>/<int:place>/", views.edit, name="edit-draft"),
    *(
        path(f"draft/matrix.{kind}", sheets.export_sheet, {"kind": kind}, f"draft-{kind}")
        for kind in ("csv", "xlsx")
    ),
    *(
        path(f"<int:number>/matrix.{kind}", sheets.export_sheet, {"kind": kind}, f"plan-{kind}")
        for kind in ("csv", "xlsx")
    ),
]
urlpatterns = [path("trials/<uuid:trial_id>/plan/", include(pages))]
