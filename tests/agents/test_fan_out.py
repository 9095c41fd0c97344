import hashlib
import shutil
import subprocess
from itertools import permutations

import pytest

import evidence
from evidence.documents.canonical import canonical_json
from evidence.plan import parse_plan
from rackproof_agent import fan_out, pairing
from rackproof_agent.signed_plan import SignedPlan
from tests.agents.node import read
from tests.agents.slurm import CLIENTS, slurm
from tests.agents.test_run_plan import signed

PLAN = """\
title: Four nodes
system: {nodes: "n[1-4]", gpus_per_node: 2}
stages:
  cards: {command: "echo metric,value,gpu; echo job.rate,100,0", per: gpu, nodes: "n[1-2]"}
  pairs:
    command: echo metric,value,peer; echo link.rate,50,$RACKPROOF_DST
    per: node_pair
    pairs: {n1: "n[2-3]", n4: n3}
  nodes: {command: "echo metric,value; echo job.rate,100"}
requirements:
  - {id: C, stage: cards, metric: job.rate, each: gpu, at_least: 90, source: specification}
  - {id: P, stage: pairs, metric: link.rate, each: node_pair, at_least: 40, source: specification}
  - {id: N, stage: nodes, metric: job.rate, at_least: 90, source: specification}
"""


@pytest.mark.parametrize("count", [2, 3, 8, 9])
def test_every_directed_pair_has_a_turn_that_it_shares_with_no_neighbour(count):
    nodes = [f"n{number}" for number in range(count)]

    for turns in (pairing.all_pairs(nodes), pairing.in_turns(list(permutations(nodes, 2)))):
        assert sorted(pair for turn in turns for pair in turn) == list(permutations(nodes, 2))
        assert all(len({n for pair in turn for n in pair}) == 2 * len(turn) for turn in turns)
    assert len(pairing.all_pairs(nodes)) == 2 * (count - 1 + count % 2)


def test_no_job_waits_for_a_node_that_is_not_delivered():
    text = PLAN.replace("stages:", "stages:\n  all-nodes: {command: hpl, whole_cluster: true}")
    text += 'tranches: [{name: A, nodes: "n[1-2]"}, {name: B, nodes: "n[3-4]"}]'
    plan = SignedPlan(canonical_json(parse_plan(text).as_json()).encode())

    def jobs(*stages):
        turns = (turn for stage in stages for turn in fan_out.turns_of(plan, stage, [], []))
        return [job.name for turn in turns for job in turn]

    plan.deliver_up_to("A")
    assert jobs("all-nodes", "pairs", "nodes") == [
        "pairs on n1 to n2",
        "nodes on n1",
        "nodes on n2",
    ]
    plan.deliver_up_to("B")
    assert len(jobs("all-nodes", "pairs", "nodes")) == 4 + 3 + 4


