"""Vendor tests, disks and the BMC's log, from synthetic files to a verdict."""

import json
from pathlib import Path

import pytest

from tests.evidence.bench import uuid

SAMPLES = Path(__file__).parent.parent / "formats" / "samples"
RVS = (SAMPLES / "rvs/two-cards.txt").read_text()
SEL = (SAMPLES / "ipmi-sel/history.txt").read_text()
P2P = (SAMPLES / "transferbench/p2p.txt").read_text()
EMPTY = "SEL has no entries\n"
#: The driver counts these two cards the other way round.
AMD_LIST = json.dumps(
    [
        {"gpu": 0, "bdf": "0000:11:00.0", "uuid": uuid(0)[4:], "kfd_id": 7001, "node_id": 3},
        {"gpu": 1, "bdf": "0000:21:00.0", "uuid": uuid(1)[4:], "kfd_id": 52002, "node_id": 2},
    ]
)


def failed_cards(bench):
    return {row.get("gpu") for row in bench.check().as_json()["requirements"][0]["failed"]}


def without(text, word):
    return "".join(line for line in text.splitlines(True) if word not in line)


def entry(event, sensor="Memory DIMM_A1", when="01/01/2001 | 00:00:00", record="6"):
    return f"{record:>4} | {when} | {sensor} | {event} | Asserted\n"


@pytest.mark.parametrize("inventory", [{}, {"before/list.json": AMD_LIST}])
@pytest.mark.parametrize(
    ("metric", "rule"),
    [
        ("rvs.status", {"equals": "pass", "where": {"test": ["gst", "iet", "pebb", "mem"]}}),
        ("rvs.memory_status", {"equals": "pass"}),
        ("gemm.rate", {"at_least": "590 TFLOP/s", "where": {"phase": "stress"}}),
        ("gemm.rate", {"at_least": "590 TFLOP/s", "where": {"stat": "peak"}}),
        ("copy.bandwidth", {"at_least": "54 GB/s"}),
        ("p2p.bandwidth", {"at_least": "48 GB/s", "each": "gpu_pair"}),
    ],
)
def test_a_healthy_rvs_run_passes_and_a_cut_one_does_not(bench, metric, rule, inventory):
    bench.require(metric, **{"each": "gpu"} | rule)
    bench.run({"rvs.txt": RVS, **inventory})
    assert bench.outcome() == "pass"

    bench.run({"rvs.txt": RVS.replace("250", "251").partition("\n+")[0], **inventory})
    assert "cut_off" in bench.outcome()


@pytest.mark.parametrize("has_device_list", [True, False])
def test_the_card_that_fails_in_rvs_is_named_and_no_other(bench, has_device_list):
    log = RVS.replace("590750 Target GFLOPS: 500000 met: TRUE", "4 Target GFLOPS: 5 met: FALSE")
    log = log.replace("GST            | PASS", "GST            | FAIL")
    bench.require("rvs.status", each="gpu", equals="pass")
    log = log if has_device_list else without(log, " 0000:")
    bench.run({"rvs.txt": log, "before/list.json": AMD_LIST})

    assert failed_cards(bench) - {None} == {uuid(1)}


@pytest.mark.parametrize(
    ("old", "new", "metric"),
    [
        ("PEBB           | PASS", "PEBB           | FAIL", "copy.bandwidth"),
        ("GST            | PASS", "GST            | FAIL", "gemm.rate"),
        ("500000 met: TRUE", "500000 met: FALSE", "gemm.rate"),
        ("GFLOPS 300500", "self-check error 0.25", "gemm.rate"),
    ],
)
def test_a_failed_action_stops_its_rates_from_passing(bench, old, new, metric):
    bench.require(metric, each="gpu", above="1 Gflop/s" if "gemm" in metric else "1 GB/s")
    bench.run(RVS.replace(old, new))

    assert bench.outcome() == "insufficient: tool_failure"


@pytest.mark.parametrize(
    ("test", "lost"),
    [("iet", "[power] [GPU:: 52002]"), ("pebb", "[ 2/ 2]"), ("mem", "5126.200")],
)
def test_an_action_that_left_a_card_out_does_not_pass_it(bench, test, lost):
    bench.require("rvs.status", each="gpu", equals="pass", where={"test": test})
    bench.run(without(RVS, lost))

    assert bench.result().verdict == "insufficient"


