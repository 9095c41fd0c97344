from django.urls import include, path

from acceptance.inspections import api, views

pages = [
    path("", views.inspections, name="inspections"),
    path("tokens/", views.tokens, name="inspection-tokens"),
    path("tokens/<uuid:token_id>/revoke/", views.revoke_token, name="revoke-inspection-token"),
    path("<uuid:inspection_id>/", views.answer, name="inspection"),
    path("<uuid:inspection_id>/files/", views.files, name="inspected-files"),
    path("<uuid:inspection_id>/file/", views.file, name="inspected-file"),
    path("<uuid:inspection_id>/punch-list.xlsx", views.punch_list, name="punch-list"),
    path("<uuid:inspection_id>/inspection.html", views.page_alone, name="inspection-page"),
    path("<uuid:inspection_id>/trial/", views.make_trial, name="make-trial"),
    path("<uuid:inspection_id>/delete/", views.delete, name="delete-inspection"),
]
endpoints = [
    path("", api.Inspections.as_view(), name="api-inspections"),
    path("<uuid:inspection_id>/", api.OneInspection.as_view(), name="api-inspection"),
    path("<uuid:inspection_id>/files/", api.Files.as_view(), name="api-inspected-files"),
    path("<uuid:inspection_id>/punch-list/", api.PunchList.as_view(), name="api-punch-list"),
    path("<uuid:inspection_id>/page/", api.Page.as_view(), name="api-inspection-page"),
]

urlpatterns = [
    path("organisations/<uuid:organisation_id>/inspections/", include(pages)),
    path("api/v1/organisations/<uuid:organisation_id>/inspections/", include(endpoints)),
]
