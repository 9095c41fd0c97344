"""Every API error is `{"detail": "what happened and what to do"}`."""

from typing import Any

from rest_framework import exceptions, views
from rest_framework.response import Response

from acceptance.common.errors import DamagedInTransit, NotYet, Refused, Removed, TooLarge
from evidence.errors import EvidenceError


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, NotYet):
        return Response({"detail": str(error)}, status=503, headers={"Retry-After": "2"})
    for kind, status in (
        (TooLarge, 413),
        (DamagedInTransit, 422),
        (Removed, 410),
        (Refused, 409),
        (EvidenceError, 400),
    ):
        if isinstance(error, kind):
            return Response({"detail": str(error)}, status=status)
    if isinstance(error, exceptions.ValidationError):
        return Response({"detail": _flat(error.detail)}, status=400)
    return views.exception_handler(error, context)


def _flat(detail: Any) -> str:
    if isinstance(detail, dict):
        return " ".join(f"{field}: {_flat(message)}" for field, message in detail.items())
    return " ".join(map(_flat, detail)) if isinstance(detail, list) else str(detail)
