"""Runs a stage's command again and again, until this node's runs add up to the window.

Time that was lost is made up for. So if the parties later agree to leave an outage out, and the
window grows, its evidence is there already.
"""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rackproof_agent import inventory, spool
from rackproof_agent.burn_in.leg import Leg, Pace
from rackproof_agent.burn_in.reboot import Reboot
from rackproof_agent.cards import Cards
from rackproof_agent.files import write_json
from rackproof_agent.home import Home
from rackproof_agent.messages import say, span
from rackproof_agent.request import Request
from rackproof_agent.signed_plan import seconds
from rackproof_agent.workload import Interruptions

_HOUR = 3600
#: The portal reads each run whole, and shows its results only when it has ended.
_LONGEST_COMMAND_SECONDS = 3 * _HOUR
#: A run that fails within this time has hardly loaded the node.
_QUICK_SECONDS = 300
#: After each of those in a row. Over a minute, so that the idle node is not taken as available.
_PAUSES_SECONDS = (90, 180, 360)
#: A burn-in that nobody has taken up for so long after its planned end is over.
_FORGOTTEN_SECONDS = 7 * 86400


@dataclass(frozen=True)
class BurnIn:
    request: Request
    #: Where the seconds that are left are noted.
    notes: Path
    #: Sends what is unsent, and gives the seconds that the portal still wants, if it can say.
    ask_the_portal: Callable[[], float | None]
    survives_a_reboot: bool

    @property
    def window(self) -> float:
        return seconds(self.request.settings["window"])


def run(home: Home, cards: Cards, burn_in: BurnIn, left: float) -> int:
    """Returns the exit status. A run that fails does not end it, unless no load runs at all."""
    request, reboot = burn_in.request, Reboot(home)
    with home.alone("burn-in"), Interruptions() as stop:
        if burn_in.survives_a_reboot and request.plan_digest:
            reboot.arrange(request.stage, request.plan_digest, left + _FORGOTTEN_SECONDS)
        # A snapshot must not wait for an upload.
        with ThreadPoolExecutor(1) as sending, ThreadPoolExecutor(1) as closing:
            status = _Relay(home, cards, burn_in, stop, closing, sending).run(left)
        # A node that shuts down sends the other signals.
        if not stop.received or stop.received[0] == signal.SIGINT:
            reboot.remove()
    return status


class _Relay:
    def __init__(
        self,
        home: Home,
        cards: Cards,
        burn_in: BurnIn,
        stop: Interruptions,
        closing: ThreadPoolExecutor,
        sending: ThreadPoolExecutor,
    ) -> None:
        self._home, self._cards, self._burn_in, self._stop = home, cards, burn_in, stop
        self._closing, self._sending = closing, sending
        window, settings = burn_in.window, burn_in.request.settings
        #: A window of seconds, as in a try-out, has pauses to match.
        self._scale = min(window / _HOUR, 1)
        warm_up = settings.get("warm_up", "")
        warm_up_seconds = seconds(warm_up) if warm_up and "step" not in warm_up else 0
        self._shortest = max(
            seconds(settings.get("duration")), 2 * warm_up_seconds, min(300, window / 10), 1
        )
        #: The seconds of load that it has had since this start, and that it needs.
        self._done = self._needed = 0.0
        #: The run that has ended and is not closed yet.
        self._open: Leg | None = None
        self._pending: list[Future[None]] = []

    def run(self, left: float) -> int:
        self._needed, pauses = left + self._margin, list(_PAUSES_SECONDS)
        try:
            while not self._stop.received:
                if self._done >= self._needed:
                    self._settle()
                    if self._done >= self._needed:
                        write_json(self._burn_in.notes, 0)
                        say(f"The window of stage {self._burn_in.request.stage} has passed.")
                        return 0
                if self._has_loaded():
                    pauses = list(_PAUSES_SECONDS)
                elif not self._stop.received:
                    self._settle()
                    if not pauses:
                        say("No load runs, so the burn-in stops. Mend that, and start it again.")
                        return 1
                    self._pause(pauses.pop(0) * self._scale)
            return 128 + self._stop.received[0]
        finally:
            self._settle()

    @property
    def _margin(self) -> float:
        """Readings begin a moment after their run."""
        return 60 * self._scale

    def _has_loaded(self) -> bool:
        """Makes one run."""
        if not self._cards.all:
            say(f"No GPU is found: {self._cards.absent}.")
        left = self._needed - self._done
        least = max(self._shortest, min(left, _HOUR, self._burn_in.window / 24))
        leg = Leg(self._home, self._cards, self._burn_in.request)
        # With no cards, once is enough to show why.
        pace = Pace(least if self._cards.all else 0, partial(self._suggested, left))
        self._note(0)
        if not leg.run(pace, self._stop, self._open, partial(self._close, leg), self._note):
            return False
        self._open = leg
        is_quick = leg.was_instant or (leg.has_failed and leg.seconds < _QUICK_SECONDS)
        if leg.has_failed and not self._stop.received:
            say(f"The command failed after {span(leg.seconds)}. That run's errors count.")
        if (is_quick and leg.seconds < least) or not self._cards.all:
            return False
        self._done += leg.seconds
        return not is_quick

    def _suggested(self, left: float, lasted: float) -> int:
        left -= lasted
        if left > _LONGEST_COMMAND_SECONDS + self._shortest:
            left = _LONGEST_COMMAND_SECONDS
        return math.ceil(max(left, self._shortest))

    def _note(self, lasted: float) -> None:
        """Never 0 while a run is open: one that is cut short needs another after it."""
        left = max(self._needed - self._done - lasted, 1)
        write_json(self._burn_in.notes, left)
        say(f"Burn-in of {span(self._burn_in.window)}: about {span(left)} left.")

    def _close(self, following: Leg | None = None) -> None:
        """The open run, in the background."""
        leg, self._open, done = self._open, None, self._done

        def close(leg: Leg) -> None:
            leg.close(following)
            self._pending.append(self._sending.submit(self._send, done))

        if leg:
            self._pending.append(self._closing.submit(close, leg))

    def _send(self, done: float) -> None:
        """After a repair or an outage, the portal may want more than this agent knows."""
        if left := self._burn_in.ask_the_portal():
            # Should it count none of these runs, the node must not burn for ever.
            wanted = min(done + left + self._margin, 3 * self._burn_in.window)
            self._needed = max(self._needed, wanted)
        else:
            spool.send_unsent(self._home, patience=0)

    def _settle(self) -> None:
        self._close()
        while self._pending:
            self._pending.pop(0).result()

    def _pause(self, length: float) -> None:
        say(f"Trying again in {span(length)}.")
        end = time.monotonic() + length
        while not self._stop.received and time.monotonic() < end:
            time.sleep(0.2)
        # After a reboot the driver may come late.
        self._cards = inventory.find_cards()
