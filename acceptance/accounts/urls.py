from allauth.account import urls as account_urls
from allauth.socialaccount import urls as provider_urls
from allauth.socialaccount.providers.openid_connect import views as oidc
from allauth.socialaccount.views import connections
from django.urls import URLPattern, URLResolver, include, path
from django.views.decorators.http import require_safe

from acceptance.accounts import second_factor, views

organisation = [
    path("", views.organisation, name="organisation"),
    path("legal-name/", views.letterhead, name="letterhead"),
    path("roles/", views.change_role, name="change-role"),
    path("second-factor/", views.require_second_factor, name="require-second-factor"),
    path(
        "invitations/<uuid:invitation_id>/withdraw/",
        views.withdraw_invitation,
        name="withdraw-invitation",
    ),
    path("audit/", views.organisation_trail, name="organisation-trail"),
]
# Without allauth's pages for signing up and for changing an address, which signatures name.
_USED = (
    *("account_login", "account_logout", "account_inactive", "account_reauthenticate"),
    *("account_change_password", "account_reset_password", "account_reset_password_done"),
    *("account_reset_password_from_key", "account_reset_password_from_key_done"),
    *("socialaccount_login_cancelled", "socialaccount_login_error"),
)
account: list[URLPattern | URLResolver] = [
    path("", views.account, name="account"),
    *(one for one in account_urls.urlpatterns if one.name in _USED),
    path("2fa/totp/activate/", second_factor.Activate.as_view(), name="mfa_activate_totp"),
    path("2fa/", include("allauth.mfa.urls")),
    # Only the operator removes a link, so allauth's form for that takes nothing.
    path("linked/", require_safe(connections), name="socialaccount_connections"),
    path("linked/", include([one for one in provider_urls.urlpatterns if one.name in _USED])),
    path("oidc/<slug:provider_id>/login/", oidc.login, name="openid_connect_login"),
    path("oidc/<slug:provider_id>/login/callback/", oidc.callback, name="openid_connect_callback"),
]

urlpatterns = [
    path("accounts/", include(account)),
    path("setup/<str:secret>/", views.set_up, name="set-up"),
    path("join/<str:secret>/", views.join, name="join"),
    path("organisations/<uuid:organisation_id>/", include(organisation)),
]
