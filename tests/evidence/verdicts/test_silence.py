import gzip

import pytest

from tests.evidence.bench import at, listing, table, uuid

BOOT = "[    0.000000] Linux version 6.8.0-45-generic\n[    1.500000] pci 0000:18:00.0: enabled\n"
XID = "[ 9000.100000] NVRM: Xid (PCI:0000:18:00): 79, pid=1, GPU has fallen off the bus.\n"
LATER_XID = XID.replace("9000.1", "9500.1")


@pytest.mark.parametrize(
    ("files", "outcome"),
    [
        ({"dmesg": BOOT}, "pass"),
        ({"dmesg": BOOT + XID}, "fail"),
        ({"gpus": listing(1, 2)}, "insufficient: no_data"),
        ({"dmesg": ""}, "insufficient: no_data"),
        ({"dmesg": BOOT.rstrip()}, "insufficient: cut_off, no_data"),
        ({"dmesg": BOOT + XID[:30]}, "insufficient: cut_off, no_data, tool_failure"),
        ({"dmesg.gz": gzip.compress(BOOT.encode())[:-6]}, "insufficient: cut_off, no_data"),
        ({"dmesg": f"$ dmesg | grep -i pci\n{BOOT}"}, "insufficient: no_data"),
        ({"before/dmesg": BOOT}, "insufficient: no_data"),
        ({"before/dmesg": BOOT + XID, "after/dmesg": BOOT + XID}, "pass"),
        ({"before/dmesg": BOOT + XID, "after/dmesg": BOOT + XID + LATER_XID}, "fail"),
    ],
)
def test_a_count_of_zero_needs_a_whole_log(bench, files, outcome):
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run(files)

    assert bench.outcome() == outcome


def test_a_denied_dmesg_is_no_quiet_log(bench):
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run("$ dmesg\ndmesg: read kernel buffer failed: Operation not permitted\n")

    assert bench.result().verdict == "insufficient"


def test_each_node_needs_its_own_log(bench):
    bench.system("n[1-2]")
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run({"n1/dmesg": BOOT}, nodes="n[1-2]")

    assert bench.check().nodes == {"n1": "pass", "n2": "insufficient"}


def test_an_event_in_two_logs_counts_once(bench):
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run({"dmesg": BOOT + XID, "kern.log": XID})

    assert bench.result().actual == 1


@pytest.mark.parametrize(
    ("status", "outcome"),
    [("pass", "pass"), ("warn", "warn"), ("fail", "fail"), ("skip", "insufficient: not_tested")],
)
def test_statuses(bench, status, outcome):
    bench.require("diag.status", equals="pass")
    bench.run(table("diag.status", ["pass", status], test=["memory", "pcie"]))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        (["N/A", "N/A"], "insufficient: unavailable"),
        (["N/A", 5], "pass"),
        ([5, "N/A"], "insufficient: unavailable"),
    ],
)
def test_an_unavailable_reading_is_never_zero(bench, values, outcome):
    bench.require("job.latency", at_most=10)
    bench.run(table("job.latency", values))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("cards", "outcome"),
    [
        (["0", "GPU1"], "pass"),
        (["0", "GPU0"], "insufficient: missing_subject"),
        (["0", "total"], "insufficient: missing_subject"),
        (["0", uuid(1)], "insufficient: missing_subject"),
        (["0", uuid(2)], "pass"),
    ],
)
def test_every_card_must_be_present(bench, cards, outcome):
    bench.require("job.rate", each="gpu", at_least=90)
    bench.run({"rates": table("job.rate", [100, 101], gpu=cards), "gpus": listing(1, 2)})

    assert bench.outcome() == outcome


def test_a_value_of_no_card_can_still_fail(bench):
    bench.require("job.rate", each="gpu", at_least=90)
    bench.run(table("job.rate", [100, 100, 5], gpu=["0", "1", ""]))

    assert bench.result().verdict == "fail"


