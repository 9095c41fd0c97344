"""Starts each node's share over SSH. A node needs only Python, and stops if the connection does."""

from __future__ import annotations

import hashlib
import shlex
import socket
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from rackproof_agent import hostlist, tools
from rackproof_agent.files import safe_name
from rackproof_agent.launchers import Outcome, offline_runs, on_node
from rackproof_agent.launchers.orders import agent_file
from rackproof_agent.launchers.shares import Share
from rackproof_agent.messages import AgentError, say
from rackproof_agent.part import parts_under

#: The user's own options come first, and so win. Host keys are checked as the user has set.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=15", "ServerAliveCountMax=8")
_SSH_FAILED = 255
_START_SECONDS = on_node.SILENCE_SECONDS + on_node.STOP_SECONDS + 120
_BEAT_SECONDS, _RETRY_SECONDS = 10, 10
#: Plain enough for any login shell. The rest comes on standard input: `_LOADER`, then the agent.
_FIRST_WORDS = "import os;exec(os.fdopen(0,'rb',0,closefd=False).readline())"
_LOADER = """
import sys
if sys.version_info < (3, 9):
    sys.exit("Python 3.9 or later is needed, and this is " + sys.version.split()[0])
agent = b""
while len(agent) < size:
    agent += os.read(0, size - len(agent)) or sys.exit("The agent did not arrive.")
path = os.path.expanduser("~/.cache/rackproof-agent/" + name)
if not os.path.exists(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path + os.urandom(8).hex(), "wb") as file:
        file.write(agent)
        file.flush()
        os.fsync(file.fileno())
    os.rename(file.name, path)
os.environ.update(variables)
os.execv(sys.executable, [sys.executable, path, command])
"""
_ADVICE = {
    "Host key verification failed": "Check its host key, and add that to your known_hosts",
    "Permission denied": "It must take your key with no password: see --ssh",
}


