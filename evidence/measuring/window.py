"""The measured part of a run: after warm-up, with no hole and no reading lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evidence import spans
from evidence.admission.admitted import START_UP_SHARE, Origin
from evidence.columns import Coded, Floats, Groups, Mask, Rows
from evidence.doubts import Reason
from evidence.measuring.sample import Findings, Sample
from evidence.metrics import METRICS, Kind, Scope, metric_named
from evidence.metrics.spellings import plain_word
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Stage
from evidence.units import elapsed

DEFAULT_MAX_GAP_SECONDS = 60
#: A workload that logs seldom may give its last reading this early, as a share of the duration.
_MOST_SLACK_SHARE = 0.34
_UNAVAILABLE = "the tool reports it as unavailable, or gives an impossible value"
#: By node, the times of a burn-in's run that a series must cover. By default, all of it.
Owed = Mapping[str, Sequence[spans.Span]]


@dataclass(frozen=True)
class Window:
    requirement: Requirement
    stage: Stage
    #: The run's length in seconds, or infinity while it lasts.
    end: float
    owed: Owed = field(default_factory=dict)

    @property
    def start(self) -> float:
        warm_up = self.stage.warm_up
        return float(warm_up.amount) if warm_up and warm_up.dimension == "time" else 0

    def measured(self, sample: Sample, findings: Findings) -> Sample:
        """The known readings after warm-up."""
        known, warm = sample.known, ~self._warm_up(sample)
        allowed = self.max_gap(sample)
        if allowed is not None or not known.all():
            self.check_series(sample, allowed, warm, findings)
        if allowed is None:
            self._check_length(sample.take(known), findings)
        kept = known & warm
        if not warm.all():
            strands = self._strands(sample)
            spent = strands.having(known) & ~strands.having(kept)
            what = "no reading is left after warm-up"
            findings.add(sample, strands.firsts[spent], Reason.TOO_FEW_SAMPLES, what)
        return sample.take(kept)

    def max_gap(self, sample: Sample) -> float | None:
        if self.requirement.max_gap:
            return float(self.requirement.max_gap.amount)
        if not (self.stage.least_length and metric_named(self.requirement.metric).is_telemetry):
            return None
        words = {plain_word(text) for text in sample.texts.used() if text is not None}
        return DEFAULT_MAX_GAP_SECONDS if words <= {"true", "false"} else None

    def check_series(
        self, sample: Sample, allowed: float | None, warm: Mask, findings: Findings
    ) -> None:
        """Notes series with no reading, with a hole, or with a reading lost after the first."""
        known, timed = sample.known, sample.origins.test(lambda origin: origin.timed)
        series = Groups.by(sample.identities(), sample.subjects, _dimensions(sample))
        empty = ~series.having(known)
        findings.add(sample, series.firsts[empty], Reason.UNAVAILABLE, _UNAVAILABLE)
        if allowed is not None:
            for rows in series.each(~empty):
                seconds = sample.seconds[rows[timed[rows] & known[rows]]]
                owed = self.owed.get(sample.places[rows[0]].node or "")
                if owed is not None and timed[rows].any():
                    hole = self._hole_within(seconds, owed, allowed)
                else:
                    hole = self.hole(seconds if timed[rows].any() else None, allowed)
                if hole:
                    findings.add(sample, rows[:1], Reason.GAP, hole)
        # In a series that is held to `max_gap`, a null is only a hole.
        lost = ~known & warm & ~empty[series.ids] & ~(timed & (allowed is not None))
        if lost.any():
            logs = Groups.by(series, sample.origins.map(_log_of))
            for rows in logs.each(logs.having(lost)):
                rows = rows[np.argsort(sample.seconds[rows], kind="stable")]
                later = rows[lost[rows] & np.logical_or.accumulate(known[rows])]
                # With no place in time, nothing shows that a null came first.
                if np.isnan(sample.seconds[rows[0]]) and not known[rows].any():
                    later = rows
                what = "a later reading is unavailable or impossible"
                findings.add(sample, later[:1], Reason.UNAVAILABLE, what)

    def hole(self, seconds: Floats | None, allowed: float) -> str | None:
        """Describes the longest stretch with no reading, if it is longer than allowed."""
        if seconds is None:
            return "its readings have no times, so they do not cover the run"
        return hole_words(self.longest_hole(seconds), allowed)

    def _hole_within(
        self, seconds: Floats, owed: Sequence[spans.Span], allowed: float
    ) -> str | None:
        if not owed:
            return None
        marks = np.sort(np.concatenate([[self.start, owed[-1][1] / 1000], seconds]), kind="stable")
        marks = marks[marks >= self.start]
        for first in np.flatnonzero(np.diff(marks) > allowed):
            for start, end in spans.within(
                owed, *map(spans.milliseconds, marks[first : first + 2])
            ):
                if words := hole_words((start / 1000, end / 1000), allowed):
                    return words
        return None

    def longest_hole(self, seconds: Floats) -> tuple[float, float]:
        start = self.start
        end = [max(self.end, start)] if np.isfinite(self.end) else []
        marks = np.concatenate([[start], np.sort(seconds[seconds >= start], kind="stable"), end])
        if len(marks) < 2:
            return start, start
        first = int(np.diff(marks).argmax())
        return float(marks[first]), float(marks[first + 1])

    def _check_length(self, sample: Sample, findings: Findings) -> None:
        """A workload's timed results must reach through the stage's duration."""
        metric, duration = metric_named(self.requirement.metric), self.stage.duration
        is_a_result = metric.scope is not Scope.NODE or metric.name not in METRICS
        if not duration or metric.kind is not Kind.GAUGE or not is_a_result:
            return
        timed = sample.take(sample.origins.test(lambda origin: origin.timed))
        needed = float(duration.amount)
        for rows in Groups.by(timed.subjects).each():
            if len(seconds := np.unique(timed.seconds[rows])) == 1:
                continue  # the tool's summary
            interval = float(np.median(np.diff(seconds)))
            # A job that ends in good order may spend its last minutes on a checkpoint.
            is_whole = timed.origins[rows[-1]].output.is_whole
            closing = min(np.inf if is_whole else 60, START_UP_SHARE * needed)
            slack = max(closing, min(interval, _MOST_SLACK_SHARE * needed))
            start_up = max(self.start, START_UP_SHARE * needed, slack)
            # Two readings near the end may both be summaries.
            late = max(seconds[0] - start_up, 0) if len(seconds) > 2 else 0
            if seconds[-1] - late < needed - slack:
                what = (
                    f"its readings reach only from {elapsed(round(seconds[0]))} to "
                    f"{elapsed(round(seconds[-1]))} into the run, and the stage needs {duration}"
                )
                findings.add(timed, rows[-1:], Reason.TOO_SHORT, what)

    def _strands(self, sample: Sample) -> Groups:
        """Series that may take turns to follow one thing, as steps with a checkpoint do."""
        names = (name for name in (*self.requirement.where, "src", "dst") if name in sample.labels)
        places = sample.places.map(lambda place: place.key)
        return Groups.by(places, sample.subjects, sample.splits, *map(sample.label, names))

    def _warm_up(self, sample: Sample) -> Mask:
        """Errors, counters and statuses are never warm-up."""
        early, warm_up = np.zeros(len(sample), bool), self.stage.warm_up
        if warm_up is None or metric_named(self.requirement.metric).reports_faults:
            return early
        placed = ~np.isnan(sample.seconds) & sample.texts.test(lambda text: text is None)
        if warm_up.dimension != "steps":
            return placed & (sample.seconds < self.start)
        rows = np.flatnonzero(placed)
        part = sample.take(rows)
        logs = Groups.by(self._strands(part), part.origins.map(_log_of))
        series = Groups.by(part.identities(), _dimensions(part))
        for log in logs.each():
            early[rows[_first_steps(part, series, log, int(warm_up.amount))]] = True
        return early

    def last(self, sample: Sample) -> Sample:
        """Each strand's final reading. Of those that end together, or in no known order, each."""
        is_placed = ~np.isnan(sample.seconds)
        place = np.where(is_placed, sample.seconds, sample.lines)
        placed = Groups.by(self._strands(sample), Coded(is_placed.view(np.uint8), (False, True)))
        summaries = Groups.by(placed, sample.identities(), sample.origins.map(lambda o: o.output))
        is_last = np.zeros(len(sample), bool)
        for groups, rows in ((placed, is_placed), (summaries, ~is_placed)):
            latest = np.full(len(groups), -np.inf)
            np.maximum.at(latest, groups.ids, place)
            is_last |= rows & (place == latest[groups.ids])
        return sample.take(is_last)


