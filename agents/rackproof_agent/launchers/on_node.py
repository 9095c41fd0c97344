"""On a node: carries out a fan-out's order, and leaves no process of it behind."""

from __future__ import annotations

import ctypes
import hashlib
import json
import os
import re
import resource
import select
import signal
import subprocess
import tempfile
import threading
import time
import uuid
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from rackproof_agent import companions, signed_plan
from rackproof_agent.descendants import Descendants
from rackproof_agent.home import Enrolment, Home
from rackproof_agent.launchers import Outcome
from rackproof_agent.launchers.orders import Order
from rackproof_agent.launchers.peers import Peers
from rackproof_agent.messages import AgentError, say, span
from rackproof_agent.workload import Interruptions

#: Where the job's other nodes find this one. Set but empty: at any of its addresses.
ADDRESS = "RACKPROOF_ADDRESS"
READY = re.compile(rb"rackproof-agent: Ready for the job at (\S+)\.\n")
#: A stopped agent has this long to end its workload, and to close and send its run.
STOP_SECONDS = 240
#: With no word from the fan-out for this long, its connection is taken to be lost.
SILENCE_SECONDS = 120
_STATUSES = {
    Outcome.COMPLETED: 0,
    Outcome.FAILED: 1,
    Outcome.NEVER_STARTED: 75,
    Outcome.OVERRAN: 124,
    Outcome.LOST: 143,
}
_MARK = "RACKPROOF_JOB"
_PR_SET_PDEATHSIG = 1


def ending_of(status: int, output: str) -> tuple[Outcome, str]:
    """For the launcher: what an exit status and the last lines of this program mean."""
    outcome = next((one for one in _STATUSES if _STATUSES[one] == status), Outcome.FAILED)
    if outcome is Outcome.COMPLETED:
        return outcome, ""
    lines = [line for line in output.splitlines() if line.strip()]
    lines = [line for line in lines if not line.endswith(" is in the portal.")]
    if lines and lines[-1].startswith("rackproof-agent: "):
        return outcome, lines[-1].partition(": ")[2]
    return outcome, ": ".join([f"it ended with status {status}", *lines[-1:]])


def allow_files(count: int) -> None:
    """Each connection to a node takes some, and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, count + 512), hard), hard))


def offline_root(home: Home, plan: str) -> Path:
    """Keeps a plan's offline runs apart from any trial that the node is enrolled in."""
    return home.folder / f"offline-{hashlib.sha256(plan.encode()).hexdigest()[:16]}"


class _Lifeline:
    """Tells when the job must stop: at a signal, or when the fan-out's connection is gone."""

    def __init__(self, signals: Interruptions, has_connection: bool) -> None:
        self._signals, self._heard = signals, time.monotonic()
        self._watched, self._is_cut = [0] if has_connection else [], False
        self._lock = threading.Lock()

    def is_cut(self, wait_seconds: float = 0) -> bool:
        with self._lock:
            return self._listen(wait_seconds)

    def _listen(self, wait_seconds: float) -> bool:
        if self._is_cut:
            return True
        if select.select(self._watched, [], [], wait_seconds)[0]:
            self._is_cut, self._heard = not os.read(0, 4096), time.monotonic()
        elif self._watched and time.monotonic() - self._heard > SILENCE_SECONDS:
            self._is_cut = True
        self._is_cut = self._is_cut or bool(self._signals.received)
        return self._is_cut


def carry_out(home: Home, options: Namespace) -> int:
    """The order is a file, or else the first line of a connection that then stays open."""
    order = Order(**json.loads(options.order.read_bytes() if options.order else _first_line()))
    with ExitStack() as stack:
        lifeline = _Lifeline(stack.enter_context(Interruptions()), not options.order)
        try:
            outcome, cause = _run(home, order, lifeline, stack)
        except (AgentError, OSError) as error:
            outcome, cause = Outcome.NEVER_STARTED, str(error)
    if cause:
        say(cause)
    return _STATUSES[outcome]


