"""The jobs after a verdict redo only what changed, and end where a fresh pass would.

All data is synthetic.
"""

import random
import re
from datetime import timedelta

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.fleet import store
from acceptance.fleet.services import results
from acceptance.fleet.services.surveys import SURVEY
from acceptance.jobs import services as jobs
from acceptance.review.services import comparisons, findings, packing_lists
from acceptance.trials import inventories
from acceptance.trials.models import CachedNote
from acceptance.trials.reading.packing import Unpacker
from acceptance.trials.services import joint
from evidence.fleet.history import histories
from evidence.fleet.sheets import sheets_of
from evidence.fleet.survey import survey
from evidence.runs.record import Repair, RepairedPart
from evidence.serials.inventory import joined, look_at, take_inventories
from evidence.serials.matching import compare
from evidence.serials.packing_list import read_packing_list
from tests.acceptance.parties import AGREE
from tests.acceptance.trials.counted_runs import counted_runs_of
from tests.evidence.bench import listing, table

NODES = ["n1", "n2", "n3"]
PLAN = """\
title: Three small servers
system: {nodes: [n1, n2, n3], gpus_per_node: 2}
stages: {look: {}, load: {}, shared: {}}
analyses: [{kind: interference, stage: shared, clean: load, steps_per_night: 1000}]
requirements:
  - {id: A, stage: load, metric: work.rate, each: gpu, at_least: 100 GB/s, source: specification}
  - {id: B, stage: load, metric: work.rate, each: gpu, relative_to: peers, at_least: 95 %,
     source: specification}
  - {id: C, stage: shared, metric: interference.slowdown, at_most: 50 %, source: specification}
"""
SHIPPED = b"Node,GPU serial\n" + b"".join(
    b"n%d,SN%d%d\n" % (node, node, card) for node in (1, 2, 3) for card in (0, 1, 2)
)


class Order:
    def __init__(self, parties, seed=0):
        self.parties, self.chance = parties, random.Random(seed)
        self.cards = {node: [10 * n, 10 * n + 1] for n, node in enumerate(NODES, 1)}
        parties.agree(PLAN)
        self.first_free = parties.time + timedelta(minutes=1)
        parties.later(600)
        packing_lists.add_list(parties.supplier, "shipped.csv", SHIPPED)

    def run(self, node, stage="load", rates=None, **fields):
        cards, chance = self.cards[node], self.chance
        serials = table("gpu.serial", [f"SN{card}" for card in cards], gpu=[0, 1])
        rates = rates or [round(chance.uniform(96, 120), 2) for _ in cards]
        pace = chance.uniform(1, 1.5)
        steps = [round(chance.gauss(pace, 0.01), 4) for _ in range(200)]
        files = {
            "cards.txt": listing(*cards),
            "serials.csv": serials,
            "rates.csv": table("work.rate", rates, "GB/s", gpu=[0, 1]),
            "steps.csv": table("train.step_time", steps, "s", step=range(200)),
        }
        return self.parties.run(files, node=node, stage=stage, **fields)

    def late_run(self, node):
        """It ran before those that are already in."""
        start = self.first_free = self.first_free + timedelta(minutes=20)
        self.run(node, started=clock.iso(start), ended=clock.iso(start + timedelta(minutes=10)))

    def swap(self, node):
        old, self.cards[node][1] = self.cards[node][1], self.chance.randrange(100, 10_000)
        return RepairedPart(part="Card 1", serial_out=f"SN{old}")

    def repair(self, node):
        parties = self.parties
        with parties.later():
            given = {"node": node, "at": parties.time, "stages": ["load"], "what": "A new card"}
            self.agree(joint.record_repair(parties.supplier, **given, parts=[self.swap(node)]))

    def void(self, node):
        self.swap(node)
        run = self.run(node, "look", status="aborted")
        jobs.run_due()
        self.agree(joint.void_run(self.parties.supplier, run, "Botched."))

    def agree(self, proposal):
        joint.answer(self.parties.customer, [proposal.id], AGREE)

    def filled(self):
        for node in NODES:
            self.run(node, rates=[110, 20 if node == "n2" else 111])
        jobs.run_due()
        return self


def assert_is_as_if_made_afresh(trial):
    evaluation = trial.evaluation
    plan, runs = evaluation.plan_version.plan, counted_runs_of(evaluation)
    fresh = sorted(sheets_of(plan, runs, evaluation.result), key=lambda s: (s.at, s.stage, s.kind))
    kept, _ = store.recent(trial)
    assert len(kept) == len(fresh)
    for one, other in zip(kept, fresh, strict=True):
        np.testing.assert_equal(vars(one), vars(other))
    surveys = [survey(plan, history) for history in histories(plan, fresh, [])]
    surveys.sort(key=lambda one: -one.outlier_count)
    shown = [view.whole for view in trial.fleet_views.all()]
    assert shown == [SURVEY.dump_json(one).decode() for one in surveys]

    looks = [look_at(run.measured) for run in runs if run.state != "voided"]
    inventory = joined(take_inventories(plan, looks, NODES).values())
    assert inventories.inventory_of(evaluation) == inventory
    items, repairs = read_packing_list(SHIPPED, NODES).items, evaluation.joint_record.all(Repair)
    expected = compare(items, inventory, repairs)
    found = comparisons.comparison_of(list(trial.packing_lists.all()), evaluation)
    assert (list(found.lines), found.sentence) == (expected.lines, expected.sentence)
    for standing in expected.counts:
        assert list(found.having(standing)) == [x for x in expected.lines if x.standing == standing]


