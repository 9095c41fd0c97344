from django.urls import include, path

from acceptance.notices import views

pages = [
    path("", views.notices, name="notices"),
    path("<uuid:webhook_id>/remove/", views.remove_webhook, name="remove-webhook"),
]
urlpatterns = [path("organisations/<uuid:organisation_id>/notices/", include(pages))]
