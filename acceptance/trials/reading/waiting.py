"""No web request reads evidence. A page that needs what is no longer kept waits for a job."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from acceptance.common.middleware import is_serving
from acceptance.common.views import error_page
from acceptance.jobs import services as jobs
from acceptance.trials.models import Trial, WantedRun
from acceptance.trials.verdicts.snapshot import Snapshot

_REFRESH_SECONDS = 2


@dataclass
class NotKept(Exception):
    trial: Trial
    snapshot: Snapshot
    #: The ids of the runs to read, by their reading key.
    names: Mapping[str, str]
    of_baseline: bool


def leave_to_a_job(
    trial: Trial, snapshot: Snapshot, names: Mapping[str, str], *, of_baseline: bool = False
) -> None:
    """Call before reading these runs. In a web request it raises, and the request is answered."""
    if names and is_serving():
        raise NotKept(trial, snapshot, names, of_baseline)


class WaitForReading(MiddlewareMixin):
    """Middleware. It asks for the job only once the view's own transaction has been undone."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, NotKept):
            return None
        if why := _ask_for(error):
            return error_page(request, 409, "A run cannot be read", why)
        if request.method != "GET":
            message = "Runs must first be read again. Nothing was changed. Try again in a moment."
            return error_page(request, 409, "That cannot be done yet", message)
        trouble = jobs.trouble_with(error.trial.id)
        return waiting_page(request, count=len(error.names), trouble=trouble)


def waiting_page(request: HttpRequest, **context: Any) -> HttpResponse:
    """It asks for the page again by itself. Give it `why`, or the `count` of runs to be read."""
    if "HX-Request" in request.headers:
        return HttpResponse(status=204)  # the page stays as it is, and asks again
    response = render(request, "trials/being_prepared.html", context, status=202)
    response["Refresh"] = str(_REFRESH_SECONDS)
    return response


def _ask_for(wanted: NotKept) -> str:
    """Returns why a run could not be read, if it could not. The next request then asks afresh."""
    snapshot, asked = wanted.snapshot, wanted.trial.wanted_runs
    rows = asked.filter(of_baseline=wanted.of_baseline)
    errors = dict(rows.values_list("key", "error"))
    for key, name in wanted.names.items():
        if errors.get(key):
            rows.filter(key=key).delete()
            return f"Run {name}: {errors[key]}"
    entries: dict[str | None, list[Any]] = defaultdict(list)
    for entry in snapshot.record.as_json().get("entries", ()):
        entries[entry.get("run")].append(entry)
    new = [
        WantedRun(
            trial=wanted.trial,
            key=key,
            of_baseline=wanted.of_baseline,
            plan_version=snapshot.plan_version,
            run=name,
            manifest=snapshot.manifests[name],
            entries=entries[name],
        )
        for key, name in wanted.names.items()
        if key not in errors
    ]
    if new:
        with transaction.atomic():
            WantedRun.objects.bulk_create(new, 100, ignore_conflicts=True)
            jobs.enqueue("read_wanted_runs", wanted.trial.id)
    return ""
