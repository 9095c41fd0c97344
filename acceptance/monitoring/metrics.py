"""The portal's own metrics, for Prometheus. They name no trial and no person."""

import os
import shutil
from collections.abc import Iterator

from django.conf import settings
from django.db.models import Count, F, Min
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from acceptance.common import clock
from acceptance.jobs.models import Job
from acceptance.nodes.models import Part
from acceptance.trials.models import Trial

REQUESTS = Histogram(
    "rackproof_request_seconds",
    "Time to answer a request",
    ["method", "route", "status"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10),
    registry=None,
)


def scrape(request: HttpRequest) -> HttpResponse:
    given, token = request.headers.get("Authorization", ""), settings.METRICS_TOKEN
    if not (token and constant_time_compare(given, f"Bearer {token}")):
        return HttpResponse("This needs RACKPROOF_METRICS_TOKEN.\n", "text/plain", status=403)
    registry = CollectorRegistry()
    registry.register(_Backlog())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REQUESTS)
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)


class _Backlog(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = clock.now()
        due, failing = Job.objects.filter(available_at__lte=now), Job.objects.failing()
        oldest = due.values_list("name").annotate(Min("available_at"))
        for name, words, rows in (
            ("jobs_waiting", "Jobs that are due", due.values_list("name").annotate(Count("id"))),
            (
                "jobs_failing",
                "Jobs that failed or were killed",
                failing.values_list("name").annotate(Count("id")),
            ),
            (
                "job_wait_seconds",
                "How long the oldest due job has waited",
                [(job, (now - since).total_seconds()) for job, since in oldest],
            ),
        ):
            family = GaugeMetricFamily(f"rackproof_{name}", words, labels=["name"])
            for job, value in (dict.fromkeys(settings.JOBS, 0.0) | dict(rows)).items():
                family.add_metric([job], value)
            yield family
        behind = Trial.objects.exclude(plan=None).exclude(evaluation__revision__gte=F("revision"))
        words = "Trials and rounds with evidence that is not judged yet"
        yield GaugeMetricFamily("rackproof_verdicts_behind", words, behind.count())
        heard = Part.objects.filter(closing_text="", last_seen__gt=Part.silent_before())
        yield GaugeMetricFamily("rackproof_nodes_recording", "Heard from lately", heard.count())
        free = shutil.disk_usage(settings.DATA).free
        yield GaugeMetricFamily("rackproof_disk_free_bytes", "In this data folder", free)
