"""All tool output here is synthetic."""

import pytest

from evidence.errors import InvalidDocument
from evidence.plan import read_plan
from evidence.signoff.retest import closure_plan
from tests.evidence.bench import at, table
from tests.evidence.fabrics import (
    Link,
    cable_list,
    dump,
    guid,
    lldp,
    own_files,
    racks,
    rails,
    swap,
)

SHAPES = pytest.mark.parametrize("shape", ["own files", "dump"])
MODES = pytest.mark.parametrize("has_list", [True, False])


def plan_for(bench, nodes, cables=None, **rule):
    bench.system(list(nodes))
    bench.plan["system"] |= {"cables": cables} if cables else {}
    bench.require("cable.status", equals="ok", **rule)


def record(bench, fabric, shape="own files", **options):
    if shape == "dump":
        bench.run({"fabric.txt": dump(fabric, **options)}, nodes=list(fabric))
        return
    for node, ports in fabric.items():
        bench.run(own_files(node, ports), node=node)


def faults(bench):
    return {row.subject: row.value for row in bench.result().failed}


def said(bench):
    result = bench.result()
    return [row.detail for row in result.failed] + [one.message for one in result.missing]


@SHAPES
@MODES
@pytest.mark.parametrize(
    "fabric", [rails(1), rails(2), rails(7, per_group=3), racks(2, per_rack=1), racks(9), racks(3)]
)
def test_a_healthy_fabric_passes(bench, fabric, shape, has_list):
    for ports in fabric.values():
        ports["mlx5_9"] = Link("", 0, is_up=False)
    plan_for(bench, fabric, has_list and cable_list(fabric))
    record(bench, fabric, shape)

    assert (bench.outcome(), said(bench)) == ("pass", [])
    assert len(bench.result().values) == 4 * len(fabric)


@SHAPES
@MODES
@pytest.mark.parametrize(
    ("build", "first", "second"),
    [
        (lambda: rails(3), "gpu-03 mlx5_2", "gpu-03 mlx5_3"),
        (lambda: rails(3, ports=2), "gpu-03 mlx5_0", "gpu-03 mlx5_1"),
        (lambda: rails(4), "gpu-01 mlx5_0", "gpu-02 mlx5_1"),
        (lambda: rails(6, per_group=3), "gpu-01 mlx5_2", "gpu-05 mlx5_2"),
        (lambda: racks(8), "gpu-04 mlx5_1", "gpu-05 mlx5_3"),
    ],
)
def test_two_swapped_cables_fail_and_no_other(bench, build, first, second, shape, has_list):
    fabric = build()
    plan_for(bench, fabric, has_list and cable_list(fabric))
    swap(fabric, first, second)
    record(bench, fabric, shape)

    assert faults(bench) == {first: "miswired", second: "miswired"}
    assert bench.result().missing == ()


@SHAPES
@MODES
def test_each_fault_names_both_ends_and_its_line(bench, shape, has_list):
    fabric = rails(5)
    plan_for(bench, fabric, has_list and cable_list(fabric))
    fabric["gpu-01"]["mlx5_0"].rate = 200
    fabric["gpu-02"]["mlx5_1"].is_up = False
    fabric["gpu-03"]["mlx5_2"] = Link("leaf-3", 7)
    record(bench, fabric, shape)

    evaluation = bench.check()

    slow, missing, miswired = sorted(evaluation.requirements[0].failed, key=lambda row: row.node)
    assert [row.value for row in (slow, missing, miswired)] == ["slow", "missing", "miswired"]
    assert slow.detail == (
        "the link from gpu-01 mlx5_0 to leaf-0 port 1 runs at 200 Gb/s, but like ports run at "
        "400 Gb/s"
    )
    assert "gpu-02 mlx5_1" in missing.detail and "leaf-1" in missing.detail
    instead = "the list says leaf-2 port 3" if has_list else "mlx5_2 of 4 like nodes goes to leaf-2"
    assert miswired.detail == f"gpu-03 mlx5_2 goes to leaf-3 port 7, but {instead}"
    raw = (bench.runs / miswired.artifact).read_text().splitlines()[miswired.line - 1]
    assert "gpu-03" in raw and "leaf-3" in raw
    assert [node for node, own in evaluation.nodes.items() if own == "pass"] == ["gpu-04", "gpu-05"]


