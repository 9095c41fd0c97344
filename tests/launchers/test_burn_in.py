"""A burn-in of seconds, fanned out through a real sshd to a simulated node."""

import os
import signal
from pathlib import Path

from tests.launchers.machines import HELD, bare, holding, processes_on
from tests.launchers.sshd import sshd
from tests.portal import eventually

PLAN = f"""\
title: One node
system: {{nodes: [n1], gpus_per_node: 2}}
stages:
  burn: {{command: "{HELD}; sleep 1", window: 2 s}}
requirements:
  - {{id: A, stage: burn, metric: burn_in.availability, at_least: 1 %, source: specification}}
  - {{id: X, stage: burn, metric: kernel.xid, statistic: count, at_most: 0, source: specification}}
"""


def parent_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def test_a_lost_job_is_submitted_again_and_ctrl_c_stops_it(new_trial, login, new_node, tmp_path):
    trial, node = new_trial(PLAN), bare(new_node(cards=2), mpi=False)
    (node.folder / "hold").touch()
    with sshd(tmp_path / "sshd", {"n1": node}) as settings:
        command = ["fan-out", "--via=ssh", f"--ssh=-F {settings}", "--pass-on=--idle=0"]
        command += ["--digest", trial.digest]
        fan_out = login.start(*command)
        eventually(lambda: holding(node), "the load")
        first = holding(node)
        os.kill(parent_of(parent_of(first)), signal.SIGTERM)  # as a shutdown tells the job
        eventually(lambda: holding(node) not in (first, ""), "the load of the second job")
        fan_out.send_signal(signal.SIGINT)
        assert fan_out.wait(180) == 130, fan_out.said()
        assert processes_on(node) == []

        (node.folder / "hold").unlink()
        login.agent(*command)
        assert "Turn" not in login.agent(*command).said()

    assert trial.verdict()["nodes"] == {"n1": "pass"}
    assert "It is submitted again" in fan_out.said()
