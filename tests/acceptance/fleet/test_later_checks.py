"""A later check starts from what was accepted. All data is synthetic."""

import pytest

from acceptance.editor import drafts
from acceptance.review.services import decisions
from acceptance.trials.access import actor_in
from evidence.documents.tree import load_tree
from evidence.plan import parse_plan, starters
from tests.acceptance.fleet.watched import SCHEDULED, Watched
from tests.acceptance.parties import browser_of
from tests.evidence.bench import table

NODES = ["gpu-01", "gpu-02", "gpu-03"]
PLAN = """\
title: Three nodes
system: {nodes: {count: 3}, gpus_per_node: 1}
stages: {load: {command: burn 600, duration: 10 min, frozen: {precision: fp16}}}
requirements:
  - {id: C-1, stage: load, metric: work.rate, source: specification, at_least: 90 GB/s}
"""
RELATIVE = PLAN.replace("at_least: 90 GB/s", "relative_to: baseline, at_least: 95 %")


@pytest.fixture
def later(parties):
    parties.agree(PLAN)
    rates = {"rates.csv": table("work.rate", [100] * 3, "GB/s", node=NODES)}
    parties.run(rates, nodes=NODES, context={"precision": "fp16"})
    trial, parties.customer = decisions.start_follow_up(parties.customer, parties.decide(), "Later")
    parties.id, parties.supplier = trial.id, actor_in(trial, parties.supplier.user)
    return parties


@pytest.mark.parametrize("starter", [None, "recurring"])
def test_a_draft_has_the_accepted_nodes_and_frozen_values(later, starter):
    drafts.start(later.customer, starter and load_tree(starters.source(starter)).root)

    draft = later.trial.drafts.get().document
    assert (draft["system"]["nodes"], draft["system"]["gpus_per_node"]) == (NODES, 1)
    assert draft["stages"]["load"] == parse_plan(PLAN).as_json()["stages"]["load"]
    assert browser_of(later.customer).get(later.url("draft")).status_code == 200


def test_so_has_a_plan_that_is_written_as_yaml(later):
    form = browser_of(later.customer).get(later.url("edit-plan")).context["form"]

    assert parse_plan(form.initial["source"]).system.nodes.names == tuple(NODES)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("count: 3", "count: 1", "checks only 1 of the 3 accepted nodes"),
        ("{count: 3}", "[gpu-01, gpu-02]", "leaves out gpu-03"),
        ("fp16", "fp8", "it freezes precision and the accepted run r1 had fp16"),
        ("fp16", "fp16, build: abc", "it freezes build and the accepted run r1 did not record it"),
        ("10 min", "30 min", "is shorter than its duration"),
        ("load", "burn", "the accepted trial has no run of that name (its stages are load)"),
    ],
)
def test_signers_are_told_where_a_plan_departs_from_the_accepted_one(later, old, new, words):
    person = browser_of(later.supplier)
    later.propose(RELATIVE)
    assert not any(one in person.get(later.url("plan")).text for one in ("no baseline", "of the 3"))

    later.propose(RELATIVE.replace(old, new))

    assert words in person.get(later.url("plan")).text


def test_passing_rounds_of_some_nodes_do_not_speak_for_the_rest(db):
    watched = Watched(SCHEDULED.replace('"n[1-4]"', "[n1]"))

    watched.measure(nodes=["n1"])

    assert "passed, but the plan leaves out n2, n3 and n4" in watched.page("trial")