def _first_line() -> bytes:
    line = b""
    while b"\n" not in line:
        if not (more := os.read(0, 2**16)):
            raise AgentError("The fan-out's order did not arrive.")
        line += more
    return line


def _run(home: Home, order: Order, lifeline: _Lifeline, stack: ExitStack) -> tuple[Outcome, str]:
    stopped = Outcome.LOST, "the job was told to stop"
    if not _has_the_node(home, lifeline, stack):
        return stopped
    private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rackproof-")))
    environment, peers = _environment(home, order, private), None
    address = os.environ.get(ADDRESS, "".join(os.environ.get("SSH_CONNECTION", "").split()[2:3]))
    if order.keys:
        allow_files(2 * len(order.addresses))
        peers = Peers(order, address, private, home.folder / "job-bin")
        environment = peers.environment(environment)
        peers.await_listening(_start(peers.server_command(environment), environment, stack))
    say(f"Ready for the job at {address or order.node}.")
    if not order.arguments:
        while not lifeline.is_cut(0.5):
            pass
        return stopped
    if peers and (silent := peers.unreachable(order.reach_seconds, lifeline.is_cut)):
        raise AgentError(f"the job cannot reach {silent}. The nodes must reach each other by TCP.")
    if lifeline.is_cut():
        return stopped
    agent = _start([*companions.this_agent(), *order.arguments], environment, stack)
    deadline = time.monotonic() + order.limit_seconds
    while agent.poll() is None and time.monotonic() < deadline and not lifeline.is_cut(0.2):
        pass
    status = agent.poll()
    _await_stopped(agent)
    if status == 0:
        return Outcome.COMPLETED, ""
    if lifeline.is_cut():
        return stopped
    # The launcher may need minutes to learn that a node is gone.
    if peers and (silent := peers.unreachable(0, lifeline.is_cut)):
        return Outcome.LOST, f"the job lost {silent}"
    if status is None:
        return Outcome.OVERRAN, f"it was stopped at its limit of {span(order.limit_seconds)}"
    return Outcome.FAILED, f"the agent was killed by signal {-status}" if status < 0 else ""


def _has_the_node(home: Home, lifeline: _Lifeline, stack: ExitStack) -> bool:
    """An earlier job may still be stopping."""
    deadline = time.monotonic() + SILENCE_SECONDS + STOP_SECONDS
    while True:
        try:
            stack.enter_context(home.alone("job"))
            return True
        except AgentError:
            if time.monotonic() > deadline:
                raise AgentError("another fan-out's job is at work on the node") from None
        if lifeline.is_cut(1):
            return False


def _environment(home: Home, order: Order, private: Path) -> dict[str, str]:
    given = {name: os.path.expandvars(value) for name, value in order.environment.items()}
    environment = {**os.environ, **given, _MARK: uuid.uuid4().hex}
    if order.enrolment:
        home.enrol(Enrolment(**order.enrolment))
    else:
        environment["RACKPROOF_AGENT_HOME"] = str(offline_root(home, order.plan))
    if order.plan:
        (private / "plan.json").write_bytes(order.plan.encode())
        environment[signed_plan.FILE_VARIABLE] = str(private / "plan.json")
    return environment


def _start(
    command: Sequence[str], environment: Mapping[str, str], stack: ExitStack
) -> subprocess.Popen[bytes]:
    """The workload's output is in the run, so it need not cross the network twice."""
    prctl = ctypes.CDLL(None).prctl
    process = subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    )
    stack.callback(_end_all, Descendants(process.pid, f"{_MARK}={environment[_MARK]}"))
    return process


def _await_stopped(agent: subprocess.Popen[bytes]) -> None:
    """Only the agent is told, so that it ends its workload and closes the run as aborted."""
    agent.terminate()
    try:
        agent.wait(STOP_SECONDS - 30)
    except subprocess.TimeoutExpired:
        agent.kill()


def _end_all(processes: Descendants) -> None:
    processes.signal(signal.SIGTERM)
    deadline = time.monotonic() + STOP_SECONDS / 2
    while processes.alive() and time.monotonic() < deadline:
        time.sleep(0.2)
    processes.signal(signal.SIGKILL)
