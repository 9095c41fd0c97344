"""In a fan-out, a node that was lost takes its burn-in up again while the others go on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rackproof_agent.launchers import Ended, Job, Launcher, Outcome
from rackproof_agent.messages import say

_MOST_LOSSES = 10


def run(launcher: Launcher, jobs: Sequence[Job], *, again: bool) -> Iterator[Ended]:
    submitted = [job if again else _going_on(job) for job in jobs]
    losses: Counter[str] = Counter()
    for ended in launcher.run(submitted):
        job = ended.job
        if ended.outcome is Outcome.LOST and losses[job.name] < _MOST_LOSSES:
            losses[job.name] += 1
            say(f"{job.name} was interrupted: {ended.cause}. It is submitted again.")
            submitted.append(_going_on(job))
        else:
            yield ended


def _going_on(job: Job) -> Job:
    """The node knows how much of its window is left."""
    return replace(job, arguments=[word for word in job.arguments if word != "--again"])
