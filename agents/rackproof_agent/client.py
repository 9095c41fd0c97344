"""Talks to the portal."""

from __future__ import annotations

import json
import random
import ssl
import time
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode

from rackproof_agent import __version__
from rackproof_agent.home import Enrolment
from rackproof_agent.messages import AgentError, say

Result = TypeVar("Result")
_LONGEST_PAUSE = 30
_LONGEST_ANSWER = 16 * 2**20


class Unreachable(AgentError):
    """Trying again may help."""


class Refusal(AgentError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """The token goes only to the address that the operator gave."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Client:
    def __init__(self, enrolment: Enrolment) -> None:
        self.enrolment = enrolment
        proxies = dict.fromkeys(("http", "https"), enrolment.proxy) if enrolment.proxy else None
        handlers = [_NoRedirects(), urllib.request.ProxyHandler(proxies)]
        if enrolment.url.startswith("https:"):
            context = ssl.create_default_context()
            if enrolment.ca:
                context.load_verify_locations(cadata=enrolment.ca)
            handlers.append(urllib.request.HTTPSHandler(context=context))
        self._opener = urllib.request.build_opener(*handlers)

    def call(
        self, method: str, path: str, body: Any = None, timeout: float = 30, /, **query: Any
    ) -> Any:
        """`path` lies under the trial, or under /api/v1/ before there is one."""
        own = self.enrolment
        trial = f"trials/{own.trial}/" if own.trial else ""
        url = f"{own.url}/api/v1/{trial}{path}" + (f"?{urlencode(query)}" if query else "")
        raw = isinstance(body, bytes)
        headers = {
            "User-Agent": f"rackproof-agent/{__version__}",
            "Content-Type": "application/octet-stream" if raw else "application/json",
        }
        if own.token:
            headers["Authorization"] = f"Bearer {own.token}"
        data = body if raw or body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, headers, method=method)
        try:
            with self._opener.open(request, timeout=timeout) as response:
                return json.loads(response.read(_LONGEST_ANSWER))
        except HTTPError as error:
            with error:
                raise _failure(error) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            untrusted = isinstance(getattr(error, "reason", None), ssl.SSLCertVerificationError)
            advice = " If its certificate is from a private CA, enrol with --ca FILE." * untrusted
            raise Unreachable(f"{own.url} cannot be reached: {cause}.{advice}") from None
        except ValueError:
            raise Unreachable(f"{own.url} did not answer as a Rackproof portal does.") from None


def _failure(error: HTTPError) -> AgentError:
    try:
        detail = str(json.loads(error.read(10_000))["detail"])
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        moved = error.headers.get("Location")
        detail = f"HTTP {error.code} {error.reason}" + (f", to {moved}." if moved else ".")
    # 422: the bytes were damaged on their way.
    if error.code >= 500 or error.code in (408, 422, 429):
        return Unreachable(f"The portal could not answer: {detail}")
    return Refusal(f"The portal refused: {detail}", error.code)


def pause_after(failures: int) -> float:
    """Random, so that a fleet does not come back all at once."""
    return float(min(2 ** min(failures, 10), _LONGEST_PAUSE) * random.uniform(0.25, 0.75))


def patiently(attempt: Callable[[], Result], seconds: float, progress: Callable[[], int]) -> Result:
    """Tries until `seconds` have passed without any progress."""
    failures, done, since = 0, progress(), time.monotonic()
    while True:
        try:
            return attempt()
        except Unreachable as error:
            if progress() != done:
                failures, done, since = 0, progress(), time.monotonic()
            failures += 1
            pause = pause_after(failures)
            if time.monotonic() + pause > since + seconds:
                raise
            if failures == 1:
                say(f"{error} Trying again.")
            time.sleep(pause)
