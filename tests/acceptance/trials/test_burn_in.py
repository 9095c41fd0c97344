"""Three simulated servers in a window of 100 minutes, of which two lose their power."""

import io
import zipfile
from datetime import timedelta

import pytest
from pypdf import PdfReader

import evidence
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.editor.forms import ProfileForm
from acceptance.nodes.burn_ins import burn_ins_left
from acceptance.trials.services import joint, outages
from tests.acceptance.parties import AGREE, browser_of
from tests.evidence.bench import table
from tests.evidence.burn_ins import BOOT, xid

PLAN = """\
title: Three servers
system: {nodes: "gpu-[01-03]", gpus_per_node: 1}
stages:
  load: {window: 100 min}
requirements:
  - {id: A, stage: load, metric: burn_in.availability, at_least: 99 %, source: specification}
  - {id: M, stage: load, metric: burn_in.cluster_mtbf, informational: true}
  - {id: X, stage: load, metric: kernel.xid, statistic: count, at_most: 1, source: specification}
"""


def burn(parties, node, start, end, log=BOOT, **fields):
    times = [clock.iso(parties.opened + timedelta(minutes=one)) for one in range(start, end + 1)]
    files = {
        "gpu.csv": table("gpu.power", [600] * len(times), "W", gpu=0, time=times),
        "dmesg": log,
    }
    return parties.run(files, node=node, started=times[0], ended=times[-1], **fields)


@pytest.fixture
def cut(parties):
    parties.agree(PLAN)
    parties.opened = parties.time + timedelta(minutes=1)
    parties.later(120)
    burn(parties, "gpu-01", 0, 100)
    for node, log in (("gpu-02", BOOT), ("gpu-03", BOOT + xid())):
        burn(parties, node, 0, 60, log, status="aborted")
        burn(parties, node, 70, 110)
    assert parties.result.verdict == "fail"
    return parties


def test_an_outage_that_both_agree_is_left_out_up_to_the_archive(cut, tmp_path):
    browser = browser_of(cut.supplier)
    page = browser.get(cut.url("burn-in"))
    assert [one.node for one in page.context["page"]] == ["gpu-02", "gpu-03", "gpu-01"]
    assert "The card dropped off the PCIe bus" in page.text
    link = f"{cut.url('outage')}?at={int(cut.opened.timestamp()) + 3600}"
    assert link in page.text

    shown = browser.get(link).context
    form = shown["form"]
    assert shown["caution"].startswith("A fault stands beside the interruption of gpu-03")
    typed = {one.name: one.field.widget.format_value(one.value()) for one in form}
    assert typed["nodes"] == "gpu-02, gpu-03"
    browser.post(link, typed | {"why": "The <b>building</b> lost power", "warned": shown["warned"]})
    assert cut.result.verdict == "fail"
    joint.answer(cut.customer, [joint.proposals_of(cut.trial).get().id], AGREE)

    assert cut.result.verdict == "pass"
    page = browser.get(cut.url("burn-in")).text
    assert "The &lt;b&gt;building&lt;/b&gt; lost power. Beside it: The driver reported Xid" in page
    assert cut.trial.findings.get(kind="failure").resolution.startswith("With the agreed outage")
    assert "leave an outage of 10 min out" in browser.get(cut.url("trial")).text
    cut.decide()
    with zipfile.ZipFile(archive := cut.archive(tmp_path / "trial.zip")) as members:
        (report,) = (name for name in members.namelist() if name.endswith(".pdf"))
        pages = PdfReader(io.BytesIO(members.read(report))).pages
    first, *others = (" ".join(one.extract_text().split()) for one in pages)
    assert "leave an outage of 10 min out" in first
    assert "The <b>building</b> lost power" in " ".join(others)
    verified = evidence.verify(archive)
    assert (verified.problems, verified.derived_verdict) == ([], "pass")


def test_no_slip_is_signed_and_no_interruption_voided(cut):
    def leave_out(start, end, *nodes):
        start, end = (cut.opened + timedelta(minutes=one) for one in (start, end))
        outages.leave_out(cut.supplier, nodes=nodes, start=start, end=end, why="Power")

    for given, words in (
        ((10, 20), "None of these servers"),
        ((60, 70, "gpu-01"), "None of these servers"),
        ((60, 70, "gpu-2"), "No burn-in of the plan has gpu-2"),
        ((70, 60), "must end after"),
        ((60, 99_999), "in the future"),
    ):
        with pytest.raises(Refused, match=words):
            leave_out(*given)
    with pytest.raises(Refused, match="broke a bound"):
        joint.void_run(cut.supplier, cut.trial.runs.get(name="r2"), "Unwanted")


def test_the_editor_offers_a_burn_in_and_its_page_waits_for_one(parties):
    browser = browser_of(parties.customer)
    assert "No burn-in yet" in browser.get(parties.url("burn-in")).text
    form = {"hardware": "mi300x", "nodes": "gpu-01", "fabric": "none", "length": "short"}

    assert ProfileForm(form).is_valid()
    assert (chosen := ProfileForm(form | {"burn_in": "72"})).is_valid()
    assert chosen.plan()["stages"]["burn-in"]["window"] == "72 h"


def test_an_agent_is_told_how_much_of_its_window_is_left(parties):
    parties.agree(PLAN)
    parties.opened = parties.time + timedelta(minutes=1)
    parties.later(120)
    burn(parties, "gpu-01", 0, 100)
    burn(parties, "gpu-02", 0, 60, status="aborted")
    burn(parties, "gpu-02", 70, 80)
    burn(parties, "gpu-03", 0, 100, status="aborted")

    def left(node=""):
        return {one["node"]: one["seconds_left"] for one in burn_ins_left(parties.trial, node)}

    assert left() == {"gpu-01": 0, "gpu-02": 1800, "gpu-03": 1}
    assert parties.result.nodes["gpu-01"] == "pass"
    assert left("gpu-02") == {"gpu-02": 1800}
    assert not parties.trial.findings.filter(requirement_id="X").exists()
    page = browser_of(parties.customer)
    assert "is over on 2 of 3 servers" in page.get(parties.url("burn-in")).text
    assert "has not passed on gpu-02" in page.get(parties.url("node", "gpu-02")).text

    with parties.later():
        repair = {"node": "gpu-01", "at": parties.time, "stages": ["load"], "what": "New fan"}
        proposal = joint.record_repair(parties.supplier, **repair)
    joint.answer(parties.customer, [proposal.id], AGREE)
    assert left("gpu-01") == {}
