"""Every starter, with its blanks filled in and its stages shortened, on simulated servers."""

import json
import re
import shutil
from datetime import UTC, datetime

import pytest

from evidence.documents.model import document_from
from evidence.documents.tree import load_tree
from evidence.plan import starters
from evidence.plan.fields import named_nodes
from evidence.plan.schema import Plan
from tests.cluster.cluster import unmet
from tests.cluster.machine import HARDWARE

HEALTHY = {"n1": {}, "n2": {}, "n3": {}}
#: What a buyer would fill in for these servers, by metric.
THRESHOLDS = {
    "burn.rate": "300 TFLOP/s",
    "validity.concurrent_load": "90 %",
    "validity.plateau": "0 min",
    "validity.pcie_width": "16",
    "p2p.bandwidth": "350 GB/s",
    "nccl.busbw": "300 GB/s",
    "stream.bandwidth": "3885301 MB/s",
    "gpu.temperature": "90 degC",
    "throughput.lowest_window": "100000 tokens/s",
    "train.loss": "2.5",
    "recovery.time": "1 min",
    "serve.latency": "500 ms",
    "serve.throughput": "2000 tokens/s",
    "interference.slowdown": "5 %",
}
SHORTER = {
    r"(-stts 5|timeout --foreground) \d+": r"\1 4",
    r"duration: .*": "duration: 4 s",
    r"warm_up: \d+ min": "warm_up: 1 s",
    r"cool_down: .*": "cool_down: 0.1 s",
    r"window: 1 min": "window: 1 s",
    r"repeats: \d": "repeats: 1",
}
RECOVERY = """
mark() { rackproof-agent mark "$@"; }
state="step=10 optimizer=ab12 data_position=640 loss=2.1"
mark first-useful-step; mark checkpoint $state; mark interrupted step=12
mark resumed $state; mark first-useful-step
"""


def filled(name, hardware="hgx-h100"):
    text = starters.source(name, named_nodes("n[1-3]"))
    for pattern, shorter in SHORTER.items():
        text = re.sub(pattern, shorter, text)
    text = re.sub(r"(per_gpu_hour|steps_per_night):\n", r"\1: 3\n", text)
    document = load_tree(text.replace("    margin:\n", "    margin: 5 %\n")).root
    path = "XGMI" if hardware == "mi300x" else "NV18"
    known = THRESHOLDS | {"gpu.model": HARDWARE[hardware].model, "topology.path": path}
    for rule in document["requirements"]:
        for key in (key for key, value in rule.items() if value is None):
            rule[key] = "95 %" if "relative_to" in rule else known[rule["metric"]]
    return document


def passes(cluster, document, baseline=None):
    plan = document_from(Plan, document)
    cluster.run(plan)
    evaluation = cluster.check(plan, baseline)
    assert unmet(evaluation) == {}
    return evaluation.verdict == "pass"


@pytest.mark.parametrize(
    ("name", "hardware"),
    [("nvidia-server", "hgx-h100"), ("amd-server", "mi300x"), ("inference", "hgx-h100")],
)
def test_healthy_servers_pass_each_by_itself(new_cluster, name, hardware):
    with_either_dcgm = HEALTHY | {"n2": {"dcgm 3": True}}

    assert passes(new_cluster(hardware, None, with_either_dcgm), filled(name, hardware))


def test_a_healthy_cluster_passes_with_an_unused_ethernet_port(new_cluster):
    assert passes(new_cluster("hgx-h100", "InfiniBand", HEALTHY), filled("cluster"))


def test_ranks_without_mpi_between_them_pass_nothing(new_cluster):
    cluster = new_cluster("gb200-nvl72", None, HEALTHY | {"n1": {"built without mpi": True}})
    document = filled("cluster", "gb200-nvl72")
    document["system"]["gpus_per_node"] = 4
    document["stages"] = {"fabric": document["stages"]["fabric"]}
    for section in ("requirements", "artifacts"):
        document[section] = [one for one in document[section] if one["stage"] == "fabric"]
    plan = document_from(Plan, document)

    cluster.run(plan)

    assert {one.verdict for one in cluster.check(plan).requirements} == {"insufficient"}


def test_a_later_check_passes_against_its_baseline(new_cluster, tmp_path):
    cluster, document = new_cluster("hgx-h100", None, HEALTHY), filled("recurring")
    document["stages"]["load"]["frozen"] = cluster.pins_of_gpu_burn()
    cluster.run(document_from(Plan, document))
    accepted = shutil.move(cluster.out, tmp_path / "accepted")
    for node in cluster.nodes.values():  # another trial, whose runs are numbered afresh
        shutil.rmtree(node.folder / ".local")

    assert passes(cluster, document, baseline=accepted)


@pytest.mark.parametrize(
    ("name", "scripts"),
    [
        ("cloud-trial", {"train.sh": "train 25 0.2 200", "interrupt-and-resume.sh": RECOVERY}),
        (
            "eval-interference",
            {"train.sh": "train 230 0.005 200", "train-with-evaluation.sh": "train 230 0.005 204"},
        ),
    ],
    ids=["cloud-trial", "eval-interference"],
)
def test_a_healthy_workload_passes(new_cluster, name, scripts):
    cluster = new_cluster("hgx-h100", None, HEALTHY)
    for file, script in scripts.items():
        cluster.nodes["n1"].tool(f"../work/{file}", script)
    document = filled(name)
    if name == "cloud-trial":
        cluster.options = ["--context=precision=bf16"]
        approval = {"kind": "approval", "stage": "recovery", "at": datetime.now(UTC).isoformat()}
        cluster.out.mkdir()
        (cluster.out / "record.yaml").write_text(json.dumps({"entries": [approval]}))

    assert passes(cluster, document)


def test_every_starter_is_run_here():
    assert len(starters.NAMES) == 7, "Give the new starter a test in this file."