def test_transferbench_serves_pairs_and_host_copies_from_one_file(bench):
    bench.require("p2p.bandwidth", each="gpu_pair", at_least="47 GB/s", where={"test": "p2p"})
    bench.require("p2p.bandwidth", each="gpu_pair", at_least="44 GB/s", where={"test": "a2a"})
    bench.require("copy.bandwidth", each="gpu", at_least="40 GB/s", by=["test"])
    bench.run({"p2p": P2P, "a2a": (SAMPLES / "transferbench/a2a.txt").read_text()})

    assert [one.verdict for one in bench.check().requirements] == ["pass"] * 3


def test_hips_numbers_follow_the_drivers_order(bench):
    bench.require("copy.bandwidth", each="gpu", at_least="41 GB/s")
    bench.run({"p2p": P2P, "before/list.json": AMD_LIST})

    assert failed_cards(bench) == {uuid(0)}


def test_rocblas_bench_is_the_result_of_the_one_card_it_could_see(bench):
    output = (SAMPLES / "rocblas-bench/one-card.txt").read_text()
    bench.stage(per="gpu")
    bench.require("gemm.rate", each="gpu", at_least="94 TFLOP/s")
    bench.run({"out": output, "before/list.json": AMD_LIST}, gpus=[uuid(0)])
    assert bench.result().verdict == "insufficient"

    slow = output.replace("100250", "80250")
    bench.run({"out": slow, "before/list.json": AMD_LIST}, gpus=[uuid(1)])
    assert failed_cards(bench) == {uuid(1)}


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        (EMPTY, EMPTY, "pass"),
        (SEL, SEL, "pass"),
        (SEL, SEL + entry("Correctable ECC"), "pass"),
        (SEL, without(SEL, "cleared") + entry("Correctable ECC"), "pass"),
        (SEL, SEL + entry("Uncorrectable ECC"), "fail"),
        (EMPTY, entry("IERR", "Processor CPU1", "01/01/2099 | 00:00:00"), "fail"),
        (SEL, EMPTY, "insufficient: gap"),
        (EMPTY, entry("Log area reset/cleared", "Event Logging Disabled"), "insufficient: gap"),
        (SEL, SEL + entry("Log full", "Event Logging Disabled"), "insufficient: left_out"),
        (SEL, SEL + "Get SEL Entry 6 command failed\n", "insufficient"),
        (SEL, SEL + entry("Uncorrectable ECC")[:-30], "insufficient"),
    ],
    ids=range(11),
)
def test_only_a_whole_bmc_log_shows_that_no_fault_is_new(bench, before, after, outcome):
    bench.require("sel.event", where={"severity": "fault"}, statistic="count", at_most=0)
    bench.run({"before/sel": before, "after/sel": after})

    assert bench.outcome().startswith(outcome)


def test_an_old_bmc_entry_is_old_in_any_zone(bench):
    log = entry("Uncorrectable ECC", when="03/02/2026 | 10:10:00")
    bench.require("sel.event", statistic="count", at_most=0)
    bench.run({"before/sel": log, "after/sel": log}, timezone="Asia/Almaty")

    assert bench.outcome() == "pass"


@pytest.mark.parametrize(
    ("free", "log", "outcome"),
    [("8112", SEL, "pass"), ("0", SEL, "insufficient: left_out"), ("8112", "", "insufficient")],
    ids=["room", "full", "no log"],
)
def test_a_bmc_log_with_no_room_proves_nothing(bench, free, log, outcome):
    info = (SAMPLES / "ipmi-sel-info/room-left.txt").read_text().replace("8112", free)
    bench.require("sel.event", where={"severity": "fault"}, statistic="count", at_most=0)
    bench.run({"before/sel": log, "after/sel": log, "after/info": info})

    assert bench.outcome().startswith(outcome)


def test_a_bmc_log_and_a_kernel_log_do_not_speak_for_each_other(bench):
    bench.require("kernel.xid", statistic="count", at_most=0)
    bench.run({"after/sel": SEL})

    assert bench.outcome() == "insufficient: no_data"