def test_sixty_four_nodes_on_sixteen_leaves(bench):
    fabric = rails(64, ports=8)
    # Storage has its own switches, which group the nodes otherwise.
    for number, ports in enumerate(fabric.values()):
        ports["mlx5_8"] = Link(f"storage-{number // 48}", number % 48 + 1)
    plan_for(bench, fabric)
    swap(fabric, "gpu-03 mlx5_2", "gpu-40 mlx5_2")
    swap(fabric, "gpu-60 mlx5_6", "gpu-60 mlx5_7")
    record(bench, fabric, "dump")

    assert sorted(faults(bench)) == [
        "gpu-03 mlx5_2",
        "gpu-40 mlx5_2",
        "gpu-60 mlx5_6",
        "gpu-60 mlx5_7",
    ]
    assert bench.result().missing == ()


def test_a_management_switch_may_serve_one_node_alone(bench):
    fabric = rails(4)
    plan_for(bench, fabric)
    for number, (node, ports) in enumerate(fabric.items()):
        heard = lldp({"eno1": (f"mgmt-{number // 3}", f"swp{number + 1}")})
        bench.run(own_files(node, ports) | {"lldp.json": heard}, node=node)

    assert bench.outcome() == "pass"


@pytest.mark.parametrize("change", ["swap", "down"])
def test_two_nodes_that_differ_cannot_pass_but_neither_is_blamed(bench, change):
    fabric = rails(2)
    plan_for(bench, fabric)
    if change == "swap":
        swap(fabric, "gpu-02 mlx5_0", "gpu-02 mlx5_1")
    else:
        fabric["gpu-02"]["mlx5_0"].is_up = False
    record(bench, fabric)

    assert bench.outcome() == "insufficient: too_few_samples"


def test_a_rail_that_most_nodes_lack_does_not_pass(bench):
    fabric = rails(5)
    plan_for(bench, fabric)
    for node in ("gpu-01", "gpu-02", "gpu-03"):
        fabric[node]["mlx5_3"].is_up = False
    record(bench, fabric)

    assert bench.outcome() == "insufficient: too_few_samples"


def test_a_retest_of_one_node_has_nothing_to_compare_with(bench):
    fabric = rails(4)
    plan_for(bench, fabric)
    plan = read_plan(bench.write_plan())
    bench.plan = closure_plan(plan, bench.plan["requirements"][0], ["gpu-01"]).as_json()
    swap(fabric, "gpu-01 mlx5_0", "gpu-01 mlx5_1")
    bench.run(own_files("gpu-01", fabric["gpu-01"]), node="gpu-01")

    assert bench.outcome() == "insufficient: too_few_samples"


@MODES
def test_a_repaired_node_passes_afresh(bench, has_list):
    fabric = rails(3)
    plan_for(bench, fabric, has_list and cable_list(fabric))
    swap(fabric, "gpu-03 mlx5_0", "gpu-03 mlx5_1")
    record(bench, fabric)
    bench.run(own_files("gpu-03", rails(3)["gpu-03"]), node="gpu-03", start=600)
    assert bench.outcome() == "fail"

    bench.record(
        {"kind": "repair", "node": "gpu-03", "at": at(500), "stages": ["load"], "what": "x"}
    )

    assert bench.outcome() == "pass"


@MODES
@pytest.mark.parametrize("nodes", [["gpu-02"], ["gpu-01", "gpu-02", "gpu-03"]])
def test_a_port_that_is_up_with_no_far_end_is_insufficient(bench, has_list, nodes):
    fabric = rails(3)
    plan_for(bench, fabric, has_list and cable_list(fabric))
    for node, ports in fabric.items():
        files = own_files(node, ports)
        if node in nodes:
            del files["iblinkinfo-mlx5_1.txt"]
        bench.run(files, node=node)

    assert bench.outcome() == "insufficient: missing_subject"
    assert "gpu-02 mlx5_1" in " ".join(said(bench))


