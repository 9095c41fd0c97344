"""Runs a job as one share on each of its nodes, where no scheduler starts them together.

The job's first node runs the agent. Its share starts last, when the others are ready to be called.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from rackproof_agent.launchers import Ended, Job, Outcome
from rackproof_agent.launchers.on_node import STOP_SECONDS
from rackproof_agent.launchers.orders import Order, Orders
from rackproof_agent.messages import printable, say, some_of, span

#: A node stops its own job at the limit. This much later, the node is taken to be frozen.
_FROZEN_SECONDS = 900
_PROGRESS_SECONDS = 600


@dataclass(eq=False)
class Share:
    job: Job
    #: The same for all shares of one attempt at the job.
    attempt: str
    order: Order
    began: float = field(default_factory=time.monotonic)
    #: The transport fills in the rest. Why it is not running yet:
    obstacle: str = ""
    #: Where the other nodes find it, once it runs, and since when it has.
    address: str = ""
    running_since: float | None = None
    outcome: Outcome | None = None
    cause: str = ""
    #: Nothing of it is left on the node.
    is_gone: bool = False

    @property
    def node(self) -> str:
        return self.order.node

    def runs_at(self, address: str) -> None:
        self.address, self.obstacle = address, ""
        self.running_since = self.running_since or time.monotonic()

    def end(self, outcome: Outcome, cause: str) -> None:
        """The first cause stands."""
        if self.outcome is None:
            self.cause = printable(" ".join(cause.split()))[:1000].rstrip(".")
            self.outcome = outcome


class Transport(Protocol):
    def start(self, shares: Sequence[Share]) -> None: ...

    def refresh(self, shares: Sequence[Share]) -> None:
        """Brings them up to date, and ends one that has waited too long to start."""

    def stop(self, shares: Sequence[Share]) -> None:
        """Does not wait."""

    def longest_pause(self, shares: int) -> float:
        """The seconds between two looks at so many."""


class _Attempt:
    def __init__(self, job: Job, orders: Orders) -> None:
        self.job, self._orders, self._id = job, orders, secrets.token_hex(5)
        self.shares: list[Share] = []
        self.ended: Ended | None = None
        self._ended_at = 0.0

    def due_shares(self) -> list[Share]:
        first, *others = self.job.nodes
        if self.ended or len(self.shares) > len(others):
            return []
        if others and not self.shares:
            due = [self._orders.for_node(self.job, node, {}) for node in others]
        elif all(share.address for share in self.shares):
            addresses = {share.node: share.address for share in self.shares}
            due = [self._orders.for_node(self.job, first, addresses)]
        else:
            return []
        shares = [Share(self.job, self._id, order) for order in due]
        self.shares += shares
        return shares

    def has_just_ended(self) -> bool:
        if self.ended:
            return False
        last, now = self.shares[-1], time.monotonic()
        limit = self.job.limit_seconds + _FROZEN_SECONDS
        if last.order.arguments and last.running_since and now - last.running_since > limit:
            last.end(
                Outcome.OVERRAN, f"it took over {span(limit)}, and {last.node} did not stop it"
            )
        # The first node's share is the last. If another has ended too, that one is the cause.
        for share in self.shares:
            if share.outcome:
                outcome, cause = share.outcome, share.cause
                if outcome is Outcome.FAILED and not share.order.arguments:
                    # It only waited to be called, so its failure says nothing of the test.
                    outcome = Outcome.LOST if last.order.arguments else Outcome.NEVER_STARTED
                # A test that fails or hangs does so on its first node, whichever is at fault.
                is_of_the_test = outcome in (Outcome.FAILED, Outcome.OVERRAN)
                if cause and len(self.job.nodes) > 1 and not is_of_the_test:
                    cause = f"on {share.node}, {cause}{self._others_that_never_started(share)}"
                self.ended, self._ended_at = Ended(self.job, outcome, cause), now
                return True
        return False

    def _others_that_never_started(self, named: Share) -> str:
        others = [
            share.node
            for share in self.shares
            if share is not named and share.outcome is Outcome.NEVER_STARTED
        ]
        return f". Nor did it start on {some_of(others)}" if others else ""

    @property
    def is_over(self) -> bool:
        """A stopped agent still closes and sends its run, which a lost node never says."""
        if not self.ended:
            return False
        is_late = time.monotonic() - self._ended_at > STOP_SECONDS
        return is_late or all(share.is_gone for share in self.shares)


class ShareLauncher:
    def __init__(self, transport: Transport, orders: Orders) -> None:
        self._transport, self._orders = transport, orders

    def run(self, jobs: Sequence[Job]) -> Iterator[Ended]:
        attempts: list[_Attempt] = []
        taken, transport = 0, self._transport
        told: set[str] = set()
        pause, began = 0.2, time.monotonic()
        progress_at = began + _PROGRESS_SECONDS
        try:
            while attempts or taken < len(jobs):
                attempts += [_Attempt(job, self._orders) for job in jobs[taken:]]
                taken = len(jobs)
                if due := [share for one in attempts for share in one.due_shares()]:
                    transport.start(due)
                    pause = 0.2
                shares = [share for share in _shares_of(attempts) if not share.is_gone]
                time.sleep(pause := min(pause * 1.3, transport.longest_pause(len(shares))))
                transport.refresh(shares)
                if ended := _shares_of([one for one in attempts if one.has_just_ended()]):
                    transport.stop(ended)
                    pause = 0.2
                for share in shares:
                    if share.obstacle and not share.outcome and share.obstacle not in told:
                        told.add(share.obstacle)
                        say(f"Waiting for {share.node}: {share.obstacle.rstrip('.')}.")
                for attempt in [one for one in attempts if one.is_over]:
                    attempts.remove(attempt)
                    assert attempt.ended
                    yield attempt.ended
                if attempts and time.monotonic() > progress_at:
                    progress_at += _PROGRESS_SECONDS
                    running = sum(bool(share.address) for share in shares)
                    so_far = span(time.monotonic() - began)
                    say(f"After {so_far}, {running} nodes run and {len(shares) - running} wait.")
        finally:
            if left := _shares_of(attempts):
                transport.stop(left)


def _shares_of(attempts: Sequence[_Attempt]) -> list[Share]:
    return [share for attempt in attempts for share in attempt.shares]
