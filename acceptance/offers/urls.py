from django.urls import path

from acceptance.offers import views

urlpatterns = [
    path("trials/<uuid:trial_id>/offers/new/", views.new_offer, name="new-offer"),
    path("comparisons/<uuid:comparison_id>/", views.comparison, name="comparison"),
]
