"""fan-out through a real sshd, and with the real mpirun, to simulated nodes."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import evidence
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.plan import parse_plan
from rackproof_agent.launchers import Job, Outcome
from rackproof_agent.launchers.orders import Orders
from rackproof_agent.launchers.shares import ShareLauncher
from rackproof_agent.launchers.ssh import Ssh
from tests.agents.node import read
from tests.agents.test_run_plan import signed
from tests.cluster.cluster import Cluster
from tests.deployment.stack import free_port
from tests.launchers.machines import (
    HELD,
    RATE,
    address_of,
    bare,
    holding,
    processes_on,
    visited_before,
)
from tests.launchers.sshd import sshd
from tests.portal import eventually

PLAN = f"""\
title: Two nodes
system: {{nodes: "n[1-2]", gpus_per_node: 2}}
stages:
  cards: {{command: "echo metric,value,gpu; echo job.rate,100,0", per: gpu, nodes: n2}}
  nodes: {{command: "{HELD}; {RATE}"}}
  all-nodes:
    command: |-
      rackproof-agent each-rank -- sh -c 'echo rank on $RACKPROOF_NODE $SITE >&2; {HELD}' && {RATE}
requirements:
  - {{id: C, stage: cards, metric: job.rate, each: gpu, at_least: 90, source: specification}}
  - {{id: N, stage: nodes, metric: job.rate, at_least: 90, source: specification}}
  - {{id: A, stage: all-nodes, metric: job.rate, each: run, at_least: 90, source: specification}}
"""
EXPIRE_CODES = """
from acceptance.common import clock
from acceptance.nodes.models import EnrolmentCode
EnrolmentCode.objects.update(expires_at=clock.now())
"""


@pytest.fixture
def nodes(new_node):
    return {f"n{n}": visited_before(bare(new_node(f"n{n}", cards=2, first=10 * n))) for n in (1, 2)}


@pytest.fixture
def serve(tmp_path):
    """Starts sshd, and gives the command that goes through it."""
    with ExitStack() as stack:

        def serve(nodes, **others):
            settings = stack.enter_context(sshd(tmp_path / "sshd", nodes, **others))
            return ("fan-out", "--via=ssh", f"--ssh=-F {settings}", "--pass-on=--idle=0")

        yield serve


def offline(login, plan=PLAN):
    _, digest = signed(login, plan)
    return ("--plan", login.folder / "plan.json", *digest, "--out", login.out)


def statuses(login):
    return sorted(read(path)["status"] for path in login.out.glob("*/run.yaml"))


def test_nodes_reach_a_verdict_though_the_code_expires(new_trial, login, nodes, serve, tmp_path):
    trial = new_trial(PLAN)
    command = (*serve(nodes), "--digest", trial.digest, "--connections=1", "--env=SITE=$HOME")

    login.agent(*command, "--stage=cards")
    trial.portal.python(EXPIRE_CODES)
    said = login.agent(*command).said()

    assert re.findall("jobs, from (.+)", said) == ["nodes on n1.", "all-nodes on all its nodes."]
    assert "2 of 2 jobs have ended" in said
    assert trial.verdict()["nodes"] == {"n1": "pass", "n2": "pass"}
    (joint,) = (run for run in trial.runs() if run.startswith("all-nodes"))
    ranks = trial.fetch(f"runs/{joint}/files/n1/stderr.log").decode()
    for name, node in nodes.items():
        assert ranks.count(f"rank on {name} {node.folder}\n") == 2
        assert processes_on(node) == []
        assert not list((node.folder / "tmp").glob("rackproof-*")), "The job's keys are left."
    tokens = {
        read(next(n.folder.rglob("enrolment.json")))["token"] for n in (login, *nodes.values())
    }
    assert len(tokens) == 3
    commands = (tmp_path / "sshd/commands").read_text()
    assert not [secret for secret in (*tokens, trial.code) if secret in commands]

    next(login.folder.rglob("node-tokens-*")).unlink()
    said = login.agent(*command, "--again", status=2).said()
    assert "n2 and 1 more must be enrolled, and this machine's code has expired" in said


def test_offline_bare_nodes_test_a_pairs_ports_and_their_runs_are_fetched(
    login, serve, tmp_path, driver
):
    cluster = Cluster(
        tmp_path / "cluster", driver, "gb200-nvl72", "InfiniBand", {"n1": {}, "n2": {}}
    )
    # The stand-in for perftest finds its server by the folder.
    (cluster.folder / address_of(1)).symlink_to("n1")
    fan_out = serve({name: bare(node, mpi=False) for name, node in cluster.nodes.items()})
    plan = """\
