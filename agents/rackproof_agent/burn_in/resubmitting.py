"""In a fan-out, a node that was lost takes its burn-in up again while the others go on."""

from __future__ import annotations

import ctypes
import queue
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rackproof_agent.launchers import Ended, Job, Launcher, Outcome
from rackproof_agent.messages import say

_MOST_LOSSES = 10
#: Nodes that are lost together, as in a power cut, are submitted together.
_GATHERING_SECONDS = 3
#: Slurm's launcher holds back the rest of a larger batch, which would then wait for days.
_MOST_IN_A_BATCH = 500


def run(launcher: Launcher, jobs: Sequence[Job], *, again: bool) -> Iterator[Ended]:
    """A launcher takes no more jobs once it runs some, so each batch has a thread."""
    endings: queue.Queue[Ended | BaseException] = queue.Queue()
    threads: list[threading.Thread] = []
    losses: Counter[str] = Counter()
    waiting = [job if again else _going_on(job) for job in jobs]

    def follow(batch: list[Job]) -> None:
        try:
            for ended in launcher.run(batch):
                endings.put(ended)
        except BaseException as error:
            endings.put(error)

    def submit() -> None:
        batch, waiting[:] = waiting[:_MOST_IN_A_BATCH], waiting[_MOST_IN_A_BATCH:]
        threads.append(threading.Thread(target=follow, args=(batch,), daemon=True))
        threads[-1].start()

    unfinished = len(jobs)
    try:
        submit()
        while unfinished:
            try:
                ended = endings.get(timeout=_GATHERING_SECONDS if waiting else None)
            except queue.Empty:
                submit()
                continue
            if isinstance(ended, BaseException):
                raise ended
            job = ended.job
            losses[job.name] += 1
            if ended.outcome is Outcome.LOST and losses[job.name] <= _MOST_LOSSES:
                say(f"{job.name} was interrupted: {ended.cause}. It is submitted again.")
                waiting.append(_going_on(job))
            else:
                unfinished -= 1
                yield ended
    finally:
        if unfinished:
            for thread in threads:
                _interrupt(thread)
        for thread in threads:
            thread.join()


def _going_on(job: Job) -> Job:
    """The node knows how much of its window is left."""
    return replace(job, arguments=[word for word in job.arguments if word != "--again"])


def _interrupt(thread: threading.Thread) -> None:
    """A launcher stops its jobs on Ctrl-C, which Python raises only in the main thread."""
    if thread.is_alive() and thread.ident:
        interruption = ctypes.py_object(KeyboardInterrupt)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident), interruption)
