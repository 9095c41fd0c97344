"""A real training job, on the CPU, under the real agent."""

import json
import shutil
from datetime import UTC, datetime

import pytest

import evidence
from tests.agents.node import PYTHON
from tests.agents.test_run_plan import signed
from tests.portal import ROOT

EXAMPLE = ROOT / "examples/training"


@pytest.mark.parametrize("forgets_momentum", [False, True])
def test_it_is_killed_resumes_and_reaches_a_verdict(node, forgets_momentum):
    example = shutil.copytree(EXAMPLE, node.folder / "example")
    if forgets_momentum:
        loads = "state = json.loads(checkpoint.read_text())"
        source = (example / "train.py").read_text()
        (example / "train.py").write_text(
            source.replace(loads, f'{loads} | {{"momentum": state["momentum"]}}')
        )
    for tool in ("dirname", "rm"):
        (node.bin / tool).symlink_to(shutil.which(tool))
    node.tool("python3", f'exec {PYTHON} "$@"')
    node.out.mkdir()
    approval = {"kind": "approval", "stage": "recovery", "at": datetime.now(UTC).isoformat()}
    (node.out / "record.yaml").write_text(json.dumps({"entries": [approval]}))

    for stage, *command in (
        ("reference", "python3", example / "train.py"),
        ("recovery", example / "interrupt.sh"),
    ):
        node.agent("run", "--stage", stage, "--out", node.out, "--idle", 0, "--", *command)

    evaluation = evidence.check(evidence.read_plan(example / "plan.yaml"), node.out)
    unmet = {one.id for one in evaluation.requirements if one.verdict not in ("pass", "info")}
    assert unmet == ({"C-1", "R-2"} if forgets_momentum else set())
    assert evaluation.verdict == ("fail" if forgets_momentum else "pass")


def test_a_disruptive_stage_does_not_start_unapproved(node):
    signed(node, (EXAMPLE / "plan.yaml").read_text())
    command = ("run", "--plan", node.folder / "plan.json", "--stage", "recovery", "--idle", 0)

    assert (
        "approval is not on record" in node.agent(*command, "--", "touch", "ran", status=125).said()
    )
    assert not (node.work / "ran").exists()
    node.agent(*command, "--approved", "--", "touch", "ran")
