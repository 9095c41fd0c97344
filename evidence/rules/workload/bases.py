"""Reduces one of a workload's series to the few numbers that analyses rest on."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from evidence.plan.schema import Plan
from evidence.rules.figures import Gap, Reason, Source
from evidence.rules.metrics import self_checks
from evidence.rules.outputs import RunFiles
from evidence.rules.reduction import Reduction, measured_series
from evidence.rules.series import Readings, Series, as_text, gather, is_per_device
from evidence.rules.statistics import exact_sum, ranked, ranks
from evidence.rules.timelines import RunSeries, any_reading, numbers
from evidence.rules.timing import Window, is_numeric
from evidence.rules.tool_failure import complaints_about
from evidence.rules.workload.inputs import Basis, Curve
from evidence.units import Quantity, exact, unit_of

STEP_TIME = "train.step_time"
_POINTS, _MOST_WINDOWS = 200, 2000
Rows = NDArray[np.intp]


class Bases:
    def __init__(self, plan: Plan, files: RunFiles, run: RunSeries, nodes: tuple[str, ...]) -> None:
        self._files, self._run, self._nodes = files, run, nodes
        self._stage = plan.stages[run.run.stage]
        self.gpus = max(plan.gpus_in(run.run.stage), 1) * len(nodes)
        windows = (one.window for one in plan.analyses if one.stage == run.run.stage)
        self._window: Quantity | None = next(filter(None, windows), None)

    def doubts(self, metric: str, series: Sequence[Series] | None = None) -> Iterator[Gap]:
        """The tool's own failure, and damaged files that may hold the metric."""
        for complaint in complaints_about(metric, self._files.outputs, self._run.ids):
            own = self._run.of(metric) if series is None else series
            if not complaint.is_warning and any(map(complaint.concerns, own)):
                what = f"the tool reports its own failure ({complaint.text})"
                yield Gap(Reason.TOOL_FAILURE, what, self._nodes, complaint.source)
        for damage in self._files.damage:
            if damage.may_hold((metric, *self_checks(metric))):
                what = f"{damage.file} could not be read: {damage.cause}"
                yield Gap(Reason.DAMAGED_FILE, what, self._nodes, Source(damage.file))

    def of(self, metric: str, dimension: str | None = None) -> Basis | None:
        """With a dimension it is a throughput, and is taken for the whole job."""
        if metric not in self._run.reported:
            return None
        run, result = self._run, Reduction()
        window, is_rate = Window(any_reading(metric), self._stage, run.run), dimension is not None
        found = gather(window.requirement, run.run, run.outputs, run.ids)
        found = [one for one in found if one.snapshot is None and is_numeric(one)]
        if dimension is None:
            usual = unit_of(found[0].readings.unit(0)).dimension if found else ""
            dimension = "time" if metric == STEP_TIME else usual
        own = [
            kept
            for one in found
            if one.labels.get("kind") != "total_tokens"
            if all(unit_of(unit).dimension == dimension for _, unit in one.readings.origins)
            if len((kept := window.inside(one)).readings)
        ]
        if not (own := [one for one in own if not (is_rate and is_per_device(one))] or own):
            return None
        measured = measured_series(own, window, result)
        if metric == STEP_TIME:
            pausing = ("true", "1")
            measured = [m for m in measured if as_text(m.labels.get("checkpoint")) not in pausing]
        lacks = result.lacks.items()
        gaps = [Gap(why, f"{metric}: {what}", self._nodes, place) for why, (what, place) in lacks]
        gaps += self.doubts(metric, own)
        values = _Values(measured, self.gpus if is_rate and is_per_device(own[0]) else 1)
        if not len(values.floats):
            return Basis(metric, dimension, None, 0, own[0].readings.source(0), tuple(gaps))
        everything, span = np.arange(len(values.floats)), self._span(values)
        middle = values.in_order(everything)[ranks("median", len(everything))[0]]
        each = (values.ends(np.flatnonzero(values.series == n), span) for n in range(len(measured)))
        ends = list(each) if len(measured) <= 4096 else [None]
        return Basis(
            metric,
            dimension,
            values.median(everything),
            _steps(measured),
            values.readings.source(middle),
            tuple(gaps),
            float(np.var(np.clip(values.floats, -1e150, 1e150))),
            values.ends(everything, span),
            max(filter(None, ends), key=lambda e: e[1] / (e[0] or 1)) if all(ends) else None,
            tuple(values.windows(self._window, span)) if is_rate and self._window else (),
            values.curve(),
        )

    def _span(self, values: "_Values") -> tuple[float, float]:
        """From the end of warm-up to the end of the run."""
        warm_up, seconds = self._stage.warm_up, values.readings.seconds
        start = float(warm_up.amount) if warm_up else 0
        if warm_up and warm_up.dimension == "steps":
            start = float(np.nan_to_num(seconds.min()))
        return start, self._run.run.seconds or 0


