"""The plans that profiles give. `tests/cluster` runs them."""

import pytest

from evidence.documents.tree import dump_tree
from evidence.plan import parse_plan, profiles
from evidence.plan.advice import before_signing, cautions, expected_time
from evidence.plan.fields import named_nodes
from evidence.plan.obstacles import obstacles
from tests.evidence.bench import table


def plan_for(name="hgx-h100", nodes=16, fabric="infiniband", length="full"):
    return profiles.plan_for(name, named_nodes(f"n[1-{nodes}]"), fabric, profiles.LENGTHS[length])


def rule_of(plan, id):
    return next(rule for rule in plan.as_written()["requirements"] if rule["id"] == id)


@pytest.mark.parametrize("name", profiles.hardware())
@pytest.mark.parametrize(
    ("nodes", "fabric", "length"),
    [(1, "infiniband", "short"), (2, "roce", "full"), (3, "none", "short"), (16, "roce", "full")],
)
def test_a_profile_is_ready_to_sign_and_names_every_source(name, nodes, fabric, length):
    plan = plan_for(name, nodes, fabric, length)

    assert [*obstacles(plan), *cautions(plan), *before_signing(plan)] == []
    assert [one.id for one in plan.requirements if not (one.informational or one.source_note)] == []
    assert expected_time(plan)


@pytest.mark.parametrize(("name", "hours"), [("hgx-h100", 72), ("mi300x", 24)])
def test_a_burn_in_is_ready_to_sign_and_its_logs_are_watched(name, hours):
    given = name, named_nodes("n[1-4]"), "roce", profiles.LENGTHS["short"]
    plan = profiles.plan_for(*given, burn_in_hours=hours)

    assert [*obstacles(plan), *before_signing(plan)] == []
    assert expected_time(plan).startswith((f"{hours} h", f"{hours + 1} h"))
    assert {"U-1", "U-5", "X-1"} <= {one.id for one in plan.requirements_in("burn-in")}


def test_its_yaml_reads_back_as_the_same_plan():
    plan = plan_for("mi300x")

    assert parse_plan(dump_tree(plan.as_written())).as_json() == plan.as_json()


def test_a_published_mark_names_publisher_file_and_revision():
    rule = rule_of(plan_for(), "R-1")

    assert rule["at_least"] == "460 GB/s"
    assert rule["source_note"] == (
        "Microsoft, Azure/azurehpc-health-checks, conf/nd96isr_h100_v5.conf, revision 0e0a1ac"
    )


@pytest.mark.parametrize(
    ("nodes", "key"), [(1, "informational"), (2, "spread"), (3, "relative_to")]
)
def test_without_a_mark_servers_are_compared_as_far_as_their_number_allows(nodes, key):
    assert key in rule_of(plan_for("hgx-b200", nodes), "R-1")


@pytest.mark.parametrize("nodes", [4, 5])
def test_one_slow_server_in_a_small_ring_does_not_set_the_standard(bench, nodes):
    plan = plan_for(nodes=nodes).as_written()
    bench.system(f"n[1-{nodes}]")
    bench.stage(per="node_pair", pairs=plan["stages"]["pairs"]["pairs"])
    bench.plan["requirements"] = [rule_of(plan_for(nodes=nodes), "R-3") | {"stage": "load"}]
    del bench.plan["requirements"][0]["artifact"]
    for number in range(1, nodes + 1):
        src, dst = f"n{number}", f"n{number % nodes + 1}"
        rate = (340 if "n2" in (src, dst) else 400) + number / 10
        rates = table("nccl.busbw", [rate], "GB/s", size="8 GiB", placement="in_place")
        bench.run(rates, nodes=[src, dst], labels={"src": src, "dst": dst})

    assert bench.outcome() == "fail"
    assert all("n2" in row.nodes for row in bench.result().failed)


def test_a_short_run_checks_the_same_in_less_time():
    short, full = plan_for(length="short"), plan_for(length="full")

    assert [one.id for one in short.requirements] == [one.id for one in full.requirements]
    assert (expected_time(short), expected_time(full)) == ("45 min", "3 h 30 min")


def test_a_server_that_was_added_to_no_pair_is_pointed_out():
    document = plan_for(nodes=4).as_written()
    document["system"]["nodes"] = "n[1-5]"

    assert "has no pair with n5" in "".join(cautions(parse_plan(dump_tree(document))))
