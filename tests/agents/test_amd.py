"""AMD cards, through a script that imitates amd-smi. Its output is synthetic."""

import json

import pytest

from tests.agents.node import read
from tests.evidence.bench import uuid

KFD = "sys/class/kfd/kfd"
CARDS = [{"gpu": n, "bdf": f"0000:{n + 1}5:00.0", "uuid": uuid(n)[4:]} for n in range(3)]


@pytest.fixture
def node(new_node):
    return new_node(cards=0)


def amd_smi(node, answers=(), listed=CARDS):
    """`answers` maps a shell pattern for the arguments to the documents that are printed."""
    cases = "".join(
        f"{pattern}) " + "".join(f"echo '{json.dumps(one, indent=1)}'; " for one in printed) + ";; "
        for pattern, printed in {**dict(answers), "list*": [listed]}.items()
    )
    node.tool("amd-smi", f'case "$*" in {cases}esac')


@pytest.mark.parametrize(
    ("states", "verdict"),
    [
        (["U", "X", "U"], "pass"),
        (["SELF", "U", "U/U", "N/A"], "pass"),
        (["U", "X", "D"], "fail"),
        (["U", "X", "X"], "fail"),
        (["SELF", "U", "U/D"], "fail"),
        ("N/A", "insufficient: unavailable"),
    ],
)
def test_xgmi_links_are_read_by_port_or_by_peer(node, judge, states, verdict):
    amd_smi(node, {"xgmi*": [{"link_status": [{**one, "link_status": states} for one in CARDS]}]})

    node.agent("inventory", "--stage", "load", "--out", node.out, "--idle", 0)

    assert judge(node, "xgmi.active", gpus=3, each="gpu", equals="true") == verdict


def test_xgmi_errors_are_counted_over_a_run(node, judge):
    def blocks(errors):
        counts = {"XGMI_WAFL": {"correctable_count": 0, "uncorrectable_count": errors}}
        return {"*--ecc-blocks*": [[{"gpu": n, "ecc_blocks": counts} for n in range(3)]]}

    amd_smi(node, blocks(1))
    later = (node.bin / "amd-smi").rename(node.bin / "later")
    amd_smi(node, blocks(0))
    node.run(f"cat {later} >{node.bin}/amd-smi")

    rule = {"gpus": 3, "each": "gpu", "statistic": "increase", "at_most": 0}
    assert judge(node, "xgmi.errors", where={"kind": "correctable"}, **rule) == "pass"
    assert judge(node, "xgmi.errors", **rule) == "fail"


def test_the_cpus_document_may_come_first(node, judge):
    cards = [{"gpu": n, "temperature": {"hotspot": {"value": 71, "unit": "C"}}} for n in range(3)]
    amd_smi(node, {"metric*": [[{"cpu": 0, "temperature": 40}], cards]})

    folder = node.run(node.after_a_sample())

    assert read(folder / "run.yaml")["status"] == "completed"
    assert judge(node, "gpu.temperature", gpus=3, each="gpu", equals="71 °C") == "pass"


def add_topology(node):
    """The driver has the cards in the order 2, 0, 1, after a CPU."""
    node.system({f"{KFD}/topology/nodes/0/gpu_id": 0})
    for number, card in ((8, 2), (9, 0), (10, 1)):
        folder, bus = f"{KFD}/topology/nodes/{number}", int(f"{card + 1}5", 16)
        node.system({f"{folder}/gpu_id": 4000 + card})
        node.system({f"{folder}/properties": f"simd_count 1216\nlocation_id {bus << 8}\ndomain 0"})


def test_without_hip_ids_the_drivers_order_says_which_card_is_loaded(node):
    amd_smi(node)
    node.environment["HIP_VISIBLE_DEVICES"] = "0,2"
    assert "gpus" not in read(node.run("true") / "run.yaml")

    add_topology(node)

    assert read(node.run("true") / "run.yaml")["gpus"] == [uuid(2)[4:], uuid(1)[4:]]


@pytest.mark.parametrize(
    ("memory", "verdict"), [(None, "insufficient: unavailable"), (0, "pass"), (2**30, "fail")]
)
def test_another_users_job_that_amd_smi_leaves_out_is_not_taken_for_none(
    node, judge, memory, verdict
):
    nothing = [{"process_info": "No running processes detected"}]
    amd_smi(node, {"process*": [[{"gpu": n, "process_list": nothing} for n in range(3)]]})
    add_topology(node)
    if memory is not None:
        node.system({f"{KFD}/proc/4242/vram_4001": memory})

    node.run("true")

    assert judge(node, "idle.gpu_processes", gpus=3, each="gpu", at_most=0) == verdict
    assert [row.gpu for row in judge.result.failed] == ([uuid(1)] if memory else [])
