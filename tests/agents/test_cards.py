import json

import pytest

from evidence import read_file
from tests.agents.node import XID, build_driver, read
from tests.evidence.bench import uuid


def test_eight_cards_are_sampled_and_judged(node, judge):
    folder = node.run(node.after_a_sample())

    assert judge(node, "gpu.temperature", each="gpu", at_most="67 °C") == "pass"
    assert {row.gpu: row.value for row in judge.result.values} == {
        uuid(n): 60 + n for n in range(8)
    }
    assert judge(node, "gpu.memory_temperature", each="gpu", equals="70 °C") == "pass"
    assert judge(node, "gpu.power_limit", each="gpu", equals="700 W") == "pass"
    assert judge(node, "idle.gpu_memory_used", each="gpu", equals="1024 MiB") == "pass"
    assert judge(node, "pcie.width", each="gpu", equals=16) == "pass"
    assert judge(node, "idle.gpu_processes", each="gpu", at_most=0) == "pass"
    assert judge(node, "host.memory_available", above="1 MiB") == "pass"
    assert judge(node, "kernel.xid", statistic="count", at_most=0) == "pass"
    for counter in ("ecc.uncorrected", "ecc.remapped_rows", "pcie.replays", "nvlink.errors"):
        assert judge(node, counter, each="gpu", statistic="increase", at_most=0) == "pass"
    assert not [file for file in judge.evaluation.runs[0].files if file.error]
    assert not read_file(folder / "telemetry/gpu-001.csv.gz").warnings


def test_what_goes_wrong_in_the_run_fails_its_card(node, judge):
    (node.events / "busy").touch()
    node.run(f"touch {node.events}/hot {node.events}/ecc; {node.after_a_sample()}")

    for metric, rule, card in [
        ("gpu.temperature", {"at_most": "85 °C"}, 3),
        ("gpu.clock_event", {"where": {"reason": ["hw_thermal"]}, "equals": "false"}, 3),
        ("ecc.uncorrected", {"statistic": "increase", "at_most": 0}, 3),
        ("idle.gpu_processes", {"at_most": 0}, 1),
    ]:
        assert judge(node, metric, each="gpu", **rule) == "fail"
        assert {row.gpu for row in judge.result.failed} == {uuid(card)}


def test_an_unsupported_reading_is_unavailable_and_not_zero(new_node, judge):
    node = new_node(sparse=1)
    node.run(node.after_a_sample())

    assert judge(node, "gpu.power", at_most="700 W") == "insufficient: unavailable"
    memory = judge(node, "gpu.memory_temperature", gpus=2, at_most="95 °C")
    assert memory == "insufficient: unavailable"
    for counter, reason in (("ecc.uncorrected", "unavailable"), ("nvlink.errors", "no_data")):
        assert judge(node, counter, statistic="increase", at_most=0) == f"insufficient: {reason}"


def test_an_old_driver_gives_what_it_has(new_node, judge, tmp_path):
    node = new_node(driver=build_driver(tmp_path / "old", "-DOLD_DRIVER"))
    node.run(node.after_a_sample())

    capped = {"where": {"reason": "sw_power_cap"}, "equals": "true"}
    assert judge(node, "gpu.clock_event", each="gpu", **capped) == "pass"
    assert judge(node, "idle.gpu_processes", each="gpu", at_most=0) == "pass"
    assert judge(node, "gpu.memory_used", each="gpu", equals="1536 MiB") == "pass"
    rows = {"statistic": "increase", "at_most": 0}
    assert judge(node, "ecc.remapped_rows", **rows) == "insufficient: unavailable"


def test_a_card_that_is_lost_spoils_the_run(node, judge):
    sample = node.after_a_sample()
    folder = node.run(f"{sample}; touch {node.events}/lost; echo '{XID}' >>{node.kernel}; {sample}")

    assert "GPU 3 of n1 stopped answering" in read(folder / "run.yaml")["note"]
    assert judge(node, "gpu.temperature", each="gpu", at_most="85 °C").startswith("insufficient")
    assert judge(node, "kernel.xid", each="gpu", statistic="count", at_most=0).startswith("fail")
    assert [row.gpu for row in judge.result.failed] == [uuid(3)]


@pytest.mark.parametrize(("event", "status"), [("fallen", "failed"), ("odd", "completed")])
def test_unknown_errors_spoil_a_run_only_if_the_card_answers_nothing(node, event, status):
    assert read(node.run(f"touch {node.events}/{event}") / "run.yaml")["status"] == status


def test_with_no_library_the_rest_is_recorded(new_node, judge, tmp_path):
    (tmp_path / "libnvidia-ml.so.1").write_text("Not a library, so that no real one is found.")
    node = new_node(driver=tmp_path)
    node.run("echo metric,value; echo job.rate,5")

    assert "NVML Shared Library Not Found" in node.last.said()
    assert judge(node, "job.rate", equals=5) == "pass"
    assert judge(node, "gpu.temperature", at_most="85 °C") == "insufficient: no_data"


@pytest.mark.parametrize(
    ("visible", "cards"),
    [("5,2", [5, 2]), (uuid(6)[:12], [6]), ("1,9,2", [1]), (f"{uuid(4)},0", [4, 0])],
)
def test_visible_devices_are_recorded_as_uuids(node, visible, cards):
    node.environment["CUDA_VISIBLE_DEVICES"] = visible

    assert read(node.run("true") / "run.yaml")["gpus"] == [uuid(n) for n in cards]


def test_amd_cards_are_sampled_through_amd_smi(new_node, judge):
    node = new_node(cards=0)
    listed = [
        {"gpu": n, "bdf": f"0000:0{n + 5}:00.0", "uuid": uuid(n)[4:], "hip_id": 1 - n}
        for n in (0, 1)
    ]
    heat = {"hotspot": {"value": 71, "unit": "C"}, "mem": "N/A"}
    metrics = [{"gpu": n, "temperature": heat, "pcie": {"speed": "32 GT/s"}} for n in (0, 1)]
    node.tool(
        "amd-smi",
        f"case $1 in list) echo '{json.dumps(listed)}';; "
        f"metric) echo '{json.dumps({'gpu_data': metrics}, indent=1)}';; esac",
    )
    node.environment["HIP_VISIBLE_DEVICES"] = "0,1"
    folder = node.run(node.after_a_sample())

    assert read(folder / "run.yaml")["gpus"] == [uuid(1)[4:], uuid(0)[4:]]
    assert judge(node, "gpu.temperature", gpus=2, each="gpu", equals="71 °C") == "pass"
    assert judge(node, "pcie.generation", gpus=2, each="gpu", equals=5) == "pass"
    memory = judge(node, "gpu.memory_temperature", gpus=2, at_most="95 °C")
    assert memory == "insufficient: unavailable"


def test_the_inventory_is_a_run_that_can_be_judged(node, judge):
    said = node.agent("inventory", "--stage", "load", "--out", node.out, "--idle", 0).said()

    assert "not installed: nvidia-smi" in said
    assert judge(node, "gpu.model", each="gpu", equals="Simulated GPU") == "pass"
    assert judge(node, "gpu.uuid", statistic="count", equals=8) == "pass"
    assert judge(node, "nvlink.active", each="gpu", statistic="count", equals=18) == "pass"
    assert judge(node, "memory.total", above="1 MiB") == "pass"
