"""How long a training log shows its job running, and whether it got to the end."""

import re
from array import array
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from evidence.formats.benchmarks.scanning import printed_time
from evidence.formats.benchmarks.training_steps import Step
from evidence.formats.reader import Collector
from evidence.outputs import Ending, Span

# Bare or in brackets, behind a logger's name such as `[titan]`, or after Megatron's `datetime:`.
_STAMP = re.compile(
    r" *+(?:\[[^\]]{1,80}\] (?:datetime: )?|\[NeMo \w |\[[\w|.:]{1,60}\]\[|(?:INFO|WARNING):? )?\[?"
    r"(20\d\d-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?)",
    re.ASCII,
)
# With slashes, or as seconds since 1970.
_OTHER_STAMP = re.compile(r" *+\[?(\d{4}/\d\d/\d\d \d\d:\d\d:\d\d|1\d{9}\.\d{3,9})\b", re.ASCII)
_ANNOUNCED = re.compile(r"(?:Total optimization steps = |, total steps )([0-9][0-9,]{0,15})")
#: The job reached its end, or was told to stop. One that crashed says so in a failure line.
_ORDERLY_EXIT = re.compile(
    r"\[after training is done\]|\[exiting program |Training completed|`Trainer\.fit` stopped"
    r"|Received (?:15|2|Signals\.SIG(?:TERM|INT)) death signal|got signal: (?:15|2)\b"
    r"|\] (?:Killing subprocess|Process [0-9]+ exits successfully)|DUE TO TIME LIMIT"
)
#: Jobs that append to one log did not run in the silence between them.
_BETWEEN_JOBS = timedelta(hours=1)
_EXIT_MARKS = ("raining ", "exit", "stopped", " signal", "Killing", "DUE TO")


def stamp_in(line: str) -> datetime | None:
    """The time in front of a line."""
    if stamp := _STAMP.match(line):
        try:
            return datetime.fromisoformat(stamp[1])
        except ValueError:
            return None
    return printed_time(stamp[1]) if (stamp := _OTHER_STAMP.match(line)) else None


class Progress:
    def __init__(self, found: Collector) -> None:
        self._found = found
        #: The earliest stamp before the first step. Setting up is part of the run.
        self._began: datetime | None = None
        #: When the job said that it had done its last step.
        self._finished: datetime | None = None
        self._stamps: list[datetime] = []
        #: Each timed report's step, and the seconds that one of its steps took.
        self._numbers, self._step_seconds = array("d"), array("d")
        self._stated_seconds: float | None = None
        self._has_steps = self._has_exited = False
        self._announced: int | None = None
        self._last: int | None = None
        self._interval = 1

    def take_line(self, line: str) -> None:
        """A line that is no step."""
        if not self._has_steps and not self._began:
            self._began = stamp_in(line)
        if "otal " in line and (announced := _ANNOUNCED.search(line)):
            self._announced, self._has_exited = int(announced[1].replace(",", "")), False
            self._last = None
        elif any(mark in line for mark in _EXIT_MARKS) and _ORDERLY_EXIT.search(line):
            self._has_exited = True
            if "] datetime: " in line:
                self._finished = stamp_in(line)

    def take_step(self, step: Step, time: datetime | None) -> None:
        """A step that no other rank has reported yet."""
        self._has_steps, self._has_exited = True, step.is_summary
        self._announced = step.total or self._announced
        if time and (not self._stamps or (time.tzinfo is None) == (self._stamps[0].tzinfo is None)):
            self._stamps.append(time)
        if step.runtime is not None:
            self._stated_seconds = (self._stated_seconds or 0) + step.runtime
        if step.number is None:
            return
        if self._last is not None and step.number > self._last:
            self._interval = step.number - self._last
        self._last = step.number
        if (seconds := step.seconds) is not None:
            self._numbers.append(step.number)
            self._step_seconds.append(seconds)

    def span(self) -> Span | None:
        """A launcher's last lines do not count: it prints them for a job that hung, too."""
        known = [*self._stamps, *filter(None, [self._began, self._finished])]
        if not self._has_steps:
            return None
        if len(self._stamps) < 2 and not (self._began and self._finished):
            time, seconds = next(iter(known), None), self._stated_seconds or self._stepped_seconds()
            return Span(time, time, seconds) if time or seconds else None
        known = [time for time in known if (time.tzinfo is None) == (known[0].tzinfo is None)]
        usual = timedelta()
        if gaps := sorted(later - earlier for earlier, later in pairwise(self._stamps[:100])):
            # The first report comes at the end of the steps that it covers.
            usual = max(usual, gaps[(len(gaps) - 1) // 2])
            known.append(self._stamps[0] - usual)
        known.sort()
        longest = max(_BETWEEN_JOBS, 10 * usual) if gaps else timedelta.max
        pauses = (later - earlier for earlier, later in pairwise(known))
        return Span(known[0], known[-1], sum(p.total_seconds() for p in pauses if p <= longest))

    def _stepped_seconds(self) -> float | None:
        """Each report gives the time of one step, and stands for all since the report before."""
        if not self._numbers:
            return None
        steps = np.diff(self._numbers, prepend=np.inf)
        # A log, or a job that starts again, opens with one ordinary interval.
        opening = np.clip(self._numbers, 1, np.median(steps[steps > 0]) if any(steps > 0) else 1)
        return float(np.where(steps > 0, steps, opening) @ np.array(self._step_seconds))

    def ending(self) -> Ending:
        is_short = self._announced is not None and (
            self._last is None or self._announced - self._last >= self._interval
        )
        # Stamps show how long it ran, and a job that is stopped on time seldom says that it was.
        if is_short and self._has_steps and not self._has_exited and not self._stamps:
            place = "before the last" if self._last is None else f"at step {self._last:,}"
            self._found.cut_off(f"The log stops {place} of its {self._announced:,} steps.")
        has_all = self._announced is not None and not is_short
        return self._found.ending(has_closing=self._has_exited or has_all)
