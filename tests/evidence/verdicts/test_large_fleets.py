import json
import random

import pytest
from pydantic import TypeAdapter

import evidence
from evidence.judging import listing, requirement
from evidence.judging.judge import judge
from evidence.measuring import measure
from evidence.runs.folder import read_runs
from evidence.views.summary import RunSummary, summarise
from tests.evidence.bench import table

NODES = [f"n{number}" for number in range(1, 9)]
KEYS = [f"t{n % 3}/m{n}" for n in range(12)] + [f"t0/r{n // 4}:{n % 4}" for n in range(28)]


def results(rows):
    lines = (json.dumps({"node": node, **own}) + "\n" for node, own in rows.items())
    return {"results-summary.jsonl": "".join(lines)}


def healthy():
    return {node: dict.fromkeys(KEYS, 0.3) for node in NODES}


def troubled(chance):
    rows = {n: {k: chance.choice([0.3, 0.3, 0.3, 0.301, 0.299]) for k in KEYS} for n in NODES}
    for _ in range(chance.randrange(5)):
        node, key = chance.choice(list(rows)), chance.choice(KEYS)
        match chance.randrange(8):
            case 0:
                rows[node].pop(key, None)
            case 1:
                rows[node][key] = None
            case 2:
                rows[node]["t1/return_code"] = 1
            case 3:
                rows["stranger"] = rows.pop(node)
            case _:
                rows[node][key] = chance.choice([0.285, 0.28499999999999, 0.2, 0.3183, 0.41, 0])
    return rows


def gist(evaluation):
    (result,) = evaluation.requirements
    failing = {(row.run, row.node) for row in result.failed}
    lacking = {(lack.reason, node) for lack in result.missing for node in lack.nodes}
    return result.verdict, result.actual, evaluation.nodes, failing, lacking


def as_if_huge(monkeypatch):
    monkeypatch.setattr(listing, "MOST_LISTED", 1)
    monkeypatch.setattr(listing, "NEAREST", 2)
    monkeypatch.setattr(measure, "_BLOCK_ROWS", 97)
    monkeypatch.setattr(requirement, "_BLOCK_ROWS", 97)


@pytest.mark.parametrize("seed", range(60))
def test_working_in_blocks_and_listing_few_changes_no_verdict(bench, monkeypatch, seed):
    chance = random.Random(seed)
    bench.system(NODES)
    if chance.random() < 0.3:
        bench.plan["system"]["partitions"] = {"old": NODES[:4]}
    bench.plan["references"] = {"spec": {key.partition(":")[0]: 0.3 for key in KEYS}}
    relative = {"at_least": "95 %", "below": "106.1 %"}
    bench.require(
        "superbench.value",
        statistic=chance.choice(["every", "every", "median", "min", "p75"]),
        **chance.choice(
            [
                {"at_least": 0.285, "at_most": 0.3183},
                {"relative_to": "peers", **relative},
                {"relative_to": "spec", **relative},
            ]
        ),
        **chance.choice(
            [
                {"by": ["name", "rank"]},
                {"by": "name"},
                {"by": "name", "where": {"name": ["t1/m1", "t0/r2", "t2/m5"]}},
                {"by": "name", "where": {"test": "t0"}},
                {},
            ]
        ),
    )
    for _ in range(chance.randint(1, 3)):
        status = chance.choice(["completed"] * 7 + ["aborted"])
        bench.run(results(troubled(chance)), nodes=NODES, status=status)

    whole = bench.check()
    as_if_huge(monkeypatch)

    assert gist(bench.check()) == gist(whole)


def test_one_slow_metric_is_named_with_its_line_also_from_a_kept_summary(bench, monkeypatch):
    as_if_huge(monkeypatch)
    rows = healthy()
    rows["n5"]["t1/m4"] = 0.2849
    bench.system(NODES)
    bench.require("superbench.value", by=["name", "rank"], relative_to="peers", at_least="95 %")
    bench.run(results(rows), nodes=NODES)
    plan, kept = evidence.read_plan(bench.write_plan()), TypeAdapter(RunSummary)
    summary = summarise(plan, read_runs(bench.runs).runs[0], None)

    evaluation = judge(plan, [kept.validate_json(kept.dump_json(summary))], None)

    (result,) = evaluation.requirements
    assert [(row.subject, row.line) for row in result.failed] == [("n5, name t1/m4", 5)]
    assert "has 320 values" in result.warnings[0]
    assert evaluation == bench.check()


def test_partitions_are_never_pooled(bench):
    bench.system(NODES)
    bench.require("work.rate", relative_to="peers", at_least="95 %")
    bench.require("work.rate", spread={"between": "nodes", "at_most": "15 %"})
    bench.run(table("work.rate", [100] * 5 + [300, 300, 270], node=NODES), nodes=NODES)
    assert [result.verdict for result in bench.check().requirements] == ["pass", "fail"]

    bench.plan["system"]["partitions"] = {"new": NODES[5:]}

    peers, spread = bench.check().requirements
    assert ([row.node for row in peers.failed], spread.verdict) == (["n8"], "pass")


def test_only_planned_pairs_are_owed(bench):
    bench.system(NODES)
    bench.stage(per="node_pair", pairs={"n1": "n[2-3]"})
    bench.require("work.rate", each="node_pair", at_least=1)
    bench.run(table("work.rate", [2], src="n1", dst="n2"), nodes=["n1", "n2"])
    assert "no run covers n1 → n3" in bench.result().missing[-1].message

    bench.run(table("work.rate", [2], src="n1", dst="n3"), nodes=["n1", "n3"])

    assert bench.outcome() == "pass"
