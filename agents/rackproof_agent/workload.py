"""Runs the workload, passing its output through and keeping a copy."""

from __future__ import annotations

import ctypes
import math
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FrameType
from typing import IO, Any

from rackproof_agent import marks
from rackproof_agent.descendants import Descendants
from rackproof_agent.keeper import Keeper, Stream
from rackproof_agent.messages import span

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1
#: How long a workload that was told to stop may take, and its stray children may go on printing.
_GRACE_SECONDS = 30
#: srun and a shell's background jobs outlive one Ctrl-C, so SIGTERM follows it.
_TERM_SECONDS = 10
#: As `timeout` says it.
_TIMED_OUT = 124
_BYTES_PER_LOG = 512 * 2**20


class Interruptions:
    """Within the block, a signal is noted instead of ending the agent before the run is closed."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Interruptions:
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._earlier[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: FrameType | None) -> None:
        self.received.append(number)


def run(
    command: Sequence[str],
    environment: Mapping[str, str],
    keeper: Keeper,
    stop: Interruptions,
    limit_seconds: float | None = None,
) -> tuple[int, float]:
    """The exit status as a shell gives it, and the monotonic time at which it came."""
    prctl = ctypes.CDLL(None).prctl
    # At a terminal it stays in the foreground, where it can ask for a password.
    apart = not os.isatty(0)
    try:
        process = subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=apart,
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
    except OSError as error:
        keeper.problem(f"{command[0]} could not be started: {error.strerror}.")
        return 127 if isinstance(error, FileNotFoundError) else 126, time.monotonic()
    descendants = Descendants(process.pid, f"{marks.VARIABLE}={environment[marks.VARIABLE]}")
    ended: list[float] = []
    pipes = {"stdout": (process.stdout, sys.stdout), "stderr": (process.stderr, sys.stderr)}
    copiers = [
        threading.Thread(target=_copy, args=(name, *ends, keeper, ended), daemon=True)
        for name, ends in pipes.items()
    ]
    for copier in copiers:
        copier.start()

    def wait() -> None:
        process.wait()
        ended.append(time.monotonic())

    waiter = threading.Thread(target=wait)
    waiter.start()
    deadline = time.monotonic() + (limit_seconds or math.inf)
    for thread in (waiter, *copiers):
        while thread.is_alive() and not stop.received and (ended or time.monotonic() < deadline):
            thread.join(0.5)
    has_hung = not (ended or stop.received)
    if has_hung:
        keeper.problem(f"The command had not ended after {span(limit_seconds or 0)}.")
    if has_hung or stop.received:
        _end(descendants, waiter, stop, apart, keeper)
    for thread in (waiter, *copiers):
        thread.join()
    status = _TIMED_OUT if has_hung else process.returncode
    return 128 - status if status < 0 else status, ended[0]


def _end(
    descendants: Descendants,
    waiter: threading.Thread,
    stop: Interruptions,
    apart: bool,
    keeper: Keeper,
) -> None:
    """A signal to the workload's group would miss `timeout`, which moves to a group of its own."""
    first, told = next(iter(stop.received), signal.SIGTERM), time.monotonic()
    # A terminal has sent Ctrl-C to the agent's own group already.
    is_from_terminal = first == signal.SIGINT and not apart
    descendants.signal(first, except_group=os.getpgrp() if is_from_terminal else None)
    if first != signal.SIGTERM:
        waiter.join(_TERM_SECONDS)
        descendants.signal(signal.SIGTERM)
    while left := descendants.alive():
        waited = time.monotonic() - told
        if waited > 2 * _GRACE_SECONDS:
            ids = ", ".join(str(process.id) for process in left)
            keeper.problem(f"These processes of the workload could not be ended: {ids}.")
            return
        if waited > _GRACE_SECONDS or len(stop.received) > 2:
            descendants.signal(signal.SIGKILL)
        time.sleep(0.2)


def _copy(name: str, pipe: IO[bytes], shown: IO[str], keeper: Keeper, ended: list[float]) -> None:
    stream, number = Stream(keeper, f"{name}.log"), 1
    poller = select.poll()
    poller.register(pipe)
    while True:
        over = bool(ended)
        if not poller.poll(2000):
            if over:  # a child that it left behind holds the pipe open
                break
            continue
        if not (data := os.read(pipe.fileno(), 65536)):
            break
        if stream.size > _BYTES_PER_LOG and b"\n" in data:
            last, _, rest = data.partition(b"\n")
            stream.write(last + b"\n")
            number += 1
            stream = Stream(keeper, f"{name}-{number}.log")
            stream.write(rest)
        else:
            stream.write(data)
        with suppress(OSError):  # a closed terminal must not cost the evidence
            while data:
                data = data[os.write(shown.fileno(), data) :]
        if ended and time.monotonic() > ended[0] + _GRACE_SECONDS and not _is_closed(poller):
            keeper.problem(f"The command ended, but something went on writing to its {name}.")
            break
    stream.close()
    pipe.close()


def _is_closed(poller: select.poll) -> bool:
    return any(events & select.POLLHUP for _, events in poller.poll(0))
