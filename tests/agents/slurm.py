"""A real Slurm on this machine's loopback: one controller, and a slurmd for each simulated node."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.portal import eventually

CLIENTS = ("sbatch", "squeue", "scontrol", "scancel", "srun", "sinfo")
SEARCHED = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


@contextmanager
def slurm(folder, nodes):
    """Yields a function that runs one of its commands."""
    if not shutil.which("slurmd", path=SEARCHED):
        assert not os.environ.get("CI"), "Slurm is not installed."
        pytest.skip("Install Slurm with: scripts/system-packages slurm")
    folder.mkdir()
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    control, *ports = free_ports(len(nodes) + 1)
    prolog = folder / "prolog"
    prolog.write_text('#!/bin/sh\necho "export RACKPROOF_NODE=$SLURMD_NODENAME"\n')
    prolog.chmod(0o755)
    lines = [
        *("ClusterName=test", f"SlurmctldHost={host}(127.0.0.1)", f"SlurmctldPort={control}"),
        *("AuthType=auth/none", "CredType=cred/none", f"SlurmUser={user}", f"SlurmdUser={user}"),
        "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
        *("ProctrackType=proctrack/pgid", "TaskPlugin=task/none", "MpiDefault=none"),
        *(f"StateSaveLocation={folder}", f"SlurmdSpoolDir={folder}/%n", f"TaskProlog={prolog}"),
        *(f"SlurmctldPidFile={folder}/pid", f"SlurmdPidFile={folder}/%n.pid", "MailProg=/bin/true"),
        *("SlurmdParameters=config_overrides", "SchedulerParameters=batch_sched_delay=0"),
        *(
            f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs=2"
            for node, port in zip(nodes, ports, strict=True)
        ),
        "PartitionName=all Nodes=ALL Default=YES",
    ]
    (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
    environment = {"PATH": SEARCHED, "SLURM_CONF": str(folder / "slurm.conf")}

    def call(*command):
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    with (folder / "log").open("w") as log:
        daemons = [
            subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            for command in (["slurmctld", "-Dc"], *(["slurmd", "-DN", node] for node in nodes))
        ]
    try:
        eventually(lambda: call("sinfo", "-hNo%T").split() == ["idle"] * len(nodes), "Slurm")
        yield call
    finally:
        for daemon in daemons[::-1]:
            daemon.terminate()
        for daemon in daemons:
            daemon.wait(60)