@MODES
def test_a_dump_that_is_cut_anywhere_neither_passes_nor_fails(bench, has_list):
    fabric = rails(3, ports=2)
    plan_for(bench, fabric, has_list and cable_list(fabric))
    record(bench, fabric, "dump")
    file = bench.runs / "r1/fabric.txt"
    whole = file.read_text()

    for length in [
        *range(150, len(whole) - 3, 97),
        *(n + 1 for n, c in enumerate(whole[:-1]) if c == "\n"),
    ]:
        file.write_text(whole[:length])
        assert bench.result().verdict == "insufficient", length


@MODES
def test_one_nodes_files_do_not_stand_for_another(bench, has_list):
    plan_for(bench, ["gpu-01", "gpu-02"], has_list and cable_list(rails(2)))
    for node in ("gpu-01", "gpu-02"):
        bench.run(own_files("gpu-01", rails(2)["gpu-01"]), node=node)

    assert bench.check().nodes["gpu-02"] == "insufficient"


def test_the_same_neighbours_on_two_nodes_count_for_neither(bench):
    plan_for(bench, ["gpu-01", "gpu-02"])
    for node in ("gpu-01", "gpu-02"):
        bench.run({"lldp.json": lldp({"eth0": ("leaf-1", "swp1")})}, node=node)

    assert bench.outcome() == "insufficient: counted_twice"


def test_a_status_cannot_be_uploaded_ready_made(bench):
    plan_for(bench, ["n1"])
    bench.run({"cables.csv": table("cable.status", ["ok"])})

    assert bench.outcome() == "insufficient: no_data"


def test_a_cable_to_a_listed_switch_must_be_on_the_list(bench):
    fabric = rails(1)
    plan_for(bench, fabric, cable_list(fabric))
    fabric["gpu-01"] |= {"mlx5_4": Link("leaf-1", 9), "mlx5_5": Link("storage-1", 1)}
    record(bench, fabric)

    assert said(bench) == ["gpu-01 mlx5_4 goes to leaf-1 port 9, but the list has no such cable"]
    assert "gpu-01 mlx5_5" in " ".join(bench.result().warnings)


def test_the_lists_rate_holds_where_all_ports_are_alike(bench):
    fabric = rails(2, ports=1)
    cables = "host;hca;switch;port;speed\ngpu-01;mlx5_0;leaf-0;1;NDR\ngpu-02;mlx5_0;leaf-0;2;200G\n"
    plan_for(bench, fabric, cables)
    for ports in fabric.values():
        ports["mlx5_0"].rate = 200
    record(bench, fabric)

    assert faults(bench) == {"gpu-01 mlx5_0": "slow"}


@pytest.mark.parametrize(
    ("listed", "printed", "outcome"),
    [
        ("Port 7", "swp7", "pass"),
        ("7", "Ethernet1/7", "pass"),
        ("Eth1/7", "Ethernet1/7", "pass"),
        ("1/7", "7", "pass"),
        ("Te1/0/7", "TenGigabitEthernet1/0/7", "pass"),
        ("7", "swp17", "fail"),
        ("1/7", "Ethernet2/7", "fail"),
        ("swp7s0", "swp7s1", "fail"),
        ("7", "Ethernet2/7", "insufficient: missing_subject"),
        ("1", "Ethernet7/1", "insufficient: missing_subject"),
        ("7", "swp7s1", "insufficient: missing_subject"),
        ("1", "mgmt1", "insufficient: missing_subject"),
        ("7", "to the server", "insufficient: missing_subject"),
    ],
)
def test_a_ports_spellings_are_one_only_where_that_is_certain(bench, listed, printed, outcome):
    plan_for(bench, ["n1"], f"from,from port,to,to port\nLEAF-1,{listed},n1.example.org,eth0\n")
    bench.run({"lldp.json": lldp({"eth0": ("leaf-1.example.org", printed)})})

    assert bench.outcome() == outcome


