"""Abridging an evaluation, and reusing an earlier one's results, change no verdict."""

import json
import random
from dataclasses import replace

import pytest

from evidence import read_plan
from evidence.checking import measure
from evidence.documents.canonical import canonical_json, made_canonical
from evidence.judging import listing, reuse
from evidence.judging.baseline import accepted
from evidence.judging.by_node import results_by_node
from evidence.judging.judge import judge
from evidence.judging.reuse import EarlierResults
from evidence.runs.folder import read_runs
from evidence.runs.record import Record
from tests.evidence.bench import at, table
from tests.evidence.bench import listing as cards

NODES = [f"n{number}" for number in range(1, 5)]
RULES = [
    {"each": "gpu", "at_least": 100, "warn": {"at_least": 102}},
    {"each": "gpu", "relative_to": "peers", "at_least": "93 %"},
    {"each": "gpu", "relative_to": "baseline", "at_least": "90 %"},
    {"each": "gpu", "stage": "hot", "relative_to": "load", "at_least": "88 %"},
    {"each": "gpu", "stage": "hot", "spread": {"between": "gpus", "at_most": "10 %"}},
    {"each": "gpu", "stage": "hot", "across": "median", "at_least": 105},
    {"each": "gpu", "stage": "idle", "informational": True},
]
_LISTS = {"__all__": {"values", "worst_passing", "typical", "unlisted", "peer_medians"}}
LISTED = {
    "is_abridged": True,
    "requirements": _LISTS,
    "tranches": {"__all__": {"requirements": _LISTS}},
    "runs": {"__all__": {"files", "unlisted_files"}},
}


def order(bench, chance):
    """Its plan, and two runs of each stage on each node. The nodes come in two tranches."""
    bench.system(NODES)
    bench.plan["tranches"] = [{"name": "A", "nodes": "n[1-3]"}, {"name": "B", "nodes": "n4"}]
    for stage in ("load", "hot", "idle"):
        bench.stage(stage, reruns=1)
    for rule in RULES:
        bench.require("work.rate", **rule)
    for _ in range(2):
        for stage in ("load", "hot", "idle"):
            for number, node in enumerate(NODES):
                rates = table("work.rate", [chance.uniform(99, 115) for _ in "ab"], gpu=range(2))
                first = 2 * number if chance.random() < 0.95 else chance.randrange(9)
                files = {"rates.csv": rates, "cards.txt": cards(first, first + 1), "a.bin": b"\0"}
                status = "completed" if chance.random() < 0.9 else "aborted"
                bench.run(files, stage=stage, node=node, status=status)
    plan = read_plan(bench.write_plan())
    return plan, [measure(plan, run, None) for run in read_runs(bench.runs).runs]


def an_entry(chance, runs):
    stage, when = chance.choice(["load", "hot", "idle"]), at(chance.randrange(24 * 60))
    return chance.choice(
        [
            {"kind": "void", "run": chance.choice(runs).run.id, "why": "Botched"},
            {"kind": "repair", "node": chance.choice(NODES), "at": when, "stages": [stage]}
            | {"what": "A fan"},
            {"kind": "delivered", "tranche": "B"},
            {"kind": "agreed", "at": at(chance.randrange(300))},
            {"kind": "admitted", "stage": stage},
        ]
    )


@pytest.fixture
def _abridged(monkeypatch):
    monkeypatch.setattr(listing, "MOST_RUNS_IN_FULL", 0)
    monkeypatch.setattr(listing, "SOME_PASSING", 1)


@pytest.mark.usefixtures("_abridged")
@pytest.mark.parametrize("seed", range(2))
def test_an_abridged_evaluation_leaves_out_only_what_passed(bench, seed):
    chance = random.Random(seed)
    plan, runs = order(bench, chance)
    record = Record.model_validate({"entries": [an_entry(chance, runs) for _ in range(3)]})
    baseline = accepted(plan, [(runs[:3], None)])

    short, full = (judge(plan, runs[3:], record, baseline, in_full=it) for it in (False, True))

    assert short.model_dump(exclude=LISTED) == full.model_dump(exclude=LISTED)
    assert sum(one.unlisted for one in short.requirements) > 20
    for rule, some, every in zip(
        plan.requirements, short.requirements, full.requirements, strict=True
    ):
        assert len(some.values) + some.unlisted == len(every.values)
        assert all(row in every.values for row in some.values)
        shown, wanted = results_by_node(rule, some), results_by_node(rule, every)
        for node in (
            node for node, own in wanted.items() if own.verdict in ("pass", "warn", "fail")
        ):
            assert (shown[node].verdict, shown[node].value) == (
                wanted[node].verdict,
                wanted[node].value,
            )
    assert [file.path for run in short.runs for file in run.files] == ["a.bin"]
    assert all(len(run.files) + sum(run.unlisted_files.values()) == 3 for run in short.runs)


@pytest.mark.parametrize("seed", range(2))
def test_after_any_changes_reused_results_are_those_of_judging_afresh(bench, monkeypatch, seed):
    chance = random.Random(seed)
    plan, pool = order(bench, chance)
    chance.shuffle(pool)
    runs, entries, baseline, kept, versions = pool[:12], [], [], {}, {}
    judged, judge_requirement = [], reuse.judge_requirement
    monkeypatch.setattr(
        reuse, "judge_requirement", lambda *a: judged.append(1) or judge_requirement(*a)
    )
    asked = 0

    for step in range(10):
        change = chance.choice(["run", "run", "file", "record", "record", "baseline"])
        if change == "run":
            runs.append(pool.pop())
        elif change == "file":
            one = runs.pop(chance.randrange(len(runs)))
            runs.append(replace(one, results=(), cards={}, other_configuration="It is of FP8."))
            versions[one.run.id] = step
        elif change == "record":
            entries.append(an_entry(chance, runs))
        else:
            baseline.append(pool.pop())
        record = Record.model_validate({"entries": entries})
        readings = {one.run.id: f"{one.run.id} {versions.get(one.run.id)}" for one in runs}
        earlier = EarlierResults(f"baseline {len(baseline)}", readings, kept.get)

        result = judge(plan, runs, record, accepted(plan, [(baseline, None)]), earlier=earlier)

        assert result == judge(plan, runs, record, accepted(plan, [(baseline, None)]))
        kept |= earlier.results
        asked += len(earlier.results)
    assert len(judged) < 0.9 * asked


@pytest.mark.parametrize(
    "document",
    [
        {"b": [1.0, -0.0, 1e-7, 1.5e-5, 1e16, 1e21, 0.1 + 0.2, -3, 5e-324], "a": {"z": None}},
        {"é": '"\\\n\x00\x1f\x7f\u2028', "e": "1.0", "E": [True, {}], "": 1.25},
        {"\U0001f600": 1.0, "\uff5e": 2},
    ],
)
def test_the_quick_canonical_form_is_the_standards(document):
    assert made_canonical(json.dumps(document, ensure_ascii=False)) == canonical_json(document)
