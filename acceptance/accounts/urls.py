from django.contrib.auth import views as auth
from django.urls import include, path, reverse_lazy

from acceptance.accounts import views

organisation = [
    path("", views.organisation, name="organisation"),
    path("roles/", views.change_role, name="change-role"),
    path(
        "invitations/<uuid:invitation_id>/withdraw/",
        views.withdraw_invitation,
        name="withdraw-invitation",
    ),
    path("audit/", views.organisation_trail, name="organisation-trail"),
]
change_password = auth.PasswordChangeView.as_view(
    template_name="accounts/password.html", success_url=reverse_lazy("home")
)

urlpatterns = [
    path(
        "accounts/login/", auth.LoginView.as_view(template_name="accounts/login.html"), name="login"
    ),
    path("accounts/logout/", auth.LogoutView.as_view(), name="logout"),
    path("accounts/password/change/", change_password, name="change-password"),
    path("setup/<str:secret>/", views.set_up, name="set-up"),
    path("join/<str:secret>/", views.join, name="join"),
    path("organisations/<uuid:organisation_id>/", include(organisation)),
]
