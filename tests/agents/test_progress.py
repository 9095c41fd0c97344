import json

from rackproof_agent.progress import Counted
from rackproof_agent.signed_plan import SignedPlan

STAGES = {"card": {"per": "gpu"}, "link": {"per": "node_pair"}, "load": {"repeats": 2}}
SYSTEM = {"nodes": "n[1-2]", "gpus_per_node": 2}
PLAN = {"type": "plan", "version": 1, "title": "T", "system": SYSTEM, "stages": STAGES}


def test_cards_pairs_and_repeats_are_owed_one_by_one():
    runs = [
        *(("card", ["n1"], [card]) for card in ("GPU-a", "GPU-b")),
        *(("card", ["n2"], ["GPU-c"]) for _ in range(2)),
        ("link", ["n2", "n1"], []),
        ("load", ["n1", "n2"], []),
        ("load", ["N1"], []),
    ]
    listed = [dict(zip(("stage", "nodes", "gpus"), run, strict=True)) for run in runs]

    counted = Counted(SignedPlan(json.dumps(PLAN).encode()), listed)

    for stage in ("card", "load"):
        assert [counted.has_all(stage, [node]) for node in ("n1", "n2")] == [True, False]
    assert [counted.repeats("card", ["n2"], card) for card in ("GPU-c", "GPU-d")] == [2, 0]
    assert [counted.has_all("link", pair) for pair in (["n2", "n1"], ["n1", "n2"])] == [True, False]


def test_a_stage_without_a_duration_lasts_what_it_takes():
    stages = {"load": {"duration": "1 h"}, "diag": {"takes": "10 min"}, "what": {}}

    plan = SignedPlan(json.dumps({**PLAN, "stages": stages}).encode())

    assert list(map(plan.seconds_of_a_run, stages)) == [3600, 600, 0]
