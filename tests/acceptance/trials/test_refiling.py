import io
import json
import re
import zipfile
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils.html import strip_tags

import evidence
from acceptance.cli import main
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.nodes.progress import done_runs
from acceptance.review.models import Condition
from acceptance.review.services import conditions
from acceptance.trials.services import joint
from acceptance.trials.storing import files
from tests.acceptance.parties import AGREE, DECLINE, PASSWORD, PLAN, browser_of, rates, stored

TWO_STAGES = PLAN.replace("artifacts:", "  disk: {purpose: Read the disk.}\nartifacts:") + (
    "  - {id: D-1, title: Disk, stage: disk, metric: disk.rate, at_least: 1 GB/s,\n"
    "     source: specification}\n"
)
DISK = {"disk.csv": "metric,value,unit\ndisk.rate,5,GB/s\n"}


@pytest.fixture
def two(parties):
    parties.agree(TWO_STAGES)
    return parties


def propose(parties, run, stage="load", nodes=("gpu-01",)):
    jobs.run_due()
    return joint.refile_run(parties.supplier, run, stage=stage, nodes=nodes, why="A slip.")


def refile(parties, run, **place):
    joint.answer(parties.customer, [propose(parties, run, **place).id], AGREE)


@pytest.mark.parametrize("mistake", [{"stage": "disk"}, {"node": "gpu-1"}])
def test_both_parties_refile_a_run_and_every_way_of_judging_agrees(two, mistake, tmp_path):
    two.run(rates(101, 102), **mistake)
    two.run(DISK, stage="disk")
    assert two.result.verdict == "insufficient"
    page, url = browser_of(two.supplier), two.url("refile-run", "r1")
    assert url in page.get(two.url("run", "r1")).text

    page.post(url, {"stage": "load", "nodes": "GPU-01", "why": "A slip."})
    assert two.result.verdict == "insufficient"
    answer = {"proposals": joint.proposals_of(two.trial).get().id}
    browser_of(two.customer).post(two.url("answer"), answer)

    assert two.result.nodes == {"gpu-01": "pass"}
    shown = page.get(two.url("run", "r1")).text
    assert "Run r1: Load on gpu-01" in " ".join(strip_tags(shown).split())
    assert "First filed as" in shown
    listed = page.get(two.url("runs"), {"stage": "load"}).context["rows"]
    assert [(run.name, filed.hosts) for run, filed, *_ in listed] == [("r1", ("gpu-01",))]
    assert [one["stage"] for one in done_runs(two.trial, "gpu-01")] == ["load", "disk"]
    exported = two.download("export", client=page)
    zipfile.ZipFile(io.BytesIO(exported)).extractall(tmp_path / "export")
    (plan,) = (tmp_path / "export").rglob("plan.yaml")
    assert evidence.check(evidence.read_plan(plan), plan.parent / "runs").runs == two.result.runs
    two.decide()
    assert main(["verify", str(two.archive(tmp_path / "archive.zip"))]) == 0


def test_both_parties_sign_for_the_failure_that_stops_counting(two):
    run = two.run(rates(101, 50) | DISK)
    proposal = propose(two, run, stage="disk")
    loss = "Its failure of C-1 there stops counting."
    assert loss in browser_of(two.supplier).get(two.url("refile-run", "r1")).text
    assert loss in browser_of(two.customer).get(two.url("runs")).text
    assert two.result.verdict == "fail"

    joint.answer(two.customer, [proposal.id], AGREE)

    assert two.result.verdict == "insufficient"
    assert "Where it was filed before, it failed C-1." in two.result.runs[0].notes


def test_a_finding_follows_its_run_to_the_right_node(parties):
    parties.agree(PLAN.replace("[gpu-01]", '"gpu-[01-03]"'))
    misfiled = parties.run(rates(101, 50))
    parties.run(rates(102, 60), node="gpu-03")

    refile(parties, misfiled, nodes=["gpu-02"])
    jobs.run_due()

    finding = parties.trial.findings.get()
    assert sorted(finding.nodes) == ["gpu-02", "gpu-03"]
    subjects = sorted(one["subject"] for one in finding.particulars)
    assert subjects == ["gpu-02, card 1", "gpu-03, card 1"]


def test_a_failure_that_came_after_the_proposal_stops_it(two):
    run = two.run(DISK)
    proposal = propose(two, run, stage="disk")
    files.add_files(two.supplier, run, stored(rates(101, 50)))

    with pytest.raises(Refused, match="still being judged"):
        joint.answer(two.customer, [proposal.id], AGREE)
    jobs.run_due()
    with pytest.raises(Refused, match="now fails C-1"):
        joint.answer(two.customer, [proposal.id], AGREE)
    joint.answer(two.customer, [proposal.id], DECLINE, "It failed.")

    assert two.result.verdict == "fail"


