"""The profiles' burn-in, in a window of seconds, on a healthy and a faulty simulated server."""

import pytest

from evidence.documents.model import document_from
from evidence.plan import profiles
from evidence.plan.fields import named_nodes
from evidence.plan.schema import Plan


def burn_in_of(hardware):
    given = hardware, named_nodes("n[1-2]"), "none", profiles.LENGTHS["short"]
    plan = profiles.plan_for(*given, burn_in_hours=24)
    stage = plan.stages["burn-in"].as_json() | {"window": "5 s", "warm_up": "1 s"}
    rules = [rule.as_json() | {"stage": "burn-in"} for rule in plan.requirements_in("burn-in")]
    artifacts = [one.as_json() for one in plan.artifacts if one.id == "burn-in"]
    own = {"stages": {"burn-in": stage}, "requirements": rules, "artifacts": artifacts}
    return document_from(Plan, plan.as_written() | own)


@pytest.mark.parametrize(
    ("hardware", "found"), [("hgx-h100", {"U-4", "U-5", "U-6"}), ("mi300x", {"U-4", "U-5"})]
)
def test_it_passes_the_healthy_server_and_finds_the_faults(new_cluster, hardware, found):
    plan = burn_in_of(hardware)
    cluster = new_cluster(hardware, None, {"n1": {}, "n2": {"wrong 4": 7, "utilization 6": 0}})

    cluster.run(plan)

    evaluation = cluster.check(plan)
    assert evaluation.nodes == {"n1": "pass", "n2": "fail"}
    assert {one.id for one in evaluation.requirements if one.failed} == found
