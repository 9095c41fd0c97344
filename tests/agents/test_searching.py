"""A search as `fan-out` makes it."""

import os
import sys
from argparse import Namespace

import pytest

from evidence.documents.canonical import canonical_json
from evidence.plan import parse_plan
from rackproof_agent import fan_out, marks, run_plan, workload
from rackproof_agent.culprits.driver import Searches
from rackproof_agent.home import Home
from rackproof_agent.keeper import Keeper
from rackproof_agent.launchers import Ended, Outcome
from rackproof_agent.messages import AgentError
from rackproof_agent.redaction import Filter
from rackproof_agent.request import Request
from rackproof_agent.rounds import Work
from rackproof_agent.signed_plan import SignedPlan

PLAN = """\
title: Four nodes
system: {nodes: "n[1-4]", gpus_per_node: 1, racks: {A: "n[1-4]"}}
stages:
  fabric: {command: all_reduce_perf, takes: 1 min}
  load: {command: burn}
requirements:
  - {id: F, stage: fabric, metric: nccl.busbw, each: run, at_least: 350 GB/s, source: specification}
"""


def signed(text=PLAN):
    return SignedPlan(canonical_json(parse_plan(text).as_json()).encode())


class Cluster:
    """A launcher whose jobs hang on n07, and which is killed after so many."""

    def __init__(self, jobs_left=1000):
        self.jobs, self._left = [], jobs_left

    def run(self, jobs):
        for job in jobs:
            if len(self.jobs) == self._left:
                raise KeyboardInterrupt
            self.jobs.append(job)
            yield Ended(job, Outcome.OVERRAN if "n07" in job.nodes else Outcome.COMPLETED)


@pytest.fixture
def fan(tmp_path, monkeypatch):
    monkeypatch.setenv("RACKPROOF_AGENT_HOME", str(tmp_path))
    plan, home = signed(PLAN.replace("n[1-4]", "n[01-16]")), Home()

    def fan(cluster, no_search=False):
        options = Namespace(no_search=no_search, most_tests=None)
        turns = fan_out.turns_of(plan, "fabric", [], ["run-plan"])
        searches = Searches(home, plan, cluster, options)
        fan_out.run_turns(
            home, plan, Work(["fabric"]), turns, cluster, searches, fan_out.Tally(), again=False
        )
        return [tuple(job.nodes) for job in cluster.jobs]

    return fan


def test_with_no_portal_it_goes_by_how_jobs_end_and_resumes_where_it_was_killed(fan, capsys):
    whole, *tests = fan(Cluster())
    assert "suspicion falls on n07." in capsys.readouterr().err

    with pytest.raises(KeyboardInterrupt):
        fan(killed := Cluster(jobs_left=6))

    assert [tuple(job.nodes) for job in killed.jobs] + fan(Cluster()) == [whole, *tests]
    assert killed.jobs[1].arguments == [
        "run-plan",
        "--stage=fabric",
        "--nodes=n01,n02",
        "--diagnosis",
    ]


def test_the_search_can_be_switched_off(fan):
    assert len(fan(Cluster(), no_search=True)) == 1


@pytest.mark.parametrize(
    ("stage", "nodes", "cause"),
    [("load", ["n1"], "spans the cluster"), ("fabric", ["n1", "n9"], "n9 is not one of")],
)
def test_a_diagnosis_takes_only_a_whole_cluster_stage_and_its_nodes(stage, nodes, cause):
    request = Request("", "n1", nodes, nodes, via="ssh", diagnosis=True)

    with pytest.raises(AgentError, match=cause):
        list(run_plan.steps_of(signed(), [stage], None, request))


def test_a_command_that_hangs_is_stopped_at_its_limit(tmp_path):
    keeper = Keeper(tmp_path / "run", tmp_path / "originals", Filter([]))
    command = [sys.executable, "-Sc", "import signal; signal.pause()"]
    environment = {**os.environ, marks.VARIABLE: str(tmp_path / "marks")}

    status, _ = workload.run(command, environment, keeper, workload.Interruptions(), 0.01)

    assert status == 124
    assert "had not ended" in keeper.problems[0]
