from django.urls import path

from acceptance.signing import views

urlpatterns = [
    path("accounts/keys/", views.own_keys, name="keys"),
    path("accounts/keys/<int:number>/remove/", views.remove_key, name="remove-key"),
]
