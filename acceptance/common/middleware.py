from collections.abc import Callable
from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound, JsonResponse

Handler = Callable[[HttpRequest], HttpResponse]


def health(get_response: Handler) -> Handler:
    """Answers /healthz before the host name is checked, since probes come by address."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\0" in request.path:
            return HttpResponseNotFound()
        if request.path != "/healthz":
            return get_response(request)
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
        except DatabaseError:
            return JsonResponse({"status": "the database cannot be reached"}, status=503)
        return JsonResponse({"status": "ok"})

    return middleware


class SignInRequired(LoginRequiredMiddleware):
    """Every page needs a signed-in person unless it says otherwise."""

    def handle_no_permission(self, request: HttpRequest, view_func: Any) -> Any:
        if "HX-Request" in request.headers:
            # A page that updates itself must not swap the sign-in form into its middle.
            return HttpResponse(status=204, headers={"HX-Refresh": "true"})
        return super().handle_no_permission(request, view_func)