@pytest.mark.parametrize(("lines", "outcome"), [(4, "pass"), (6, "pass"), (7, "fail")])
def test_a_boot_is_no_flap(bench, lines, outcome):
    log = (SAMPLES / "kernel-log/host-events.log").read_text().splitlines(True)
    bench.require("kernel.mlx5", where={"flap": "true"}, statistic="count", at_most=0)
    bench.run("".join(log[:lines]))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [
        ("", "", "pass"),
        ('"passed": true', '"passed": false', "fail"),
        ('"smart_status"', '"nothing"', "insufficient: unavailable"),
    ],
)
def test_every_disk_of_a_node_is_judged(bench, old, new, outcome):
    disk = (SAMPLES / "smartctl/nvme.json").read_text()
    bench.require("disk.status", equals="pass", by=["device"])
    bench.run({"a": disk.replace("nvme1", "nvme0").replace(old, new), "b": disk})

    assert bench.outcome() == outcome


def test_a_wrong_result_fails_its_card_though_rvs_passes_it(bench):
    bench.require("rvs.status", each="gpu", equals="pass", where={"test": "gst"})
    bench.run(RVS.replace("GFLOPS 300500", "self-check error 0.25"))

    assert bench.result().verdict == "fail"
    assert len(failed_cards(bench)) == 1


@pytest.mark.parametrize(
    ("where", "outcome"), [({}, "insufficient: no_data"), ({"test": "overall_health"}, "pass")]
)
def test_a_health_watch_stands_in_for_no_diagnostic(bench, where, outcome):
    healthy = {
        "body": {"Overall Health": {"value": "Healthy"}},
        "header": ["Health Monitor Report"],
    }
    bench.require("diag.status", equals="pass", where=where)
    bench.run(json.dumps(healthy, indent=1))

    assert bench.outcome() == outcome


@pytest.mark.parametrize(
    ("state", "verdict"),
    [
        ("Presence detected\n", "pass"),
        ("Presence detected, Power Supply AC lost\n", "fail"),
        ("Presence detected, Power Supp", "insufficient"),
    ],
)
def test_a_power_supply_is_judged_by_its_state_and_not_by_ok(bench, state, verdict):
    bench.require("psu.health", equals="pass")
    bench.run(f"PS1 | 61h | ok | 10.1 | Presence detected\nPS2 | 62h | ok | 10.2 | {state}")

    assert bench.result().verdict == verdict


def test_a_power_supply_that_is_listed_twice_counts_once(bench):
    supply = "PS1 | 61h | ok | 10.1 | Presence detected\nFAN1 | 21h | ok | 7.1 | {} RPM\n"
    bench.require("psu.health", statistic="count", at_least=2)
    bench.run({"first.txt": supply.format(9100), "second.txt": supply.format(9200)})

    assert bench.result().actual == 1


@pytest.mark.parametrize(("second", "count"), [("mlx5_3", 1), ("mlx5_4", 2)])
def test_an_adapter_that_was_tested_twice_counts_once(bench, second, count):
    tested = (SAMPLES / "perftest/bandwidth-and-latency.txt").read_text()
    again = tested.replace("45250.75", "45251.25").replace("mlx5_3", second)
    bench.require("rdma.device", statistic="count", at_least=2)
    bench.run({"first.txt": tested, "second.txt": again})

    assert bench.result().actual == count


@pytest.mark.parametrize(
    ("collective", "verdict"), [("alltoall", "pass"), ("all_reduce", "insufficient")]
)
def test_only_alltoall_may_leave_its_in_place_errors_uncounted(bench, collective, verdict):
    log = (SAMPLES / "nccl-tests/all-reduce.log").read_text().replace("rack-1", "n1")
    bench.require("nccl.wrong", at_most=0)
    bench.run(log.replace("all_reduce", collective))

    assert bench.result().verdict == verdict


@pytest.mark.parametrize(
    ("metric", "message", "words"),
    [
        (
            "kernel.edac",
            "EDAC MC1: 1 UE read error on DIMM_B1 (channel:1)",
            "(uncorrectable) on DIMM_B1",
        ),
        (
            "kernel.mce",
            "mce: [Hardware Error]: CPU 9: Machine Check: 5 Bank 1: bd80000000100134",
            "on CPU 9",
        ),
        (
            "kernel.aer",
            "pcieport 0000:15:01.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x",
            "on device 0000:15:01.0",
        ),
    ],
)
def test_a_counted_event_names_its_part(bench, metric, message, words):
    bench.require(metric, statistic="count", at_most=0)
    bench.run(f"[    0.000000] Linux version 6.8.0\n[  100.000000] {message}\n")

    assert words in bench.result().failed[0].detail