def test_a_switch_with_two_modules_has_no_plain_port_numbers(bench):
    plan_for(bench, ["n1"], "node,port,switch,port\nn1,eth0,sw,7\nn1,eth1,sw,2/8\n")
    bench.run({"lldp.json": lldp({"eth0": ("sw", "Ethernet1/7"), "eth1": ("sw", "Ethernet2/8")})})

    assert bench.outcome() == "insufficient: missing_subject"


@pytest.mark.parametrize(
    ("names", "is_swapped", "outcome"),
    [("guids", False, "pass"), ("guids", True, "fail"), ("none", True, "fail")]
    + [(names, False, "insufficient: missing_subject") for names in ("own", "shared")],
)
def test_switches_of_one_description_are_told_by_guid(bench, names, is_swapped, outcome):
    fabric, shared = rails(3, ports=2), "Quantum-2 Mellanox Technologies"
    cables = {"none": None}.get(names, cable_list(fabric))
    if names == "guids":
        cables = cables.replace("leaf-0", f"0x{guid('leaf-0')}").replace("leaf-1", guid("leaf-1"))
    elif names == "shared":
        cables = "".join(cables.replace("leaf-0", shared).splitlines(True)[n] for n in (0, 1, 3, 5))
    plan_for(
        bench, fabric, cables, **({"where": {"device": "mlx5_0"}} if names == "shared" else {})
    )
    if is_swapped:
        swap(fabric, "gpu-01 mlx5_0", "gpu-01 mlx5_1")
    record(bench, fabric, "dump", switch=lambda name: shared)

    assert bench.outcome() == outcome


def test_an_adapters_other_name_fails_nothing_but_another_node_does(bench):
    fabric = rails(3, ports=2)
    plan_for(bench, fabric, cable_list(fabric))
    swap(fabric, "gpu-01 mlx5_0", "gpu-02 mlx5_0")
    record(bench, fabric, "dump", adapter=lambda device: f"HCA-{int(device[-1]) + 1}")

    assert bench.check().nodes == {"gpu-01": "fail", "gpu-02": "fail", "gpu-03": "insufficient"}
    assert "leaf-0 port 1 goes to gpu-02 HCA-1, but the list says gpu-01 mlx5_0" in said(bench)


def test_a_list_may_name_adapters_as_the_fabric_does(bench):
    fabric = rails(1, ports=2)
    plan_for(
        bench, fabric, cable_list(fabric).replace("mlx5_0", "HCA-1").replace("mlx5_1", "hca 2")
    )
    record(bench, fabric)

    assert bench.outcome() == "pass"


def spine():
    return [(f"leaf-{n // 2}", 33 + n % 2, Link("spine-1", n + 1)) for n in range(4)]


@pytest.mark.parametrize(
    ("change", "has_list", "status"),
    [
        ({}, True, None),
        ({}, False, None),
        ({"port": 9}, True, "miswired"),
        ({"is_up": False}, True, "missing"),
        ({"rate": 200}, True, "slow"),
        ({"rate": 200}, False, "slow"),
    ],
)
def test_a_cable_between_switches_fails_the_trial_but_no_node(bench, change, has_list, status):
    fabric, trunks = rails(3, ports=2), spine()
    plan_for(bench, fabric, has_list and cable_list(fabric, trunks))
    vars(trunks[0][2]).update(change)
    record(bench, fabric, "dump", trunks=trunks)

    evaluation = bench.check()

    failed = evaluation.requirements[0].failed
    assert [row.value for row in failed] == ([status] if status else [])
    assert all("leaf-0 port 33" in row.detail and "spine-1 port" in row.detail for row in failed)
    assert (evaluation.verdict == "pass") is (status is None)
    assert set(evaluation.nodes.values()) == {"pass"}


def test_listed_cables_between_switches_need_one_dump(bench):
    fabric = rails(3, ports=2)
    plan_for(bench, fabric, cable_list(fabric, spine()))
    record(bench, fabric)
    assert bench.outcome() == "insufficient: missing_subject"

    record(bench, fabric, "dump", trunks=spine())

    assert bench.outcome() == "pass"


