"""Runs the workload, passing its output through and keeping a copy."""

from __future__ import annotations

import ctypes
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

from rackproof_agent.keeper import Keeper, Stream

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1
#: How long a workload that was told to stop may take, and its stray children may go on printing.
_GRACE_SECONDS = 30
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
    command: Sequence[str], environment: Mapping[str, str], keeper: Keeper, stop: Interruptions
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
    _forward_signals(process.pid, waiter, stop, apart)
    for copier in copiers:
        copier.join()
    status = process.returncode
    return 128 - status if status < 0 else status, ended[0]


def _forward_signals(pid: int, waiter: threading.Thread, stop: Interruptions, apart: bool) -> None:
    told: float | None = None
    while waiter.is_alive():
        with suppress(ProcessLookupError, PermissionError):
            send = os.killpg if apart else os.kill
            if stop.received and told is None:
                told = time.monotonic()
                if apart or stop.received[0] != signal.SIGINT:  # a terminal sends that to both
                    send(pid, stop.received[0])
            elif told and (len(stop.received) > 2 or time.monotonic() > told + _GRACE_SECONDS):
                send(pid, signal.SIGKILL)
        waiter.join(0.5)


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
