from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound

Handler = Callable[[HttpRequest], HttpResponse]


_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)
#: Their forms lead on to the identity provider, wherever that sends the browser.
_LEAVING = ("account_login", "openid_connect_login", "socialaccount_connections")


serving: ContextVar[bool] = ContextVar("serving", default=False)


def is_serving() -> bool:
    """Whether this is a web request, which leaves the reading of evidence to workers."""
    return serving.get()


def note_serving(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        before = serving.set(True)
        try:
            return get_response(request)
        finally:
            serving.reset(before)

    return middleware


def content_security(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = HttpResponseNotFound() if "\0" in request.path else get_response(request)
        route = request.resolver_match
        may_leave = settings.OIDC_NAME and route and route.url_name in _LEAVING
        response["Content-Security-Policy"] = _POLICY + "; form-action 'self'" * (not may_leave)
        return response

    return middleware


class SignInRequired(LoginRequiredMiddleware):
    """Every page needs a signed-in person unless it says otherwise."""

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if "HX-Request" in request.headers:
            # A page that updates itself must not swap the sign-in form into its middle.
            return HttpResponse(status=204, headers={"HX-Refresh": "true"})
        return super().handle_no_permission(request, view_func)
