import hashlib
import json
from datetime import timedelta

from django.test import Client

from acceptance.common import clock
from acceptance.nodes.services import enrolment


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def enrol(code):
    return Client().post("/api/v1/enrol/", {"code": code, "node": "gpu-01"}, "application/json")


class Agent:
    """Speaks the protocol by hand."""

    def __init__(self, parties, actor=None, run="r1", spool="s"):
        token = enrol(enrolment.issue_code(actor or parties.supplier)).json()["token"]
        self.client = Client(headers={"Authorization": f"Bearer {token}"})
        self.trial = f"/api/v1/trials/{parties.id}/"
        self.url = f"{self.trial}runs/{run}/parts/gpu-01/"
        started = (clock.now() - timedelta(seconds=30)).isoformat(timespec="milliseconds")
        self.opening = {
            **{"type": "agent_opening", "version": 1, "agent": "0.1.0", "trial": ""},
            **{
                "spool": spool,
                "number": 1,
                "previous": None,
                "node": "gpu-01",
                "parts": ["gpu-01"],
            },
            "run": {"id": run, "stage": "load", "node": "gpu-01", "started": started},
        }

    def open(self, **changes):
        body = {"opening": json.dumps(self.opening | changes)}
        return self.client.put(self.url, body, "application/json")

    def send(self, content, offset=0, path="rates.csv", kind="files", digest=None):
        query = {"path": path, "offset": offset, "sha256": digest or sha256(content)}
        return self.client.put(f"{self.url}{kind}/", content, query_params=query)

    def close(self, files, **more):
        listed = {path: {"sha256": sha256(body), "size": len(body)} for path, body in files.items()}
        closing = {"type": "agent_closing", "version": 1, "status": "completed", "exit_code": 0}
        closing |= {"ended": clock.iso(clock.now()), "problems": [], "files": listed, **more}
        return self.client.post(
            f"{self.url}close/", {"closing": json.dumps(closing)}, "application/json"
        )