def test_slurm_runs_every_node_card_and_pair_and_an_absent_node_is_named(new_node, tmp_path):
    login = new_node(cards=2)
    _, digest = signed(login, PLAN)
    plan = login.folder / "plan.json"
    passed_on = (f"--pass-on=--out={login.out}", "--pass-on=--idle=0")
    command = ("fan-out", "--plan", plan, *digest, *passed_on)
    with slurm(tmp_path / "slurm", ["n1", "n2", "n3", "n4"]) as call:
        for tool in CLIENTS:
            (login.bin / tool).symlink_to(shutil.which(tool))
        login.environment["SLURM_CONF"] = str(tmp_path / "slurm/slurm.conf")
        # Each simulated node has cards of its own.
        with (tmp_path / "slurm/prolog").open("a") as prolog:
            prolog.write('echo "export STAND_IN_FIRST=${SLURMD_NODENAME#n}0"\n')
        call("scontrol", "update", "nodename=n4", "state=drain", "reason=test")
        short = login.agent(*command, "--stage=nodes", "--queue-wait=8", status=1).said()
        assert "No result of nodes on n4" in short
        call("scontrol", "update", "nodename=n4", "state=resume")

        said = login.agent(*command).said()

    assert "2 jobs, from pairs on n1 to n2" in said
    assert "1 jobs, from nodes on n4" in said
    evaluation = evidence.check(evidence.read_plan(plan), login.out)
    assert (evaluation.verdict, len(evaluation.runs)) == ("pass", 4 + 3 + 4)
    records = [path.read_text() for path in login.out.rglob("before/slurm-job.txt")]
    assert len(records) == 4 + 6 + 4
    assert all("OverSubscribe=NO" in record for record in records)
    assert all("MinMemoryNode=0" in record and "TimeMin=N/A" not in record for record in records)
    endings = [path.read_text() for path in login.folder.rglob("jobs/*.txt")]
    assert sum("JobState=COMPLETED" in record for record in endings) == 2 + 3 + 4


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ([], ["--mem=0", "--time=166", "--time-min=104", "--gres=gpu:2"]),
        (["--mem-per-cpu=1G", "-t5", "--gpus-per-node=1"], []),
        (
            ["--mem-bind=local", "--gres-flags=enforce-binding", "--time=9"],
            ["--mem=0", "--gres=gpu:2"],
        ),
    ],
)
def test_a_job_asks_for_the_memory_time_and_gpus_that_the_user_has_not(new_node, options, asked):
    login = new_node(cards=0)
    login.tool("sinfo", "echo 'n1 gpu:h100:1(S:0),gpu:1(S:0,1),shard:8'; echo 'n2 (null)'")
    login.tool("sbatch", 'echo "$@" >>submitted; exit 1')
    login.tool("squeue", "true")
    timed = "per: gpu, duration: 15 min, repeats: 2, cool_down: 1 min"
    _, digest = signed(login, PLAN.replace("per: gpu", timed))
    given = [f"--sbatch={option}" for option in options]

    plan = login.folder / "plan.json"
    login.agent("fan-out", "--plan", plan, *digest, "--stage=cards", *given, status=1)

    first, second = (login.work / "submitted").read_text().splitlines()
    assert first.partition("--parsable")[0].split() == [*asked, *options]
    assert "--gres=" not in second


@pytest.mark.parametrize(
    ("slip", "cause"),
    [("--stage=crads", "no stage `crads`"), ("--nodes=n1", "The plan names its nodes")],
)
def test_a_slip_in_the_options_starts_no_job(new_node, slip, cause):
    login = new_node(cards=0)
    _, digest = signed(login, PLAN)

    ended = login.agent("fan-out", "--plan", login.folder / "plan.json", *digest, slip, status=2)

    assert cause in ended.said()


def test_a_job_waits_for_room_where_the_site_limits_the_queue(new_node):
    login = new_node(cards=0)
    full = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; touch refused; exit 1"
    login.tool("sbatch", f"if [ -s queue ]; then {full}; fi; echo 7 >queue; echo 7")
    login.tool("squeue", ": >queue")
    login.tool("scontrol", "echo JobState=COMPLETED")
    login.tool("sinfo", "true")
    _, digest = signed(login, PLAN)

    ended = login.agent("fan-out", "--plan", login.folder / "plan.json", *digest, "--stage=cards")

    assert (login.work / "refused").exists()
    assert "2 of 2 jobs have ended" in ended.said()


def test_a_benchmark_is_pinned_by_its_measured_hash_and_revision(new_node):
    node = new_node(cards=2)
    node.tool("bench", "echo metric,value; echo job.rate,100")
    (node.bin / "git").symlink_to(shutil.which("git"))
    git = ["git", "-C", node.bin, "-c", "user.name=T", "-c", "user.email=t@example.org"]
    for arguments in (["init", "-q"], ["add", "bench"], ["commit", "-qm", "Bench"]):
        subprocess.run([*git, *arguments], check=True)
    pins = {
        "bench.sha256": hashlib.sha256((node.bin / "bench").read_bytes()).hexdigest(),
        "bench.revision": subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip(),
    }
    source = PLAN.replace(
        "  nodes: {command: ", f"  nodes: {{frozen: {pins}, command: bench, purpose: "
    )
    arguments, digest = signed(node, source)

    node.agent(*arguments, *digest, "--stage=nodes")
    node.tool("bench", "echo metric,value; echo job.rate,200")
    stated = [f"--context={key}={value}" for key, value in pins.items()]
    refused = node.agent(*arguments, *digest, "--stage=nodes", "--again", *stated, status=2)

    assert [read(path)["context"] for path in node.out.glob("*/run.yaml")] == [pins]
    assert "but the plan freezes it at" in refused.said()