class Ssh:
    def __init__(
        self, options: Sequence[str], python: str, connections: int, records: Path, patience: float
    ) -> None:
        if not (program := tools.find("ssh")):
            raise AgentError("ssh is not installed.")
        self._ssh = [program, *options, "-T", *(f"-o{option}" for option in _OPTIONS)]
        self._python, self._records, self._patience = python, records, patience
        self._connections, self._opening = connections, threading.Semaphore(connections)
        self._attended: dict[Share, tuple[threading.Thread, threading.Event]] = {}
        #: A node that was lost may be rebooting, so it is tried again for a while.
        self._lost_at: dict[str, float] = {}

    def start(self, shares: Sequence[Share]) -> None:
        self._attended = {one: own for one, own in self._attended.items() if not one.is_gone}
        on_node.allow_files(len(self._attended) + len(shares) + 4 * self._connections)
        for share in shares:
            stop = threading.Event()
            thread = threading.Thread(target=self._attend, args=(share, stop), daemon=True)
            self._attended[share] = thread, stop
            thread.start()

    def refresh(self, shares: Sequence[Share]) -> None:
        """Each share's thread keeps it up to date."""

    def longest_pause(self, shares: int) -> float:
        return 0.5

    def stop(self, shares: Sequence[Share]) -> None:
        for share in shares:
            if share in self._attended:
                self._attended[share][1].set()

    def close(self) -> None:
        if left := [share for share in self._attended if not share.is_gone]:
            self.stop(left)
            say("Stopping the jobs. Each node closes its run as aborted.")
        for thread, _ in self._attended.values():
            thread.join()

    def _attend(self, share: Share, stop: threading.Event) -> None:
        try:
            while True:
                outcome, cause, is_unreachable = self._connect(share, stop)
                waited = time.monotonic() - self._lost_at.get(share.node, float("-inf"))
                if not is_unreachable or waited > self._patience:
                    break
                share.obstacle = cause
                if stop.wait(_RETRY_SECONDS):
                    break
            share.end(outcome, cause)
        except OSError as error:
            share.end(Outcome.NEVER_STARTED, f"ssh could not be started: {error}")
        finally:
            share.end(Outcome.FAILED, "its connection could not be followed")
            share.is_gone = True

    def _connect(self, share: Share, stop: threading.Event) -> tuple[Outcome, str, bool]:
        """How it ended, and whether that was for want of a connection."""
        log = self._records / f"{safe_name(share.node)}-{share.attempt}.out"
        with self._opening:
            if stop.is_set():
                return Outcome.NEVER_STARTED, "it was stopped", False
            with log.open("wb") as file:
                order = share.order.as_line().encode()
                process = self._call(share.node, "node-job", order, stdout=file, stderr=file)
            self._await_ready(share, process, log, stop)
        status = _follow(process, stop) if share.address else process.wait()
        output = _tail(log)
        last = "".join(output.strip().splitlines()[-1:]).rstrip(".") or "it gave no answer"
        if 0 <= status < _SSH_FAILED:
            outcome, cause = on_node.ending_of(status, output)
            if outcome is Outcome.LOST and not stop.is_set():  # as when the node shuts down
                self._lost_at[share.node] = time.monotonic()
            return outcome if share.address else Outcome.NEVER_STARTED, cause, False
        if share.address:
            self._lost_at[share.node] = time.monotonic()
            said = "" if last.startswith("rackproof-agent:") else f" ({last})"
            return Outcome.LOST, f"the connection was lost{said}", False
        advice = "".join(f". {words}" for sign, words in _ADVICE.items() if sign in last)
        return Outcome.NEVER_STARTED, f"SSH does not get through: {last}{advice}", True

    def _call(self, node: str, command: str, text: bytes, **files: Any) -> subprocess.Popen[bytes]:
        """Sends the agent, and starts its `command` with `text` on standard input."""
        agent, variables = agent_file(), {"RACKPROOF_NODE": node}
        if hostlist.find(socket.gethostname(), [node]):
            # This machine may have reached itself on the loopback, where no other node can.
            variables[on_node.ADDRESS] = ""
        name = f"{hashlib.sha256(agent).hexdigest()[:16]}.pyz"
        values = f"size, name, variables, command = {(len(agent), name, variables, command)!a}"
        remote = f'{shlex.quote(self._python)} -c "{_FIRST_WORDS}"'
        # In a session of its own, so that after Ctrl-C it still shows the node's run being closed.
        process = subprocess.Popen(
            [*self._ssh, node, remote],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            **files,
        )
        payload = f"{values}; exec({_LOADER!a})\n".encode() + agent + text
        threading.Thread(target=_send, args=(process.stdin, payload), daemon=True).start()
        return process

    def _await_ready(
        self, share: Share, process: subprocess.Popen[bytes], log: Path, stop: threading.Event
    ) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            has_ended = process.poll() is not None
            if ready := on_node.READY.search(log.read_bytes()):
                share.runs_at(ready[1].decode(errors="replace"))
                return
            if has_ended or stop.wait(0.1) or time.monotonic() > deadline:
                process.kill()
                return

    def fetch_runs(self, nodes: Sequence[str], plan: str, out: Path) -> None:
        """Raises if some stay on their nodes."""
        known = defaultdict(list)
        for part in parts_under(out):
            known[part.node].append(part.key)

        def fetch(node: str) -> str:
            log = self._records / f"{safe_name(node)}-runs.out"
            with log.open("wb") as file:
                asked = offline_runs.request(plan, known[node])
                process = self._call(node, "node-runs", asked, stdout=subprocess.PIPE, stderr=file)
            assert process.stdout
            try:
                offline_runs.take_in(process.stdout, node, out)
                return ""
            except AgentError as error:
                return " ".join([f"{node}: {error}.", *_tail(log).strip().splitlines()[-1:]])
            finally:
                process.kill()
                process.wait()
                process.stdout.close()

        with ThreadPoolExecutor(self._connections) as pool:
            failures = list(filter(None, pool.map(fetch, nodes)))
        if failures:
            first = "Some nodes' runs were not fetched. The next fan-out tries again."
            raise AgentError("\n  ".join([first, *failures[:20]]))


def _send(pipe: IO[bytes], content: bytes) -> None:
    with suppress(OSError, ValueError):  # ssh has ended, and says why
        while content:
            content = content[pipe.write(content) :]


def _follow(process: subprocess.Popen[bytes], stop: threading.Event) -> int:
    """Lets the node hear from the fan-out until the share ends, or is to be stopped."""
    assert process.stdin
    beat_at = 0.0
    while process.poll() is None and not stop.wait(0.5):
        if time.monotonic() > beat_at:
            _send(process.stdin, b"\n")
            beat_at = time.monotonic() + _BEAT_SECONDS
    process.stdin.close()
    try:
        return process.wait(on_node.STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 4096, 0))
        return file.read().decode(errors="replace")
