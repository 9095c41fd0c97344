"""Each service is killed, and the disk filled, while uploads and signatures are in flight."""

import itertools
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import evidence
from tests.acceptance.parties import PASSWORD, PLAN, rates
from tests.deployment.clients import PARTIES, Caller, closing, opening, people, piece, script
from tests.deployment.disk import Disk
from tests.deployment.stack import PORTAL, Stack
from tests.portal import eventually

FAULTS = ("verdicts", "reports", "web", "redis", "postgres", "disk")
TRIALS = f"""
parties, trials = Parties(), {{}}
for name in ("uploads", "recording", "plans", *{FAULTS}):
    another_trial(parties)
    if name != "plans":
        parties.agree()
    if name in {FAULTS}:
        parties.run(rates(110, 120))
        parties.propose_decision()
    trials[name] = handed_over(parties)
print(json.dumps(trials))
"""


class Work:
    """Each kind of work yields whenever the portal has acknowledged one more step of it."""

    def __init__(self, url, trials):
        self.url, self.trials, self.over = url, trials, threading.Event()
        self.api, self.files, self.log = script(url, trials["uploads"]), {}, b""
        self.steps = dict.fromkeys(("uploads", "recording", "plans"), 0)
        joining = {"code": trials["recording"]["code"], "node": "gpu-01"}
        token = Caller(url).insist("POST", "/api/v1/enrol/", json=joining).json()["token"]
        self.agent = script(url, trials["recording"] | {"token": token})

    def keep_at(self, name):
        for _ in getattr(self, name)():
            self.steps[name] += 1
            if self.over.wait(0.1):
                return

    def uploads(self):
        for number in itertools.count(1):
            now, run = datetime.now(UTC).isoformat(), f"runs/r{number}/"
            about = {"id": f"r{number}", "stage": "load", "node": "gpu-01", "started": now}
            self.api.insist("POST", "runs/", json=about | {"status": "running"})
            files = {**rates(110 + number, 120), "trace.txt": os.urandom(100_000).hex()}
            for path, content in files.items():
                self.api.insist("PUT", f"{run}files/{path}", data=content)
                self.files[f"{run}files/{path}"] = content
            self.api.insist("POST", f"{run}close/", json={"ended": datetime.now(UTC).isoformat()})
            time.sleep(0.5)
            yield

    def recording(self):
        self.agent.insist("PUT", "runs/a1/parts/gpu-01/", json=opening("a1", "gpu-01"))
        for number in itertools.count():
            line = f"step {number}\n".encode()
            report = {"cards": [], "pieces": [piece("stdout.log", len(self.log), line)]}
            answer = self.agent.insist("POST", "runs/a1/parts/gpu-01/live/", json=report)
            self.log += line
            assert answer.json()["received"] == {"stdout.log": len(self.log)}
            yield

    def plans(self):
        signers = people(self.url, self.trials["plans"])
        for number in itertools.count(1):
            source = PLAN.replace("One small server", f"Version {number}")
            signers[0].insist("POST", "plan/edit/", data={"source": source, "after": number - 1})
            for person in signers:
                person.insist("POST", f"plan/{number}/sign/", data={"password": PASSWORD})
            yield

    def decide(self, name):
        for person in people(self.url, self.trials[name]):
            person.insist("POST", "decisions/1/", data={"password": PASSWORD})


def test_nothing_acknowledged_is_lost_or_doubled_and_work_resumes(tmp_path):
    with Disk() as disk, Stack(under=disk.folder) as stack, ThreadPoolExecutor(9) as pool:
        trials = stack.python(PARTIES + TRIALS)
        stack.start(*PORTAL)
        work = Work(stack.url, trials)
        running = [pool.submit(work.keep_at, name) for name in work.steps]

        def all_work_goes_on():
            before = dict(work.steps)

            def has_moved():
                [one.result() for one in running if one.done()]
                return all(work.steps[name] > before[name] for name in before)

            eventually(has_moved, "work to resume", 240)

        try:
            for fault in FAULTS:
                all_work_goes_on()
                running.append(pool.submit(work.decide, fault))
                if fault == "reports":
                    running[-1].result()
                time.sleep(0.5)
                if fault == "disk":
                    fill(disk, stack, work)
                    continue
                stack.kill(fault)
                if fault == "redis":
                    all_work_goes_on()
                time.sleep(1)
                stack.start(fault)
            all_work_goes_on()
        finally:
            work.over.set()
        for one in running:
            one.result()
        work.agent.insist(
            "POST", "runs/a1/parts/gpu-01/close/", json=closing({"stdout.log": work.log})
        )

        due = "SELECT name, error FROM jobs_job WHERE available_at < now() + interval '11 min'"
        eventually(lambda: not stack.sql(due), "the jobs to be done", 300)
        check(stack, work, tmp_path)


def fill(disk, stack, work):
    seen = len(work.api.statuses)
    with disk.full(stack.processes["web"]):
        eventually(lambda: max([0, *work.api.statuses[seen:]]) >= 500, "an upload to be refused")
        time.sleep(3)
        assert Caller(stack.url).get("/readyz").status_code == 503
    if disk.is_real:
        assert set(work.api.statuses[seen:]) <= {0, 200, 201, 503, 507}
    # What Compose's restart policy does, should PostgreSQL have given up.
    if stack.processes["postgres"].poll() is not None:
        stack.start("postgres")


def check(stack, work, folder):
    def count(table, condition):
        return stack.sql(f"SELECT count(*) FROM {table} WHERE {condition}")[0][0]

    def events(name, action):
        return count(
            "audit_event", f"chain_id = '{work.trials[name]['id']}' AND action = '{action}'"
        )

    assert {0, 503} <= set(work.api.statuses)
    for path, content in work.files.items():
        assert work.api.get(path).text == content
    reader = script(stack.url, work.trials["recording"])
    assert reader.get("runs/a1/files/stdout.log").content == work.log
    runs, versions = work.steps["uploads"], work.steps["plans"]
    assert len(work.api.get("verdict/").json()["runs"]) == runs
    assert [events("uploads", one) for one in ("run.registered", "run.closed")] == [runs, runs]
    own = f"scope = '{work.trials['plans']['id']}'"
    assert count("signing_proposal", own) == versions
    signed = "signing_statement s JOIN signing_proposal p ON p.id = s.proposal_id"
    assert count(signed, own) == 2 * versions
    assert count("review_report", "true") == len(FAULTS)
    for fault in FAULTS:
        archive = script(stack.url, work.trials[fault]).insist("GET", "decisions/1/archive/")
        (folder / "archive.zip").write_bytes(archive.content)
        assert evidence.verify(folder / "archive.zip").intact, fault
    assert json.loads(stack.run("rackproof", "fsck", "--json").stdout)["problems"] == []