class _Values:
    """Floats put the values in order, and only those that are used become fractions."""

    def __init__(self, measured: Sequence[Series], devices: int) -> None:
        kept = [one.keep(~np.isnan(numbers(one, one.readings.unit(0)))) for one in measured]
        self._devices, self.floats = devices, np.empty(0)
        if any(len(one.readings) for one in kept):
            self.readings = readings = Readings.join([one.readings for one in kept])
            self._factors = [unit_of(unit).factor * devices for _, unit in readings.origins]
            self._printed = readings.values.astype(np.float64)
            self.floats = self._printed * np.array(self._factors, float)[readings.origin_of]
            owners = [number for number, one in enumerate(kept) for _ in one.readings.origins]
            self.series = np.array(owners)[readings.origin_of]

    def in_order(self, rows: Rows) -> Rows:
        return rows[np.argsort(self.floats[rows], kind="stable")]

    def median(self, rows: Rows) -> Fraction:
        order = self.in_order(rows)
        return ranked("median", len(rows), lambda place: self.mean(order[place : place + 1]))

    def mean(self, rows: Rows) -> Fraction:
        origins = self.readings.origin_of[rows]
        if len(rows) == 1:
            return exact(self._printed[rows[0]]) * self._factors[int(origins[0])]
        own = ((self._printed[rows[origins == n]], self._factors[n]) for n in np.unique(origins))
        return sum((exact_sum(values) * factor for values, factor in own), Fraction()) / len(rows)

    def ends(self, rows: Rows, span: tuple[float, float]) -> tuple[Fraction, Fraction] | None:
        seconds = self.readings.seconds[rows]
        if span[1] <= span[0] or np.isnan(seconds).any():
            return None
        places = np.clip((seconds - span[0]) / (span[1] - span[0]), 0, 0.999)
        if len(np.unique((places * 10).astype(int))) < 10:
            return None
        return self.median(rows[places < 0.25]), self.median(rows[places >= 0.75])

    def windows(self, window: Quantity, span: tuple[float, float]) -> Iterator[Fraction | None]:
        seconds, size = self.readings.seconds, float(window.amount)
        if np.isnan(seconds).any() or not size:
            return
        if window.dimension == "steps":
            steps, numbered = np.unique(seconds, return_inverse=True)
            count, places = int(len(steps) // size), numbered // size
        else:
            count, places = int((span[1] - span[0]) // size), (seconds - span[0]) // size
        numbers = np.arange(count + 1 if count <= _MOST_WINDOWS else 0)
        for start, end in pairwise(np.searchsorted(places, numbers).tolist()):
            yield self.mean(np.arange(start, end)) if end > start else None

    def curve(self) -> Curve:
        rows = np.flatnonzero(~np.isnan(self.readings.seconds))
        parts = np.array_split(rows, min(len(rows), _POINTS)) if len(rows) else []
        seconds = self.readings.seconds
        return tuple((float(seconds[own].mean()), float(self.floats[own].mean())) for own in parts)


def _steps(measured: list[Series]) -> int:
    """Several ranks that each log a step have made one step between them."""
    by_writer: dict[object, list[np.ndarray]] = {}
    for one in measured:
        writer = (
            *one.identity[:2],
            one.labels.get("rank"),
            one.readings.outputs[0].file if not one.timed else "",
        )
        by_writer.setdefault(writer, []).append(one.readings.seconds)
    placed = np.concatenate([own for some in by_writer.values() for own in some])
    most = max(sum(map(len, some)) for some in by_writer.values())
    if any(one.timed for one in measured) or np.isnan(placed).any():
        return most
    return max(most, len(np.unique(placed)))
