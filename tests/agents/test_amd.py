"""AMD cards, through a script that imitates amd-smi. Its output is synthetic."""

import json

import pytest

from tests.agents.node import read
from tests.evidence.bench import uuid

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
