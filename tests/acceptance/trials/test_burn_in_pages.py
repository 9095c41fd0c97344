"""Three simulated servers share a power cut, and later gpu-03 crashes alone."""

import html
from datetime import timedelta

import pytest
from django.utils.html import strip_tags

from acceptance.common import clock
from acceptance.review.reports import illustrations
from acceptance.trials.matrix import matrix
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
  - {id: C, title: Cluster up, stage: load, metric: burn_in.cluster_availability, at_least: 98 %,
     source: specification}
  - {id: X, title: No Xid, stage: load, metric: kernel.xid, statistic: count, at_most: 0,
     source: specification}
"""
CARDS = "index, pci.bus_id, name\n0, 00000000:1B:00.0, NVIDIA H100\n"


def at(parties, minute):
    return parties.opened + timedelta(minutes=minute)


def burn(parties, node, start, end, files=None, **fields):
    times = [clock.iso(at(parties, one)) for one in range(start, end + 1)]
    heat = table("gpu.temperature", [70] * len(times), "degC", gpu=0, time=times)
    files = {"gpu.csv": heat, "dmesg": BOOT} | (files or {})
    parties.run(files, node=node, started=times[0], ended=times[-1], **fields)


def begin(parties):
    parties.agree(PLAN)
    parties.opened = parties.time + timedelta(minutes=1)
    parties.later(180)


def leave_out(parties, start, end):
    with parties.later():
        times = {"start": at(parties, start), "end": at(parties, end)}
        proposal = outages.leave_out(parties.supplier, nodes=(), why="Power cut", **times)
        joint.answer(parties.customer, [proposal.id], AGREE)


def words(page):
    return " ".join(html.unescape(strip_tags(page.text)).split())


def values(parties, requirement):
    assert parties.result
    finding = parties.trial.findings.get(requirement_id=requirement, kind="failure")
    return finding, {(p["subject"], p["actual"]): p.get("superseded") for p in finding.particulars}


@pytest.fixture
def crashed(parties):
    begin(parties)
    for late, node in enumerate(("gpu-01", "gpu-02", "gpu-03")):
        burn(parties, node, 0, 20 + late, status="aborted")
    burn(parties, "gpu-01", 30, 120)
    burn(parties, "gpu-02", 31, 120)
    burn(parties, "gpu-03", 32, 60, {"dmesg": BOOT + xid()}, status="aborted")
    burn(parties, "gpu-03", 65, 120, {"cards.csv": CARDS})
    assert parties.result.cluster_failures[0].bystanders == ()
    return parties


def test_after_the_outage_every_page_points_to_the_node_that_crashed(crashed):
    leave_out(crashed, 20, 32)
    finding, marks = values(crashed, "A")
    outage = "Superseded by an agreed outage."
    assert marks == {
        ("gpu-01", "90 %"): outage,
        ("gpu-02", "90 %"): outage,
        ("gpu-03", "95 %"): None,
    }
    assert finding.nodes == ["gpu-03"]

    browser, evaluation = browser_of(crashed.customer), crashed.trial.evaluation
    told = (
        "“Cluster up” failed for the cluster as a whole, because of interruptions on gpu-03. With "
        "no failure of their own, gpu-01 and gpu-02 fail only on the joint result."
    )
    assert told in words(browser.get(crashed.url("trial")))
    assert outage in words(browser.get(crashed.url("finding", finding.number)))
    page = words(browser.get(crashed.url("burn-in")))
    for said in (
        told,
        "Passed on its own. It fails with the cluster.",
        "95 % ✕ At least 99 %",
        "94.898 % ✕ At least 98 %",
        "✕ No Xid. Found 1. Required: none allowed.",
        "Xid 79 on card 0",
        "It lasted 12 min",
        "12 min. Agreed outage",
    ):
        assert said in page
    assert "94.898 % on All nodes" in values(crashed, "C")[0].summary

    healthy, broken = (browser.get(crashed.url("node", node)) for node in ("gpu-01", "gpu-03"))
    assert [one.button for one in healthy.context["steps"]] == ["Open gpu-03", "Open the finding"]
    assert "interruptions alone spoiled it" in words(broken)
    assert broken.context["steps"][0].button == "Record a repair"

    rows = matrix(evaluation.plan_version.plan, evaluation.result)
    titles = [one.title for one in illustrations.of_report(evaluation, rows)]
    assert titles[1] == "Telemetry of gpu-03 in run r6"
    assert illustrations.of_finding(finding).title == titles[1]

    with crashed.later():
        repair = {"node": "gpu-03", "at": crashed.time, "stages": ["load"], "what": "New riser"}
        joint.answer(crashed.customer, [joint.record_repair(crashed.supplier, **repair).id], AGREE)
    for requirement in "ACX":
        finding, marks = values(crashed, requirement)
        assert finding.resolved_at is None
        assert set(marks.values()) - {outage} == {"Superseded by a repair."}


def test_both_parties_are_warned_before_a_crash_is_left_out(crashed):
    supplier, customer = browser_of(crashed.supplier), browser_of(crashed.customer)
    link = f"{crashed.url('outage')}?at={int(at(crashed, 20).timestamp())}"
    shown = supplier.get(link).context
    assert shown["caution"] == ""
    form = shown["form"]
    widget = form.fields["end"].widget
    typed = {one.name: one.field.widget.format_value(one.value()) or "" for one in form}
    typed |= {
        "why": "Power cut",
        "end": widget.format_value(form.fields["end"].prepare_value(at(crashed, 70))),
    }

    warned = supplier.post(link, typed)
    assert not joint.proposals_of(crashed.trial).exists()
    sent = supplier.post(link, typed | {"warned": warned.context["warned"]})
    proposal = joint.proposals_of(crashed.trial).get()
    asked = [customer.get(crashed.url(name)) for name in ("burn-in", "runs")]
    for text in (str(proposal), *map(words, (warned, *asked))):
        assert "gpu-03 had an interruption in this time that no other server shared" in text
        assert "A fault stands beside the interruption of gpu-03" in text

    answer = {"proposals": proposal.id, "decline": "", "reason": "It crashed"}
    assert sent.url == customer.post(crashed.url("answer"), answer).url == crashed.url("burn-in")


def test_a_finding_follows_an_open_window_and_closes_with_the_outage(parties):
    begin(parties)
    burn(parties, "gpu-01", 0, 20, status="aborted")
    burn(parties, "gpu-01", 30, 40)
    assert values(parties, "A")[1] == {("gpu-01", "75 %"): None}
    burn(parties, "gpu-01", 40, 50)
    assert values(parties, "A")[1] == {("gpu-01", "80 %"): None}

    leave_out(parties, 20, 30)
    assert (
        "outage left out, the requirement now stands as “Insuff"
        in values(parties, "A")[0].resolution
    )


def test_runs_that_wait_to_be_admitted_are_told_of(parties):
    parties.opened = parties.time - timedelta(days=1)
    parties.agree(PLAN)
    burn(parties, "gpu-01", 0, 100)
    assert parties.result.admissible_runs == 1

    page = browser_of(parties.customer).get(parties.url("burn-in"))
    assert "1 run is here, but does not count yet" in words(page)
    assert parties.url("admit") in page.text