def hole_words(hole: tuple[float, float], allowed: float) -> str | None:
    # A logger that samples each minute is milliseconds late.
    if round(hole[1] - hole[0]) <= allowed or hole[1] - hole[0] <= allowed:
        return None
    return (
        f"no reading from {elapsed(round(hole[0], 1))} to {elapsed(round(hole[1], 1))} into the "
        f"run; at most {elapsed(allowed)} may pass without one"
    )


def _log_of(origin: Origin) -> int | None:
    """Timed readings make one series across files."""
    return None if origin.timed else origin.log


def _dimensions(sample: Sample) -> Coded[str | None]:
    """A log gives samples and tokens a second under one name."""
    return sample.origins.map(lambda origin: origin.unit and origin.unit.lower())


def _first_steps(sample: Sample, series: Groups, log: Rows, steps: int) -> Rows:
    """The warm-up of one log. A label may start a new series, but the job warms up only once."""
    log = log[np.argsort(sample.seconds[log], kind="stable")]
    ids = series.ids[log]
    each = [log[ids == one][: steps + 1] for one in np.unique(ids)]
    if sample.origins[log[0]].timed:
        # Ranks print the same step moments apart, so their times cannot be pooled.
        ends = (sample.seconds[rows[-1]] for rows in each if len(rows) > steps)
        warm = np.nextafter(min(ends, default=np.inf), np.inf)
    else:
        places = np.unique(sample.seconds[np.concatenate(each)])
        warm = places[steps] if len(places) > steps else np.inf
    return np.concatenate([rows[:steps][sample.seconds[rows[:steps]] < warm] for rows in each])
