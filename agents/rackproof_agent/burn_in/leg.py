"""One run of a burn-in. The next begins before this one is closed, so no time lies between."""

from __future__ import annotations

import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from rackproof_agent import kernel_log, results, workload
from rackproof_agent.burn_in import aftermath
from rackproof_agent.files import files_under
from rackproof_agent.keeper import Keeper
from rackproof_agent.recorder import Ending, Recorded, Recorder, ok_codes

#: Tells the command how long it should last, so that the last one ends with the window.
SECONDS = "RACKPROOF_SECONDS"
#: A command that is over so soon has loaded nothing.
_INSTANT_SECONDS = 1
#: These tell of the time before the burn-in's load began.
_OF_THE_FIRST_RUN = ("idle.csv", "agent/launch.json")


class Pace(NamedTuple):
    #: For how many seconds the command is started again within the run.
    least: float
    #: What the command is told, given the seconds that the run has lasted.
    suggested: Callable[[float], int]


class Leg(Recorder):
    def run(
        self,
        pace: Pace,
        stop: workload.Interruptions,
        earlier: Leg | None,
        once_begun: Callable[[], object],
        while_running: Callable[[float], None],
    ) -> bool:
        """Until its load ends. False if it was stopped before it began, and so opens no window.

        `earlier` has just ended, and is closed with this one as the next.
        """
        self._pace, self._earlier, self._stop = pace, earlier, stop
        with ExitStack() as stack:
            staging = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._home.folder)))
            self._keeper = Keeper(staging / "run", staging / "originals", self._filter)
            if earlier:
                self._take_over(earlier)
            else:
                self._prepare()
                if stop.received:
                    return False
            self._part = self._open(stack)
            aftermath.expect(self._private)
            once_begun()
            self._ending = self._observe(self._part, stop, lambda: while_running(self._lasted()))
            self._over.set()
            self._part.still_alive(self._clock.iso(self._ending.at))
            self._held, self._earlier = stack.pop_all(), None
        return True

    def _take_over(self, earlier: Leg) -> None:
        self._inlet = earlier._inlet
        self._kernel_log = kernel_log.KernelLog(self._keeper, earlier._kernel_log.hand_over())
        for name in _OF_THE_FIRST_RUN:
            self._keeper.put(name, (earlier._keeper.folder / name).read_bytes())

    def _lasted(self) -> float:
        return time.monotonic() - self._clock.origin

    @property
    def seconds(self) -> float:
        return self._ending.at - self._clock.origin

    def _run_command(self, environment: Mapping[str, str], stop: workload.Interruptions) -> Ending:
        """Each time keeps its results at once, since the next may write over them."""
        request, own = self._request, self._private / "results"
        for number in itertools.count(1):
            earlier, began = self._result_versions(), time.monotonic()
            told = {**environment, SECONDS: str(self._pace.suggested(self._lasted()))}
            status, at = workload.run(request.command, told, self._keeper, stop)
            problems = len(self._keeper.problems)
            folder = f"time-{number}/" if number > 1 else ""
            results.keep(self._keeper, earlier, self._result_versions(), own, folder)
            self.has_failed = status not in ok_codes(request.settings)
            self.was_instant = at - began < _INSTANT_SECONDS
            is_stuck = self.has_failed or self.was_instant or len(self._keeper.problems) > problems
            if stop.received or is_stuck or self._lasted() >= self._pace.least:
                break
            shutil.rmtree(own, ignore_errors=True)
            own.mkdir(exist_ok=True)
        return Ending(status, aborted=bool(stop.received))

    def _keep_results(self, earlier: results.Versions) -> None:
        """They are kept already."""

    def close(self, following: Leg | None = None) -> Recorded:
        """Its last snapshot is the first of the run that follows, so no error falls between."""
        with self._held:
            aftermath.forget(self._private)
            recorded = self._close(self._part, self._ending, self._stop)
            for name, path in files_under(self._keeper.folder / "after").items():
                if following and f"after/{name}" != kernel_log.AFTER:
                    following._keeper.put(f"before/{name}", path.read_bytes())
            return recorded