def test_any_course_of_runs_repairs_and_voids_ends_where_a_fresh_pass_does(parties, monkeypatch):
    monkeypatch.setattr(comparisons, "_LINES_OF_A_PAGE", 4)
    order = Order(parties, seed=5)
    order.run("n1", "shared")
    order.run("n3", "look")
    order.filled()
    steps = [order.run, order.late_run, order.repair, order.void, order.run, order.late_run]
    steps += [lambda node: order.swap(node) and order.run(node), lambda n: order.run(n, "shared")]
    order.chance.shuffle(steps)

    for step in steps:
        step(order.chance.choice(NODES))
        jobs.run_due()
        assert_is_as_if_made_afresh(parties.trial)

    assert parties.trial.sheets.filter(stage="shared", kind="node").exists()
    before = list(parties.trial.findings.values())
    CachedNote.objects.all().delete()
    findings.update_findings(parties.id)
    assert list(parties.trial.findings.values()) == before


def test_one_more_run_opens_no_other_and_rewrites_only_its_own_rows(parties, monkeypatch):
    order = Order(parties).filled()
    order.run("n3")
    jobs.run("evaluate", parties.id)
    opened, unpack = set(), Unpacker.unpack

    def noting(*arguments):
        summary = unpack(*arguments)
        opened.add(summary.run.id)
        return summary

    monkeypatch.setattr(Unpacker, "unpack", noting)
    with CaptureQueriesContext(connection) as queries:
        jobs.run_due(leaving=["keep_workload"])

    assert not parties.trial.is_evaluating
    assert opened == {"r4"}
    writes = [one["sql"] for one in queries if one["sql"].startswith(("INSERT", "UPDATE"))]
    for name in ("fleet_storedrow", "trials_cachedparts", "audit_identifiers"):
        written = " ".join(sql for sql in writes if name in sql)
        assert "r4" in written
        assert not re.search(r"\b[nr][12]\b", written)


def test_a_worker_that_dies_among_a_sheets_rows_leaves_no_survey_of_half(parties, monkeypatch):
    order = Order(parties).filled()
    views = list(parties.trial.fleet_views.values())
    order.swap("n1")
    order.run("n1")
    jobs.run("evaluate", parties.id)
    with monkeypatch.context() as patch:
        patch.setattr(store, "_write", lambda rows: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            results.keep_results(parties.id)

    jobs.enqueue("survey_fleet", parties.id)
    jobs.run("survey_fleet", parties.id)
    assert list(parties.trial.fleet_views.values()) == views

    jobs.run_due()
    assert_is_as_if_made_afresh(parties.trial)


def test_a_page_before_the_job_shows_the_new_inventory_or_says_to_wait(parties, monkeypatch):
    order = Order(parties).filled()
    part = order.swap("n1")
    order.cards["n3"][0] = int(part.serial_out[2:])
    order.run("n3")
    jobs.run("evaluate", parties.id)
    evaluation = parties.trial.evaluation
    repair = Repair(
        kind="repair", node="n1", at=parties.time, stages=["load"], what="x", parts=[part]
    )

    with monkeypatch.context() as patch:
        patch.setattr(inventories, "_MOST_RUNS_FOR_A_PAGE", 0)
        with pytest.raises(Refused, match="still being gathered"):
            inventories.inventory_of(evaluation)

    early = inventories.inventory_around(evaluation, [repair])
    assert early.nodes == ("n1", "n3")
    jobs.run_due()
    assert inventories.inventory_around(evaluation, [repair]) == early


def test_findings_that_a_new_verdict_overtakes_are_worked_out_again(parties, monkeypatch):
    order = Order(parties)
    order.run("n1", rates=[110, 20])
    jobs.run("evaluate", parties.id)
    particulars = findings.particulars

    def overtaken(*arguments):
        monkeypatch.setattr(findings, "particulars", particulars)
        order.run("n2", rates=[30, 111])
        jobs.run("evaluate", parties.id)
        return particulars(*arguments)

    monkeypatch.setattr(findings, "particulars", overtaken)
    findings.update_findings(parties.id)

    finding = parties.trial.findings.get(requirement_id="A")
    assert (finding.nodes, finding.evaluation) == (["n1", "n2"], parties.trial.evaluation)
