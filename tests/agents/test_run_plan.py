import hashlib

import pytest

import evidence
from evidence.documents.canonical import canonical_json
from evidence.documents.model import parse_document
from evidence.plan.schema import Plan
from tests.agents.node import read
from tests.evidence.bench import uuid

PLAN = """\
title: Two cards
system: {nodes: [n1], gpus_per_node: 2}
stages:
  what: {command: rackproof-agent inventory}
  load:
    command: work --precision bf16 | cat >rates.csv
    per: gpu
    repeats: 2
    cool_down: 0.5 s
    frozen: {precision: bf16, driver: 570.124.06}
artifacts:
  - {id: rates, stage: load, owner: supplier, files: rates.csv}
requirements:
  - {id: R, stage: load, metric: job.rate, each: gpu, at_least: 90, source: specification}
  - {id: X, stage: load, metric: kernel.xid, statistic: count, at_most: 0, source: specification}
"""


@pytest.fixture
def node(new_node):
    node = new_node(cards=2)
    node.tool("work", "echo metric,value,gpu; echo job.rate,100,0; touch ran")
    return node


def signed(node, source=PLAN):
    """The arguments that run this plan, and those that confirm it."""
    document = canonical_json(parse_document(Plan, source).as_json())
    (node.folder / "plan.json").write_text(document)
    return (
        ("run-plan", "--plan", node.folder / "plan.json", "--out", node.out, "--idle", 0),
        ("--digest", hashlib.sha256(document.encode()).hexdigest()),
    )


def test_it_runs_each_card_as_often_as_agreed_and_only_once(node, judge):
    arguments, digest = signed(node)

    said = node.agent(*arguments, *digest).said()

    runs = sorted(map(read, node.out.glob("*/run.yaml")), key=lambda run: run["started"])
    assert [run.get("gpus") for run in runs] == [None, *[[uuid(0)], [uuid(1)]] * 2]
    assert runs[1]["context"] == {"precision": "bf16", "driver": "570.124.06"}
    assert "Run 5 of 5: load, repeat 2 of 2" in said
    assert "Cooling down" in said
    assert evidence.check(evidence.read_plan(node.folder / "plan.json"), node.out).verdict == "pass"
    assert "5 of 5 runs are done already" in node.agent(*arguments, *digest).said()


def test_nothing_runs_without_the_digest_of_this_very_plan(node):
    _, digest = signed(node)
    arguments, _ = signed(node, PLAN.replace("work --", "touch ran; work --"))

    assert "touch ran; work" in node.agent(*arguments, status=2).said()
    assert "not the one that you gave" in node.agent(*arguments, *digest, status=2).said()
    assert not (node.work / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("570.124.06", "550.54.15", "driver is 570.124.06, but the plan freezes it at 550.54.15"),
        (" --precision bf16", "", "--context precision=VALUE"),
        ("--precision bf16", "--precision=fp8", "precision is fp8"),
    ],
)
def test_frozen_values_are_never_copied_from_the_plan(node, old, new, message):
    arguments, digest = signed(node, PLAN.replace(old, new))

    assert message in node.agent(*arguments, *digest, status=2).said()
    assert not node.out.exists()


def test_it_stops_at_a_failure_even_in_a_pipe(node):
    node.tool("work", "exit 9")
    arguments, digest = signed(node)

    node.agent(*arguments, *digest, "--stage", "load", status=1)

    assert [read(path)["exit_code"] for path in node.out.glob("*/run.yaml")] == [9]


def test_the_doctor_says_what_the_plan_will_lack(node):
    signed(node)
    assert "LACKING" not in node.agent("doctor", "--plan", node.folder / "plan.json").printed()

    (node.bin / "work").unlink()
    node.tool("dmesg", "exit 1")
    node.environment["STAND_IN_CARDS"] = "1"
    printed = node.agent("doctor", "--plan", node.folder / "plan.json", status=1).printed()

    assert "work is not installed" in printed
    assert "X needs kernel.xid, but the kernel log cannot be read" in printed
    assert "it needs 2 GPUs, and 1 are found" in printed


@pytest.mark.parametrize(("other", "status"), [("12.4", 0), ("11.8", 2)])
def test_each_node_of_a_job_measures_its_own_toolkit(node, other, status):
    source = PLAN.replace("[n1]", "[n1, n2]").replace("driver: 570.124.06", "cuda: 12.4")
    source = source.replace("    per: gpu\n    repeats: 2\n", "").replace("each: gpu", "each: run")
    node.tool("nvcc", 'echo "Cuda compilation tools, release ${CUDA:-12.4}, V1"')
    via = f"env RACKPROOF_NODE={{node}} CUDA={other} STAND_IN_FIRST=8 sh -c"
    arguments, digest = signed(node, source)

    said = node.agent(*arguments, *digest, "--stage", "load", "--via", via, status=status).said()

    assert ("cuda is 11.8" in said) is bool(status)
    assert (node.work / "ran").exists() is not bool(status)


def test_a_program_that_changes_during_the_plan_is_noticed(node):
    node.tool("work", f"echo '# rebuilt' >>{node.bin}/work")
    pinned = hashlib.sha256((node.bin / "work").read_bytes()).hexdigest()
    arguments, digest = signed(node, PLAN.replace("precision: bf16,", f"work.sha256: {pinned},"))

    said = node.agent(*arguments, *digest, "--stage", "load", status=2).said()

    assert "work.sha256 is" in said
    assert len(list(node.out.glob("*/run.yaml"))) == 1
