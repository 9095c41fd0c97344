"""The served one-file agent against a live portal and its worker."""

import hashlib
import json
import shutil
import urllib.request

import pytest

from tests.agents.link import Link, private_certificate
from tests.agents.node import PYTHON, read
from tests.portal import Portal, eventually

PLAN = """\
title: Two nodes
system: {nodes: "n[1-2]", gpus_per_node: 8}
stages: {load: {command: "echo metric,value; echo job.rate,100"}}
requirements:
  - {id: R, stage: load, metric: job.rate, at_least: 90, source: specification}
  - {id: X, stage: load, metric: kernel.xid, statistic: count, at_most: 0, source: specification}
"""
SET_UP = """
from acceptance.accounts.services import issue_token
from acceptance.nodes.services.enrolment import issue_code
from tests.acceptance import parties as p
organisation = p.organisation
p.organisation = lambda name: organisation(name + {name!r})
both = p.Parties()
version = both.agree({plan!r})
token = issue_token(both.customer, "test")
print(json.dumps([str(both.id), issue_code(both.supplier), token, version.digest]))
"""


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    with Portal(tmp_path_factory.mktemp("portal")) as portal:
        yield portal


class Trial:
    """As the customer sees it."""

    def __init__(self, portal, name, plan=PLAN):
        self.portal = portal
        self.id, self.code, self._token, self.digest = portal.python(
            SET_UP.format(plan=plan, name=name)
        )

    def fetch(self, path):
        url = f"{self.portal.url}/api/v1/trials/{self.id}/{path}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self._token}"})
        with urllib.request.urlopen(request) as response:
            return response.read()

    def get(self, path):
        return json.loads(self.fetch(path))

    def runs(self):
        return {run["id"]: run for run in self.get("runs/")["results"]}

    def verdict(self):
        return eventually(lambda: (v := self.get("verdict/")) and not v["evaluating"] and v, "it")

    def enrol(self, node, url=None, *flags, status=0):
        file = node.folder / "rackproof-agent.pyz"
        urllib.request.urlretrieve(f"{self.portal.url}/agent/{file.name}", file)
        with urllib.request.urlopen(f"{self.portal.url}/agent/{file.name}.sha256") as response:
            assert response.read().decode().split()[0] == sha256(file)
        # Without site-packages, so it has only what it carries.
        node.command = [PYTHON, "-S", "-E", file]
        return node.agent("enrol", url or self.portal.url, self.code, *flags, status=status)

    def assert_holds_exactly(self, folder):
        local = {
            path.relative_to(folder).as_posix(): sha256(path)
            for path in folder.rglob("*")
            if path.is_file() and path.name != "run.yaml"
        }
        listed = self.runs()[folder.name]["files"]
        assert sorted((file["path"], file["sha256"]) for file in listed) == sorted(local.items())
        for path, expected in local.items():
            content = self.fetch(f"runs/{folder.name}/files/{path}")
            assert hashlib.sha256(content).hexdigest() == expected


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def trial(portal, request):
    return Trial(portal, request.node.name[-30:])


def test_one_code_enrols_a_fleet_that_runs_the_plan(trial, new_node):
    for number, name in enumerate(("n1", "n2")):
        node = new_node(name, first=8 * number)
        trial.enrol(node)
        node.agent("run-plan", "--digest", trial.digest, "--idle", 0)

    assert trial.verdict()["nodes"] == {"n1": "pass", "n2": "pass"}
    assert "s ahead of the portal" in node.agent("doctor").printed().replace("behind", "ahead of")


def test_killing_the_portal_mid_upload_and_the_agent_mid_run_loses_no_byte(trial, node):
    with Link(trial.portal.port) as link:
        trial.enrol(node, link.url)
        damaged = []

        def misbehave(block):
            if link.bytes_up > 1_500_000 and not damaged and len(block) > 5000:
                damaged.append(True)
                return block[:-1] + b"x"
            if link.bytes_up > 6_000_000:
                trial.portal.kill()
            return block

        link.watch = misbehave
        sending = node.start(*node.run_arguments("seq 1500000", "--wait", 300))
        eventually(lambda: trial.portal.process.poll() is not None, "the portal's end")
        link.watch = lambda block: block
        trial.portal.start()
        assert sending.wait(300) == 0, sending.said()
        (whole,) = node.out.iterdir()
        assert damaged
        assert link.bytes_up < (whole / "stdout.log").stat().st_size + 4_000_000, "It began anew."

        killed = node.start_run("seq 1000; sleep 1.5; echo begun; exec sleep 600")
        eventually(lambda: len(trial.runs()) == 2, "the second run's registration")
        killed.kill()
        killed.wait()
        (cut,) = set(node.out.iterdir()) - {whole}
        assert trial.runs()[cut.name]["description"]["status"] == "running"
        node.agent("upload")
        node.agent("upload", node.out)

    for folder, status in ((whole, "completed"), (cut, "aborted")):
        trial.assert_holds_exactly(folder)
        assert trial.runs()[folder.name]["description"]["status"] == status
    assert not trial.runs()[cut.name]["description"]["reported_afterwards"]
    assert (cut / "stdout.log").read_text().endswith("1000\nbegun\n")
    assert not list(trial.portal.data.glob("files/pieces/*/[!.]*"))


