"""People and scripts that reach a stack over HTTP, and try again as they would."""

import base64
import contextlib
import hashlib
import json
import time
from datetime import UTC, datetime

import requests

from tests.portal import eventually

_ANY_CSRF_TOKEN = "t" * 32
#: For `Stack.python`. Defines `handed_over(parties)`, which says how to reach a trial.
PARTIES = """
from acceptance.accounts.services import issue_token
from acceptance.nodes.services.enrolment import issue_code
from acceptance.trials.access import actor_in
from acceptance.trials.models import Side
from acceptance.trials.services.trials import start_trial
from tests.acceptance.parties import PLAN, Parties, browser_of, rates

def another_trial(parties):
    with parties.later():
        trial, parties.customer = start_trial(
            parties.customer, "Another", Side.CUSTOMER, parties.supplier.organisation
        )
    parties.id, parties.supplier = trial.id, actor_in(trial, parties.supplier.user)

def handed_over(parties):
    actors = (parties.customer, parties.supplier)
    return {
        "id": str(parties.id),
        "token": issue_token(parties.supplier, "test"),
        "code": issue_code(parties.supplier),
        "sessions": [browser_of(one).cookies["sessionid"].value for one in actors],
    }
"""


class Caller(requests.Session):
    def __init__(self, base, token="", session=""):
        super().__init__()
        self.base, self.trust_env = base, False
        self.headers["X-Forwarded-Proto"] = "https"
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        if session:
            self.headers["Cookie"] = f"sessionid={session}; csrftoken={_ANY_CSRF_TOKEN}"
            self.headers["X-CSRFToken"] = _ANY_CSRF_TOKEN
            self.headers["Referer"] = base.replace("http:", "https:")
        #: The status of each answer, or 0 where there was none.
        self.statuses = []

    def request(self, method, url, **options):
        return super().request(
            method, self.base + url, **options | {"allow_redirects": False, "timeout": 120}
        )

    def insist(self, method, url, **options):
        """Until the portal has answered with anything but a fault of its own."""

        def attempt():
            self.statuses.append(0)
            with contextlib.suppress(requests.RequestException):
                answer = self.request(method, url, **options)
                self.statuses[-1] = answer.status_code
                if answer.status_code < 500:
                    return [answer]
            time.sleep(0.2)
            return None

        [answer] = eventually(attempt, f"an answer to {method} {url}", 240)
        assert answer.ok, answer.text
        return answer


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def script(url, trial):
    return Caller(f"{url}/api/v1/trials/{trial['id']}/", token=trial["token"])


def people(url, trial):
    return [Caller(f"{url}/trials/{trial['id']}/", session=one) for one in trial["sessions"]]


def opening(run, node, started=None):
    """What an agent sends to begin a run of the stage `load`."""
    started = (started or datetime.now(UTC)).isoformat(timespec="milliseconds")
    document = {
        **{"type": "agent_opening", "version": 1, "agent": "0.1.0", "trial": "", "spool": node},
        **{"number": 1, "previous": None, "node": node, "parts": [node]},
        "run": {"id": run, "stage": "load", "node": node, "started": started},
    }
    return {"opening": json.dumps(document)}


def closing(files, ended=None):
    listed = {name: {"sha256": sha256(body), "size": len(body)} for name, body in files.items()}
    document = {"type": "agent_closing", "version": 1, "status": "completed", "exit_code": 0}
    document |= {"ended": (ended or datetime.now(UTC)).isoformat(), "problems": [], "files": listed}
    return {"closing": json.dumps(document)}


def piece(path, offset, content):
    about = {"path": path, "offset": offset, "sha256": sha256(content)}
    return about | {"content": base64.b64encode(content).decode()}
