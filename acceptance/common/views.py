"""Error pages, and helpers for every app's views."""

import errno
import sys
from collections.abc import Sequence
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFilesSent
from django.core.paginator import Page, Paginator
from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.http import content_disposition_header

from acceptance.common import blobs

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def about_the_portal(request: HttpRequest) -> dict[str, Any]:
    """For every template."""
    sends_links = bool(settings.EMAIL_HOST and settings.PUBLIC_URL)
    return {"portal": {"provider": settings.OIDC_NAME, "sends_links": sends_links}}


def page_of(
    request: HttpRequest, rows: "Sequence[Any] | QuerySet[Any]", size: int = 100
) -> "Page[Any]":
    return Paginator(rows, size).get_page(request.GET.get("page"))


def absolute_url(request: HttpRequest, path: str) -> str:
    return (
        f"{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL else request.build_absolute_uri(path)
    )


def attachment(content: str | bytes, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return HttpResponse(content, content_type="application/octet-stream", headers=headers)


def stored_attachment(sha256: str, name: str) -> FileResponse:
    file = blobs.verified_path(sha256).open("rb")
    kind = "application/octet-stream"
    return FileResponse(file, as_attachment=True, filename=name, content_type=kind)


def error_page(request: HttpRequest, status: int, heading: str, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    return render(request, "error.html", {"heading": heading, "message": message}, status=status)


def ask_first(
    request: HttpRequest, heading: str, lead: str, button: str, back: str
) -> HttpResponse:
    """For an act that cannot be undone. Its page sends the form again, with `yes`."""
    answers = [pair for pair in request.POST.items() if pair[0] != "csrfmiddlewaretoken"]
    words = {"heading": heading, "lead": lead, "button": button, "back": back}
    return render(request, "confirm.html", {**words, "answers": answers})


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request is malformed, or names a host that this portal does not serve."
    if isinstance(exception, TooManyFilesSent):
        most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
        message = f"At most {most:,} files can be sent at once. Go back and send them as a zip."
    elif isinstance(exception, RequestDataTooBig):
        message = "The text that was sent is too long. Go back and shorten it."
    return error_page(request, 400, "That could not be read", message)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, 403, "You cannot do that", str(exception))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "There is nothing here, or it belongs to a trial that you are not a party to."
    return error_page(request, 404, "Not found", message)


def server_error(request: HttpRequest) -> HttpResponse:
    """Touches no database, since that may be what failed."""
    error = sys.exception()
    status, message = 500, "The portal met a fault of its own, and has logged it."
    if getattr(error, "errno", None) in _NO_ROOM or "disk is full" in str(error):
        status, message = 507, "The portal's disk is full. Tell its operator."
    elif isinstance(error, OperationalError | InterfaceError):
        status, message = 503, "The portal's database does not answer."
    elif isinstance(error, BotoCoreError | ClientError):
        status, message = 503, "The portal's file storage does not answer."
    message += " What it confirmed earlier is kept, and it is safe to try this again."
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    page = render_to_string(
        "error.html", {"heading": "That did not work", "message": message, "messages": ()}
    )
    return HttpResponse(page, status=status)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = (
        "The form was opened before you last signed in, or cookies are blocked. Nothing was "
        "changed. Go back, copy what you typed, and reload the page."
    )
    return error_page(request, 403, "That form is out of date", message)
