import io
import re
import zipfile
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import evidence
from acceptance.cli import main
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.nodes.progress import done_runs
from acceptance.review.models import Condition
from acceptance.review.services import conditions
from acceptance.trials.services import files, joint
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
    assert "Run r1: load on gpu-01" in shown
    assert "First filed as" in shown
    listed = page.get(two.url("runs"), {"stage": "load"}).context["rows"]
    assert [(run.name, filed.hosts) for run, filed, _ in listed] == [("r1", ("gpu-01",))]
    assert [one["stage"] for one in done_runs(two.trial, "gpu-01")] == ["load", "disk"]
    exported = b"".join(page.get(two.url("export")).streaming_content)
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
    rule = "{stage: load, metric: work.rate, each: gpu, at_least: 105 GB/s}"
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
        ({}, {"stage": "laod"}, "no stage `laod`"),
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
    [({"stage": "disk"}, "fit stage load better"), ({"nodes": "gpu-1"}, "does not list gpu-1")],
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
