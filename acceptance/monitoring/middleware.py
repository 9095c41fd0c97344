"""Answers probes, and times every other request."""

import logging
import time
import uuid

from django.http import HttpRequest, HttpResponse

from acceptance.common.middleware import Handler
from acceptance.monitoring import metrics, probes

logger = logging.getLogger("acceptance.requests")
_PROBES = {"/healthz": probes.health, "/readyz": probes.readiness, "/metrics": metrics.scrape}
_METHODS = ("GET", "HEAD", "POST", "PUT")


def watch(get_response: Handler) -> Handler:
    """It comes before the host name is checked, since probes come by address."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if probe := _PROBES.get(request.path):
            return probe(request)
        start, response = time.perf_counter(), get_response(request)
        seconds, status = time.perf_counter() - start, response.status_code
        # The route and not the path, which can hold an invitation's secret.
        route = f"/{request.resolver_match.route}" if request.resolver_match else "none"
        method = request.method if request.method in _METHODS else "other"
        metrics.REQUESTS.labels(method, route, f"{status // 100}xx").observe(seconds)
        response["X-Request-Id"] = number = uuid.uuid4().hex
        if logger.isEnabledFor(logging.INFO):
            trial = request.resolver_match and request.resolver_match.kwargs.get("trial_id")
            facts = {"method": method, "route": route, "status": status, "trial": trial}
            facts |= {"ms": round(1000 * seconds), "request": number}
            logger.info("%s %s %s", method, route, status, extra=facts)
        return response

    return middleware
