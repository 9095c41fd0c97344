"""Agents on a job's other nodes, which record for as long as this one's command runs."""

from __future__ import annotations

import os
import select
import shlex
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rackproof_agent import tools
from rackproof_agent.files import safe_name
from rackproof_agent.messages import AgentError
from rackproof_agent.workload import Interruptions

#: What `--via srun` and `--via ssh` stand for.
_LAUNCHERS = {
    "srun": "srun --overlap --nodes=1 --ntasks=1 --nodelist={node} sh -c",
    "ssh": "ssh -o BatchMode=yes {node}",
}
#: In a fan-out through SSH or Kubernetes, `NODE=ADDRESS` for each node of the job.
ADDRESSES = "RACKPROOF_ADDRESSES"
_READY = b"rackproof-agent is ready\n"
_START_SECONDS, _END_SECONDS = 600, 900


def this_agent() -> list[str]:
    """The command that starts it on a node that shares this one's files."""
    program = Path(sys.argv[0]).absolute()
    itself = ["-m", "rackproof_agent"] if program.name == "__main__.py" else [str(program)]
    return [sys.executable, *itself]


def agent_elsewhere() -> list[str]:
    """The command that starts it on the job's other nodes, where a fan-out puts it on the PATH."""
    return ["rackproof-agent"] if ADDRESSES in os.environ else this_agent()


def address_of(node: str) -> str:
    """A node's name need not resolve in a pod, nor on a cluster that has no DNS yet."""
    pairs = (pair.partition("=") for pair in os.environ.get(ADDRESSES, "").split())
    return next((address for name, _, address in pairs if name == node), node)


def on_node(via: str, node: str, command: Sequence[str]) -> list[str]:
    launcher = shlex.split(_LAUNCHERS.get(via, via))
    if not any("{node}" in word for word in launcher):
        raise AgentError("--via takes srun, ssh, or a command that has {node} in it.")
    return [*(word.replace("{node}", node) for word in launcher), shlex.join(command)]


def joint_id(stage: str) -> str:
    return f"{safe_name(stage)[:80]}-{uuid.uuid4().hex[:8]}"


class Companions:
    def __init__(self, via: str, nodes: Sequence[str], arguments: Sequence[str]) -> None:
        command = [*agent_elsewhere(), "run", "--companion", *arguments]
        self._processes = {
            node: subprocess.Popen(
                on_node(via, node, command),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                bufsize=0,
            )
            for node in nodes
        }

    def await_ready(self) -> None:
        for node, process in self._processes.items():
            lines = process.stdout or ()
            if not tools.within(_START_SECONDS, lambda: _READY in lines):  # noqa: B023
                raise AgentError(f"The agent on {node} did not start, so nothing was run.")

    def tell(self, word: bytes) -> None:
        for process in self._processes.values():
            assert process.stdin
            with suppress(OSError):  # its part will be missing, which shows
                process.stdin.write(word + b"\n")

    def await_end(self) -> None:
        deadline = time.monotonic() + _END_SECONDS
        for process in self._processes.values():
            assert process.stdin
            with suppress(OSError):
                process.stdin.close()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))


def announce_ready() -> None:
    os.write(1, _READY)


def told(word: bytes, stop: Interruptions) -> bool:
    """In a companion: waits for the leading agent's next word. False if that agent is gone."""
    while not stop.received:
        if select.select([0], [], [], 0.5)[0]:
            return os.read(0, len(word) + 1) == word + b"\n"
    return False
