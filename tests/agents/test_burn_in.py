"""Windows of a few seconds, with stand-ins for systemctl, crontab and journalctl."""

import shutil
import signal
import subprocess

import pytest

import evidence
from evidence.documents.canonical import canonical_json
from evidence.plan import parse_plan
from rackproof_agent import fan_out
from rackproof_agent.burn_in import resubmitting
from rackproof_agent.launchers import Ended, Outcome
from rackproof_agent.signed_plan import SignedPlan
from tests.agents.node import BOOT, XID, read
from tests.agents.test_run_plan import signed
from tests.portal import eventually

PLAN = """\
title: Burn-in
system: {nodes: [n1], gpus_per_node: 2}
stages:
  burn: {command: work, window: 2 s}
requirements:
  - {id: A, stage: burn, metric: burn_in.availability, at_least: 99 %, source: specification}
  - {id: X, stage: burn, metric: kernel.xid, statistic: count, at_most: 0, source: specification}
  - {id: E, stage: burn, metric: ecc.uncorrected, each: gpu, statistic: increase, at_most: 0,
     source: specification}
"""
#: It waits in its first run, and in no later one.
HELD = "if [ ! -e begun ]; then touch begun; echo begun; sleep 600; fi; sleep 1"


@pytest.fixture
def node(new_node):
    node = new_node(cards=2)
    node.tool("work", "sleep 1")
    return node


def with_systemd(node):
    node.system({"run/systemd/system/here": "", "etc/systemd/system/other.service": ""})
    node.tool("systemctl", f'echo "$@" >>{node.folder}/systemctl')
    return lambda: [one.read_text() for one in node.root.glob("etc/systemd/system/rackproof*")]


def with_cron(node):
    table = node.folder / "crontab"
    table.write_text("0 3 * * * backup\n")
    node.tool("crontab", f'if [ "$1" = -l ]; then cat {table}; else cat "$1" >{table}; fi')
    return lambda: table.read_text().removeprefix("0 3 * * * backup\n").splitlines()


def start_held(node):
    node.tool("work", HELD)
    arguments, digest = signed(node, PLAN)
    agent = node.start(*arguments, *digest)
    eventually(lambda: "begun" in agent.printed() or agent.poll() is not None, "the load")
    eventually(lambda: any(one.stat().st_size for one in node.out.glob("*/*/gpu-*")), "a reading")
    return agent


def scripts(node):
    return list((node.folder / ".local").rglob("resume.sh"))


def boot(node):
    """As systemd or cron would, with nothing of the first login."""
    (script,) = scripts(node)
    status = subprocess.run([shutil.which("sh"), script], env={}, timeout=180).returncode
    return status, script.with_name("resume.log").read_text()


def runs_of(node):
    return sorted(map(read, node.out.glob("*/run.yaml")), key=lambda run: run["started"])


def verdicts(node):
    evaluation = evidence.check(evidence.read_plan(node.folder / "plan.json"), node.out)
    return {one.id: one.verdict for one in evaluation.requirements}


def test_the_next_run_has_begun_before_the_snapshot_between_them_is_taken(node):
    installed = with_cron(node)
    node.tool("work", 'touch ran; echo "$RACKPROOF_SECONDS" >"$RACKPROOF_RESULTS/told"; sleep 1')
    wait = f"until [ -e {node.out}/*-2/telemetry ]; do sleep .1; done"
    node.tool("lscpu", f"if [ -e ran ]; then {wait}; fi; echo Architecture: x86_64")
    arguments, digest = signed(node, PLAN.replace("2 s", "25 s"))

    agent = node.start(*arguments, *digest)
    eventually(lambda: list(node.out.glob("*-2/before/lscpu.txt")), "the snapshot")
    agent.send_signal(signal.SIGINT)

    assert agent.wait(180) == 128 + signal.SIGINT
    first, second, *_ = (node.out / run["id"] for run in runs_of(node))
    assert (first / "results/told").read_text() == "26\n"
    assert (second / "before/gpus.csv").read_text() == (first / "after/gpus.csv").read_text()
    assert (second / "before/kernel.log").read_text() == (first / "after/kernel.log").read_text()
    assert installed() == []


@pytest.mark.parametrize(
    ("service", "crash", "verdict"), [(with_systemd, "", "pass"), (with_cron, XID, "fail")]
)
def test_an_agent_that_is_killed_and_started_again_finishes_its_window(
    node, service, crash, verdict
):
    installed = service(node)
    node.environment["HF_TOKEN"] = "not for the disk"
    journal = (BOOT + crash).replace("] ", "] n1 kernel: ")
    (node.folder / "journal").write_text(journal)
    node.tool("journalctl", f"cat {node.folder}/journal")
    agent = start_held(node)
    agent.kill()
    agent.wait()
    for name in ("telemetry/gpu-001.csv.gz", "after/kernel.log"):
        with next(node.out.glob(f"*/{name}")).open("ab") as file:
            file.write(bytes(500))  # as a power cut may leave it
    (entry,) = installed()
    assert "resume.sh" in entry
    assert "not for the disk" not in scripts(node)[0].read_text()

    status, said = boot(node)

    assert status == 0, said
    assert runs_of(node)[0]["status"] == "aborted"
    assert verdicts(node) == {"A": "pass", "X": verdict, "E": "pass"}
    assert installed() == []
    assert not scripts(node)
    arguments, digest = signed(node, PLAN)
    assert "1 of 1 runs are done already" in node.agent(*arguments, *digest).said()


def test_after_a_shutdown_only_the_confirmed_plan_is_taken_up(node):
    installed = with_systemd(node)
    agent = start_held(node)
    arguments, digest = signed(node, PLAN)
    assert "still at work" in node.agent(*arguments, *digest, status=2).said()
    agent.terminate()
    assert agent.wait(180) == 128 + signal.SIGTERM
    signed(node, PLAN.replace("command: work", "command: touch ran"))

    status, said = boot(node)

    assert (status, "not the one that you gave" in said) == (2, True)
    assert not (node.work / "ran").exists()
    node.agent("stop-resuming")
    assert installed() == []


def test_a_command_that_fails_at_once_burns_nothing_in(node):
    installed = with_cron(node)
    node.tool("work", "exit 9")
    arguments, digest = signed(node, PLAN.replace("2 s", "10 s"))

    said = node.agent(*arguments, *digest, status=1).said()

    assert [run["exit_code"] for run in runs_of(node)] == [9] * 4
    assert "No load runs" in said
    assert installed() == []


def test_a_lost_node_is_submitted_again_while_the_others_go_on():
    source = PLAN.replace("[n1]", "[n1, n2]").replace("2 s", "72 h")
    plan = SignedPlan(canonical_json(parse_plan(source).as_json()).encode())
    (jobs,) = fan_out.turns_of(plan, "burn", [], ["run-plan", "--again"])
    submitted = []

    class Launcher:
        def run(self, jobs):
            yield Ended(jobs[0], Outcome.LOST, "it rebooted")
            submitted.extend(jobs)
            yield from (Ended(job, Outcome.COMPLETED) for job in jobs[1:])

    ended = list(resubmitting.run(Launcher(), jobs, again=True))

    assert sorted((one.job.nodes[0], one.outcome.value) for one in ended) == [
        ("n1", "completed"),
        ("n2", "completed"),
    ]
    assert submitted[2].arguments == ["run-plan", "--stage=burn", "--no-resume"]
    assert all(job.seconds > 72 * 3600 for job in jobs)