def test_a_retest_follows_a_refiling_and_its_failure_is_named(two, tmp_path):
    two.run(rates(110, 120))
    two.run(DISK, stage="disk")
    rule = {"stage": "load", "metric": "work.rate", "each": "gpu", "at_least": "105 GB/s"}
    comment = conditions.Stipulation(
        "Once more.", "customer", (clock.now() + timedelta(days=3)).date(), rule
    )
    two.decide("accepted_with_comments", conditions=[comment])
    slow, misfiled = two.run(rates(104, 120)), two.run(rates(111, 121), stage="disk")

    refile(two, misfiled)
    proposal = propose(two, slow, stage="disk")

    assert "Its failure of condition 1.1 there stops counting." in str(proposal)
    joint.answer(two.customer, [proposal.id], AGREE)
    jobs.run_due()
    condition = Condition.objects.get()
    assert ([run.id for run in condition.retest.runs], condition.retest.verdict) == (["r4"], "pass")
    closure = conditions.propose_closure(two.supplier, condition)
    jobs.run_due()
    for actor in (two.customer, two.supplier):
        conditions.sign_amendment(actor, closure, AGREE, password=PASSWORD)
    assert evidence.verify(two.archive(tmp_path / "archive.zip")).problems == []


def test_a_run_can_be_refiled_back_and_forth(two):
    run = two.run(rates(101, 102))

    for stage in ("disk", "load", "disk"):
        refile(two, run, stage=stage)
        assert two.result.runs[0].stage == stage


@pytest.mark.parametrize(
    ("fields", "place", "words"),
    [
        ({}, {"stage": "laod"}, "no stage “laod”"),
        ({}, {"nodes": ["gpu-1"]}, "does not list gpu-1"),
        ({}, {}, "already filed there"),
        ({"status": "running", "ended": None}, {"stage": "disk"}, "still running"),
    ],
)
def test_a_refiling_that_cannot_help_is_refused(two, fields, place, words):
    run = two.run(rates(101, 102), **fields)

    with pytest.raises(Refused, match=words):
        propose(two, run, **place)


def test_a_refiled_run_withholds_what_its_new_stage_restricts(parties):
    secret = "  - {id: bmc, title: BMC, stage: load, owner: supplier, files: bmc.txt,\n"
    parties.agree(
        TWO_STAGES.replace("requirements:", f"{secret}     restricted: true}}\nrequirements:")
    )
    run = parties.run(rates(101, 102), stage="disk")
    refile(parties, run)

    [(file, _)] = files.add_files(parties.supplier, run, stored({"bmc.txt": "Private"}))

    assert not file.is_readable_by("customer")
    assert "never judged there: bmc.txt" in str(propose(parties, run, stage="disk"))


def test_a_spent_rerun_is_neither_offered_nor_given_back(two):
    first = two.run(rates(101, 50))
    jobs.run_due()
    page = browser_of(two.supplier)
    assert "Add its rerun" in page.get(two.url("run", "r1")).text

    two.run(rates(101, 60), replaces="r1", fault="Outage")
    joint.answer(two.customer, [joint.confirm_fault(two.supplier, first, "Outage").id], AGREE)
    jobs.run_due()

    shown = page.get(two.url("run", "r2")).text
    assert "Add its rerun" not in shown
    assert "None is left" in shown
    with pytest.raises(Refused, match="give its rerun back"):
        propose(two, first, stage="disk")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [({"stage": "disk"}, "fit stage “Load” better"), ({"nodes": "gpu-1"}, "does not list gpu-1")],
)
@pytest.mark.parametrize("insists", [False, True])
def test_the_form_asks_before_saving_and_loses_nothing(two, mistake, words, insists):
    now, page = clock.iso(clock.now()), browser_of(two.supplier)
    right = {"id": "r1", "stage": "load", "nodes": "gpu-01", "started": now, "ended": now}
    right |= {"status": "completed", "command": "burn 60", "labels": "rack: 7"}
    upload = SimpleUploadedFile("rates.csv", rates(101, 102)["rates.csv"].encode())

    asked = page.post(two.url("new-run"), right | mistake | {"files": upload, "as_it_is": "stale"})

    assert words in asked.text
    assert not two.trial.runs.exists()
    form, kept = asked.context["form"], re.search(r'name="kept" value="(.+?)"', asked.text)[1]
    again = {name: form[name].value() for name in right} | {"kept": kept}
    again |= {"as_it_is": asked.context["asked"]} if insists else right
    page.post(two.url("new-run"), again)
    run, sent = two.trial.runs.get(), (right | mistake if insists else right)
    assert (run.description.stage, *run.description.hosts) == (sent["stage"], sent["nodes"])
    assert (run.description.command, run.description.labels) == ("burn 60", {"rack": "7"})
    assert [file.path for file in run.files.all()] == ["rates.csv"]