def test_one_card_cannot_stand_for_two_nodes(bench):
    bench.system("n[1-2]", gpus=1)
    bench.require("job.rate", each="gpu", at_least=90)
    for node in ("n1", "n2"):
        bench.run(table("job.rate", [100], gpu=uuid(1)), node=node)

    assert bench.result().verdict == "insufficient"


def test_cards_tested_one_by_one_follow_their_uuid(bench):
    bench.stage(per="gpu")
    bench.require("job.rate", each="gpu", at_least=90)
    for _ in range(2):
        bench.run(table("job.rate", [100], gpu="0"), gpus=[uuid(1)])
    assert bench.result().verdict == "insufficient"

    bench.run(table("job.rate", [80], gpu="0"), gpus=[uuid(2)])
    assert [row.gpu for row in bench.result().failed] == [uuid(2)]


def test_pairs_are_directed(bench):
    bench.require("link.rate", each="gpu_pair", at_least=90)
    bench.run(table("link.rate", [100, 900], src="0", dst=["1", "0"]))

    assert bench.outcome() == "insufficient: missing_subject"


def test_each_value_that_where_lists_must_be_present(bench):
    bench.require("job.rate", where={"size": ["1 GiB", "8 GiB"]}, at_least=90)
    bench.run(table("job.rate", [100, 1], size=[8 * 2**30, 8]))

    assert bench.outcome() == "insufficient: missing_subject"


def test_a_fast_but_wrong_benchmark_cannot_pass(bench):
    bench.require("nccl.busbw", at_least="90 GB/s")
    bench.run(table("nccl.busbw", [100], "GB/s") + "nccl.wrong,3,\n")

    assert bench.outcome() == "insufficient: tool_failure"


def test_a_damaged_table_may_hide_only_what_it_names(bench):
    bench.require("job.rate", at_least=90)
    bench.require("job.latency", at_most=10)
    good = table("job.rate", [100]) + "job.latency,5,\n"
    bench.run({"good.csv": good, "bad.csv": table("job.rate", [50, "fifty", 51])})

    assert [list(result.reasons) for result in bench.check().requirements] == [["damaged_file"], []]


@pytest.mark.parametrize(
    ("readings", "minutes", "outcome"),
    [
        ([7, 7], [0, 30], "pass"),
        ([7, 8], [0, 30], "fail"),
        ([7, 7], [0, 24], "insufficient: too_few_samples"),
        ([7, 0], [0, 30], "insufficient: counter_reset"),
        ([7, 0, 1], [0, 15, 30], "fail: counter_reset"),
    ],
)
def test_counters(bench, readings, minutes, outcome):
    bench.require("pcie.replays", statistic="increase", at_most=0)
    bench.run(table("pcie.replays", readings, time=[at(minute) for minute in minutes]))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("nodes", "first", "second", "log", "verdicts"),
    [
        ("n[1-2]", "n1", "n2", BOOT, {"n1": "pass", "n2": "pass"}),
        ("n[1-2]", "n1", "n2", BOOT + XID, {"n1": "pass", "n2": "fail"}),
        ("n1", "warm1", "warm2", BOOT, {"n1": "pass"}),
        ("n1", "warm1", "warm2", BOOT + XID, {"n1": "fail"}),
        ("n1", "n1", "n2", BOOT, {"n1": "pass"}),
        ("n1", "n1", "n2", BOOT + XID, {"n1": "fail"}),
        ("n1", "n2", "n3", BOOT, {"n1": "insufficient"}),
    ],
)
def test_a_heading_shares_out_a_log_and_takes_no_fault_from_a_runs_only_node(
    bench, nodes, first, second, log, verdicts
):
    bench.system("n[1-3]")
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run({"dmesg": f"=== {first} ===\n{BOOT}=== {second} ===\n{log}"}, nodes=nodes)

    assert bench.check().nodes.items() >= verdicts.items()


def test_a_heading_that_is_no_node_does_not_hide_another_nodes_prompt(bench):
    bench.system("n[1-2]")
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run(f"root@n2:~# ./test\n== warm1 ==\n{BOOT}== warm2 ==\n{BOOT}", nodes="n1")

    assert bench.check().nodes["n1"] == "insufficient"