def test_runs_made_offline_are_sent_later_from_another_machine(trial, new_node):
    node, laptop = new_node("n1"), new_node("laptop")
    first, hidden, last = (node.run("echo metric,value; echo job.rate,100") for _ in range(3))
    shutil.rmtree(hidden)

    trial.enrol(laptop)
    laptop.agent("upload", node.out)

    for folder in (first, last):
        trial.assert_holds_exactly(folder)
    lacks = trial.verdict()["requirements"][0]["missing"]
    assert any("number 2 is not here" in lack["message"] for lack in lacks)


def test_a_run_on_a_disk_that_is_away_is_not_taken_for_sent(trial, new_node):
    node = new_node("n1")
    trial.enrol(node)
    [marker] = (enrolment.with_name("unsent") / "a" for enrolment in node.folder.rglob("enrol*"))
    marker.parent.mkdir(exist_ok=True)
    marker.write_text(str(node.folder / "away/r1"))

    assert "Mount its disk" in node.agent("upload", status=1).said()
    (node.folder / "away").mkdir()
    assert "is gone" in node.agent("upload").said()


def test_a_job_on_two_nodes_closes_when_both_have_sent(trial, new_node):
    nodes = [new_node("n1"), new_node("n2", first=8)]
    statuses = []
    for node in nodes:
        trial.enrol(node)
        node.run("echo metric,value; echo job.rate,100", "--id", "job", "--nodes", "n[1-2]")
        statuses.append(trial.runs()["job"]["description"]["status"])

    assert statuses == ["running", "completed"]
    assert trial.verdict()["verdict"] == "pass"


def test_https_with_a_private_ca_through_a_proxy(trial, node, tmp_path):
    certificate = private_certificate(tmp_path)
    with (
        Link(trial.portal.port, certificate=certificate) as secure,
        Link(secure.port, is_proxy=True) as proxy,
    ):
        assert "--ca FILE" in trial.enrol(node, secure.url, status=2).said()
        trial.enrol(node, secure.url, "--ca", certificate, "--proxy", proxy.url)
        folder = node.run("echo password=hunter2", "--send-originals")

    trial.assert_holds_exactly(folder)
    assert proxy.bytes_up > 10_000
    assert trial.fetch(f"runs/{folder.name}/files/stdout.log") == b"password=[redacted]\n"
    original = read(folder / "agent/closing.json")["redacted"]["stdout.log"]["original_sha256"]
    assert list(trial.portal.data.glob(f"files/*/{original}"))


def test_what_is_due_runs_once_and_lands_in_its_round(portal, new_node):
    trial = Trial(portal, "due", PLAN + "schedules: [{id: daily, stage: load, every: 1 d}]\n")
    command = ("run-plan", "--due", "--digest", trial.digest, "--idle", 0)
    eventually(lambda: trial.get("rounds/?open=true")["results"], "beat to open today's round")
    for node in (new_node(name="n1"), new_node(name="n2", first=10)):
        trial.enrol(node)
        node.agent(*command)

    assert "1 of 1 runs are done already" in node.agent(*command).said()
    assert trial.runs() == {}
    eventually(lambda: trial.get("rounds/")["results"][0]["verdict"] == "pass", "the round")


REPAIR = """
from acceptance.common import clock
from acceptance.trials.access import actor_in
from acceptance.trials.models import Trial
from acceptance.trials.services import joint
trial, at = Trial.objects.get(id={trial!r}), clock.now()
for party in trial.parties.all():
    actor = actor_in(trial, party.organisation.memberships.get().user)
    joint.record_repair(actor, node="n1", at=at, stages=["load"], what="A new card")
print("null")
"""


def test_after_a_repair_the_same_line_runs_just_what_is_owed(portal, new_node):
    plan = PLAN.replace("stages: {", "stages: {idle: {command: 'true', repeats: 2}, ")
    trial, node = Trial(portal, "repair", plan), new_node("n1")

    def paste(node):
        trial.enrol(node)
        return node.agent("run-plan", "--digest", trial.digest, "--idle", 0).said()

    paste(node)
    assert "3 of 3 runs are done already" in paste(node)
    portal.python(REPAIR.format(trial=trial.id))

    assert "2 of 3 runs are done already" in paste(node)
    assert [run["description"]["stage"] for run in trial.runs().values()][2:] == ["load", "load"]
    assert len(trial.get("events/?action=token.issued")["results"]) == 2, "The test's, and n1's."