def test_both_parties_turn_a_pairs_run_round(parties):
    plan = PLAN.replace("[gpu-01]", '"gpu-[01-03]"').replace("each: gpu", "each: node_pair")
    pairs = "per: node_pair, pairs: {gpu-01: gpu-02, gpu-02: gpu-01}"
    parties.agree(plan.replace("reruns: 1", pairs))
    for rate in (101, 102):
        table = f"metric,value,unit\nwork.rate,{rate},GB/s\n"
        parties.run({"rates.csv": table}, labels={"src": "gpu-01", "dst": "gpu-02"})
    assert parties.result.verdict == "insufficient"
    page, url = browser_of(parties.supplier), parties.url("refile-run", "r2")
    asked = page.get(url).context["form"].initial | {"why": "A slip."}
    for mistake, words in (
        ({}, "already filed there"),
        ({"dst": "gpu-2"}, "does not list gpu-2"),
        ({"dst": "gpu-01"}, "from one node to another"),
        ({"dst": ""}, "from one node to another"),
        ({"src": "gpu-03"}, "ran on no others"),
    ):
        assert words in page.post(url, asked | mistake).text

    page.post(url, asked | {"nodes": "gpu-02", "src": "GPU-02", "dst": "gpu-01"})
    proposal = joint.proposals_of(parties.trial).get()
    joint.answer(parties.customer, [proposal.id], AGREE)

    assert "to gpu-01. It no longer counts for stage load on gpu-01, from gpu-01 to" in str(
        proposal
    )
    assert parties.result.requirements[0].verdict == "pass"


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"stage": "disk"}, "r1 and r2: The files fit stage “Load” better"),
        ({"node": "gpu-1"}, "r1 and r2: The plan does not list gpu-1"),
    ],
)
def test_an_import_asks_before_it_saves_any_run(two, mistake, words):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as folders:
        for name, fields in (("r1", mistake), ("r2", mistake), ("r3", {})):
            description = two.description(id=name, **fields)
            folders.writestr(f"{name}/run.yaml", json.dumps(description.as_json()))
            folders.writestr(f"{name}/rates.csv", rates(101, 102)["rates.csv"])
    page, url = browser_of(two.supplier), two.url("import-runs")

    def send(**more):
        return page.post(
            url, {"files": SimpleUploadedFile("runs.zip", packed.getvalue()), **more}, follow=True
        )

    asked = send(as_it_is="stale")

    assert words in asked.text
    assert not two.trial.runs.exists()
    page.post(url, {"kept": asked.context["form"].kept, "as_it_is": asked.context["asked"]})
    assert two.trial.runs.count() == 3
    assert "Already on record, and unchanged: r1, r2 and r3." in send().text


def test_the_api_takes_a_misfiled_run_and_says_so(two):
    api, runs = two.api(), f"/api/v1/trials/{two.id}/runs/"
    description = two.description(stage="disk", node="gpu-1", status="running", ended=None)

    registered = api.post(runs, description.as_json(), "application/json")
    api.put(f"{runs}r1/files/rates.csv", rates(101, 102)["rates.csv"])
    closed = api.post(f"{runs}r1/close/", {"ended": clock.iso(two.time)}, "application/json")

    assert registered.status_code == 201
    (on_the_node,) = registered.json()["warnings"]
    assert "does not list gpu-1" in on_the_node
    assert "fit stage “Load” better" in closed.json()["warnings"][0]
    refile(two, two.trial.runs.get())
    assert api.get(f"{runs}r1/").json()["warnings"] == []
    assert "warnings" not in api.get(runs).json()["results"][0]


def test_the_api_tells_nothing_of_what_the_other_party_withholds(parties):
    parties.agree(TWO_STAGES.replace("files: rates.csv}", "files: rates.csv, restricted: true}"))
    parties.run({"rates.csv": DISK["disk.csv"]})
    url = f"/api/v1/trials/{parties.id}/runs/r1/"

    assert "disk.rate" in parties.api().get(url).json()["warnings"][0]
    assert parties.api(parties.customer).get(url).json()["warnings"] == []
