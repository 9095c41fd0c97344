"""Every profile, as shipped but for a shorter load, on healthy simulated servers."""

from dataclasses import replace

import pytest

from evidence.plan import profiles
from evidence.plan.fields import named_nodes
from tests.cluster.cluster import unmet

#: Between them, both vendors meet every fabric. Any other profile is run with InfiniBand.
FABRICS = {"hgx-h200": "roce", "gb200-nvl72": "none", "mi300x": "roce", "mi355x": "none"}


def plan_of(hardware, nodes, fabric):
    length = replace(profiles.LENGTHS["full"], load_seconds=8, warm_up_seconds=1, repeats=1)
    return profiles.plan_for(hardware, named_nodes(nodes), fabric, length)


@pytest.mark.parametrize("hardware", profiles.hardware())
def test_healthy_servers_pass(new_cluster, hardware):
    fabric = FABRICS.get(hardware, "infiniband")
    plan = plan_of(hardware, "n[1-3]", fabric)
    cluster = new_cluster(hardware, profiles.FABRICS[fabric][1], {"n1": {}, "n2": {}, "n3": {}})

    cluster.run(plan)

    evaluation = cluster.check(plan)
    assert unmet(evaluation) == {}
    assert evaluation.verdict == "pass"
