"""Keeps a person out until they have shown the second factor that an organisation requires."""

from typing import Any

from allauth.account.authentication import get_authentication_records
from allauth.mfa.totp.views import ActivateTOTPView
from allauth.mfa.utils import is_mfa_enabled
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from acceptance.accounts.models import User
from acceptance.common.views import error_page

_SHOWN = "second_factor_shown"
_ON_THE_WAY = (
    "account_logout",
    "account_reauthenticate",
    "mfa_activate_totp",
    "mfa_reauthenticate",
)


class Activate(ActivateTOTPView):
    def form_valid(self, form: Any) -> Any:
        self.request.session[_SHOWN] = True
        return super().form_valid(form)


class Required(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *_: Any) -> HttpResponse | None:
        user, route = request.user, request.resolver_match
        if not isinstance(user, User) or (route and route.url_name in _ON_THE_WAY):
            return None
        methods = (one["method"] for one in get_authentication_records(request, user))
        if request.session.get(_SHOWN) or "mfa" in methods or not user.needs_second_factor:
            return None
        message = "Your organisation requires a second factor."
        if request.path.startswith("/api/"):
            return error_page(request, 403, "", f"{message} Sign in to the portal with it first.")
        if "HX-Request" in request.headers:
            return HttpResponse(status=204, headers={"HX-Refresh": "true"})
        messages.error(request, message)
        step = "mfa_reauthenticate" if is_mfa_enabled(user) else "mfa_activate_totp"
        return redirect_to_login(request.get_full_path(), step)
