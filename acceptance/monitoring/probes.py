"""Whether this process is alive, and whether it can take evidence."""

import logging
import os
from collections.abc import Callable
from functools import cache

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from acceptance.backup import schema
from acceptance.common import rates, storage

logger = logging.getLogger(__name__)


def health(request: HttpRequest) -> HttpResponse:
    if _works(_database):
        return JsonResponse({"status": "ok"})
    return JsonResponse({"status": "the database cannot be reached"}, status=503)


def readiness(request: HttpRequest) -> HttpResponse:
    needed: dict[str, Callable[[], object]] = {
        "database": _database,
        "migrations": _migrations,
        "storage": _storage,
    }
    checks = {name: _works(check) for name, check in needed.items()}
    is_ready = all(checks.values())
    if rates.shared:
        # Without it uploads are still kept. Only their verdicts wait.
        checks["redis"] = _works(rates.shared.ping)
    answer = {"status": "ok" if is_ready else "not ready", "checks": checks}
    return JsonResponse(answer, status=200 if is_ready else 503)


def _works(check: Callable[[], object]) -> bool:
    try:
        check()
    except Exception as error:
        logger.warning("A probe failed: %s", error)
        return False
    return True


def _database() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


@cache
def _migrations() -> None:
    """Only success is remembered."""
    if not schema.is_up_to_date():
        raise LookupError("The database is behind. Run `rackproof migrate`.")


def _storage() -> None:
    if storage.is_local():
        default_storage.save(".probe", ContentFile(os.urandom(8)))
    else:
        # Asked for one file, S3 gives the same 404 whether it or the whole bucket is missing.
        default_storage.listdir(".probe")