@MODES
@pytest.mark.parametrize(
    ("downs", "outcome"), [(0, "pass"), (2, "fail"), (-5, "insufficient: counter_reset")]
)
def test_a_link_flaps_if_its_counter_rises_during_the_run(bench, has_list, downs, outcome):
    fabric = rails(1)
    plan_for(bench, fabric, has_list and cable_list(fabric))
    fabric["gpu-01"]["mlx5_1"].downs = downs
    record(bench, fabric)

    assert bench.outcome() == outcome
    if outcome == "fail":
        words = "the link from gpu-01 mlx5_1 to leaf-1 port 1 went down 2 times during the run"
        assert said(bench) == [words]


def test_a_counter_that_cannot_be_read_does_not_pass(bench):
    plan_for(bench, ["gpu-01"])
    files = own_files("gpu-01", rails(1)["gpu-01"])
    files["after/counters.csv"] = files["after/counters.csv"].replace("5,mlx5_0", "N/A,mlx5_0")
    bench.run(files, node="gpu-01")

    assert bench.outcome() == "insufficient: too_few_samples"


def events(*values, **labels):
    return table("kernel.mlx5", values, interface="eth0", **labels)


def downs(count, interface="eth0"):
    return table("nic.link_downs", [count], interface=interface)


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"before/n.csv": downs(4), "after/n.csv": downs(4)}, "pass"),
        ({"n.csv": downs(4)}, "pass"),
        ({"before/n.csv": downs(4), "after/n.csv": downs(5)}, "fail"),
        ({"before/n.csv": downs(0, "bond0"), "after/n.csv": downs(1, "bond0")}, "fail"),
        ({"k.csv": events("link_down", time=at(-90))}, "pass"),
        ({"k.csv": events("link_down", time=at(5))}, "fail"),
        ({"k.csv": events("link_down", "link_up")}, "pass"),
        ({"k.csv": events("link_up", "link_down")}, "insufficient: another_time"),
        ({"before/k.csv": events("link_down"), "after/k.csv": events("link_down")}, "pass"),
        (
            {"before/k.csv": events("link_up"), "after/k.csv": events("link_up", "link_down")},
            "fail",
        ),
        ({"after/s.csv": table("nic.link_up", ["false"], interface="eth0")}, "fail"),
    ],
)
def test_an_ethernet_link_is_watched_by_counter_and_log(bench, files, outcome):
    plan_for(bench, ["n1"], "node,port,switch,port\nn1,eth0,leaf-1,7\n")
    bench.run({"lldp.json": lldp({"eth0": ("leaf-1", "swp7")})} | files)

    assert bench.outcome() == outcome


def test_where_leaves_other_networks_out(bench):
    fabric = rails(1)
    cables = cable_list(fabric) + "gpu-01,eno1,mgmt-1,1\ngpu-01,BMC,mgmt-1,2\n"
    plan_for(bench, fabric, cables, where={"link_layer": "InfiniBand"})
    bench.require("cable.status", equals="ok")
    bench.require("cable.status", equals="ok", where={"device": ["mlx5_0", "mlx5_7"]})
    heard = {"lldp.json": lldp({"eno1": ("mgmt-1", "swp5")})}
    bench.run(own_files("gpu-01", fabric["gpu-01"]) | heard, node="gpu-01")

    assert [one.verdict for one in bench.check().requirements] == ["pass", "fail", "insufficient"]


def test_a_list_holds_where_the_plan_only_counts_its_nodes(bench):
    fabric = rails(2)
    plan_for(bench, fabric, cable_list(fabric))
    bench.plan["system"]["nodes"] = {"count": 2}
    swap(fabric, "gpu-02 mlx5_0", "gpu-02 mlx5_1")
    record(bench, fabric)

    assert bench.check().nodes == {"gpu-01": "pass", "gpu-02": "fail"}


@pytest.mark.parametrize("rule", [{"each": "gpu"}, {"statistic": "last"}, {"where": {"rail": "1"}}])
def test_a_rule_that_cabling_cannot_answer_is_refused(bench, rule):
    plan_for(bench, ["n1"], **rule)

    with pytest.raises(InvalidDocument, match=r"cable\.status"):
        bench.check()