title: A pair
system: {nodes: "n[1-2]", gpus_per_node: 4}
stages:
  pair:
    command: rackproof-agent each-port --count 1 -- ib_write_bw -s 8388608 --report_gbits
    per: node_pair
    pairs: {n2: n1}
requirements:
  - {id: P, stage: pair, metric: rdma.bandwidth, each: node_pair, at_least: 300 Gb/s,
     source: specification}
"""
    login.agent(*fan_out, *offline(login, plan))

    assert (
        evidence.check(evidence.read_plan(login.folder / "plan.json"), login.out).verdict == "pass"
    )
    (output,) = login.out.glob("*/n2/stdout.log")
    assert f"-p 18515 {address_of(1)}\n" in output.read_text()


def test_each_node_that_cannot_be_used_is_named_with_its_cause(login, nodes, serve):
    (nodes["n2"].bin / "python3").unlink()
    fan_out = serve(nodes, strangers=["n3"], absent=["n4"])
    plan = offline(login, PLAN.replace("n[1-2]", "n[1-4]"))

    said = login.agent(*fan_out, *plan, "--stage=nodes", status=2).said()

    causes = dict(
        line.split("nodes on ")[1].split(":", 1)
        for line in said.splitlines()
        if "No result" in line
    )
    assert causes.keys() == {"n2", "n3", "n4"}
    assert "python3: not found" in causes["n2"]
    assert "Host key verification failed. Check its host key" in causes["n3"]
    assert "Connection refused" in causes["n4"]
    assert statuses(login) == ["completed"]


def test_nodes_that_cannot_reach_each_other_run_nothing(login, nodes, serve):
    (nodes["n1"].bin / "ssh").unlink()
    nodes["n1"].tool("ssh", "echo 'ssh: connect to host: No route to host' >&2; exit 255")
    options = ("--stage=all-nodes", "--queue-wait=0")

    said = login.agent(*serve(nodes), *offline(login), *options, status=1).said()

    assert "on n1, the job cannot reach n2 (ssh: connect to host: No route to host)" in said
    assert statuses(login) == []


def test_no_rank_outlives_ctrl_c(login, nodes, serve):
    (nodes["n2"].folder / "hold").touch()
    fan_out = login.start(*serve(nodes), *offline(login), "--stage=all-nodes")
    eventually(lambda: holding(nodes["n2"]), "the ranks")

    fan_out.send_signal(signal.SIGINT)

    assert fan_out.wait(180) == 130, fan_out.said()
    assert statuses(login) == ["aborted"]
    assert not any(map(processes_on, nodes.values()))


@pytest.fixture
def run_job(tmp_path, nodes):
    """Through the launcher itself, since no plan gives a job less than ten minutes."""
    plan = canonical_json(parse_plan(PLAN).as_json())
    digest = sha256_text(plan)
    with sshd(tmp_path / "sshd", nodes) as settings:
        ssh = Ssh(["-F", str(settings)], "python3", 2, tmp_path, 600)
        launcher = ShareLauncher(ssh, Orders(None, plan, {}, free_port(), 600))

        def run_job(stage, names, seconds):
            arguments = ["run-plan", f"--digest={digest}", f"--stage={stage}", "--idle=0"]
            (ended,) = launcher.run([Job(stage, names, arguments, stage, seconds)])
            return ended

        yield run_job
        ssh.close()


def test_a_job_that_hangs_is_stopped_at_its_limit(run_job, nodes):
    (nodes["n1"].folder / "hold").touch()

    ended = run_job("nodes", ["n1"], 1.5)

    assert ended[1:] == (Outcome.OVERRAN, "it was stopped at its limit of 3 s")
    assert processes_on(nodes["n1"]) == []


def test_a_lost_connection_is_told_from_a_failure_and_ends_the_load(run_job, nodes):
    (nodes["n2"].folder / "hold").touch()
    with ThreadPoolExecutor() as pool:
        job = pool.submit(run_job, "all-nodes", ["n1", "n2"], 100)
        eventually(lambda: holding(nodes["n2"]), "the ranks")

        os.kill(int((nodes["n2"].folder / "session").read_text()), signal.SIGKILL)

    assert job.result().outcome is Outcome.LOST
    assert job.result().cause.startswith("on n2, the connection was lost")
    eventually(lambda: not any(map(processes_on, nodes.values())), "the load's end")
    assert run_job("absent", ["n2"], 100)[1:] == (
        Outcome.FAILED,
        "The plan has no stage `absent`; it has cards, nodes, all-nodes",
    )
