"""How the agent is started on a cluster's nodes. The plan says what it runs there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol


@dataclass(frozen=True)
class Job:
    """One agent, which has these nodes to itself. On several, it may start on any of them."""

    name: str
    nodes: Sequence[str]
    #: The agent's command and options. The launcher adds `--via`, `--plan` and `--out`.
    arguments: Sequence[str]
    stage: str
    #: How long it should take.
    seconds: float

    @property
    def limit_seconds(self) -> float:
        """After this it is stopped, since a collective may hang."""
        return 2 * self.seconds

    def arguments_with(self, *, via: str, plan_file: str = "", out: str = "") -> list[str]:
        added = [f"--plan={plan_file}"] if plan_file else []
        if out:
            added.append(f"--out={out}")
        if len(self.nodes) > 1:
            added.append(f"--via={via}")
        return [self.arguments[0], *added, *self.arguments[1:]]


class Outcome(Enum):
    COMPLETED = "completed"
    #: The agent ran, and ended with an error.
    FAILED = "failed"
    #: It was still running at its limit, and was stopped.
    OVERRAN = "overran"
    #: A node went away under it, or it was evicted or preempted.
    LOST = "lost"
    NEVER_STARTED = "never started"


class Ended(NamedTuple):
    job: Job
    outcome: Outcome
    #: What went wrong, as a clause with no full stop. Empty if the job completed.
    cause: str = ""


class Launcher(Protocol):
    def run(self, jobs: Sequence[Job]) -> Iterator[Ended]:
        """Runs jobs that share no node at the same time, and yields each as it ends.

        A job that the caller appends to `jobs` meanwhile is run too. One that is still running
        when the iterator is closed is stopped.
        """
