"""Reduces one of a workload's series to the few numbers that analyses rest on."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

import numpy as np

from evidence.admission.admitted import AdmittedRun
from evidence.columns import Groups, Rows
from evidence.doubts import Doubt
from evidence.measuring import throughput
from evidence.measuring.measure import Measurer
from evidence.measuring.sample import Sample
from evidence.measuring.statistics import ranks
from evidence.measuring.workload.inputs import Basis, Curve
from evidence.metrics.spellings import plain_word
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.units import Quantity, exact, unit_of

STEP_TIME = "train.step_time"
_POINTS, _MOST_WINDOWS, _MOST_SERIES = 200, 2000, 4096
Span = tuple[float, float]


def measurer(plan: Plan, run: AdmittedRun, metric: str, unit: str | None = None) -> Measurer:
    """Selects a metric for the whole job, as a requirement on its median in this unit would."""
    rule = Requirement.model_construct(
        id=metric,
        metric=metric,
        each="run",
        statistic="median",
        at_least=None if unit is None else Quantity("1", unit or None),
    )
    return Measurer(plan, rule, run)


def own_sample(selected: Measurer) -> Sample | None:
    """Without the outputs that were set aside."""
    sample = next(selected.samples(), None)
    return sample.take(sample.subjects.test(lambda subject: subject.tied)) if sample else None


def basis_of(
    plan: Plan, run: AdmittedRun, metric: str, dimension: str | None = None
) -> Basis | None:
    """With a dimension it is a throughput, and is taken for the whole job."""
    if not run.pieces(metric, frozenset()):
        return None
    selected, is_a_rate = measurer(plan, run, metric, dimension), dimension is not None
    if not (sample := own_sample(selected)):
        return None
    if dimension is None:
        dimension = "time" if metric == STEP_TIME else unit_of(sample.origins[0].unit).dimension
    sample = sample.take(
        sample.origins.test(lambda origin: unit_of(origin.unit).dimension == dimension)
        & sample.texts.test(lambda text: text is None)
        & sample.label("kind").test(lambda kind: kind != "total_tokens")
    )
    if not len(sample):
        return None
    first, window = sample.source(0), selected.window
    gpus = throughput.gpus_behind(sample, selected.subjects) if is_a_rate else 1
    times = sample.seconds[sample.known & sample.origins.test(lambda origin: origin.timed)]
    sample = window.measured(sample, selected.findings)
    if metric == STEP_TIME:
        pausing = sample.label("checkpoint").test(lambda text: plain_word(text) in ("true", "1"))
        sample = sample.take(~pausing)
    doubts: tuple[Doubt, ...] = tuple(selected.doubts())
    if not len(sample):
        return Basis(metric, dimension, None, 0, first, doubts)
    sample = sample.take(np.argsort(sample.seconds, kind="stable"))
    job = _Job(sample, gpus, adds_cards=is_a_rate and throughput.is_by_card(sample))
    start = window.start
    if (warm_up := window.stage.warm_up) and warm_up.dimension == "steps":
        start = float(np.nan_to_num(sample.seconds[0]))
    span = start, run.description.seconds or 0
    sizes = (one.window for one in plan.analyses if one.stage == run.description.stage)
    size = next(filter(None, sizes), None)
    return Basis(
        metric,
        dimension,
        job.median(),
        _steps(sample),
        sample.source(job.middle),
        doubts,
        float(np.var(np.clip(job.floats, -1e150, 1e150))),
        job.ends(span),
        job.steepest(span),
        tuple(job.windows(size, span)) if is_a_rate and size else (),
        job.curve(),
        window.longest_hole(times) if len(times) else None,
    )


class _Job:
    """A job's series in order of time. Cards that each report their own rate are added up."""

    def __init__(self, sample: Sample, gpus: int, *, adds_cards: bool) -> None:
        self._sample, self._gpus, self._seconds = sample, gpus, sample.seconds
        self._values = sample.as_values("")
        self.floats = self._values.floats() * gpus
        self._parts = [np.arange(len(sample))]
        if adds_cards:
            self._parts = list(Groups.by(sample.places.map(lambda place: place.key)).each())
        self.middle = self._middle_rows(np.arange(len(sample)))[0]

    def _middle_rows(self, rows: Rows) -> Rows:
        order = rows[np.argsort(self.floats[rows], kind="stable")]
        return order[[*ranks("median", len(rows))]]

    def _median(self, rows: Rows) -> Fraction:
        return sum(map(self._values.amount, self._middle_rows(rows)), Fraction()) * self._gpus / 2

    def median(self) -> Fraction:
        return sum(map(self._median, self._parts), Fraction())

    def _ends(self, rows: Rows, span: Span) -> tuple[Fraction, Fraction] | None:
        if span[1] <= span[0] or np.isnan(self._seconds[rows]).any():
            return None
        places = np.clip((self._seconds[rows] - span[0]) / (span[1] - span[0]), 0, 0.999)
        if len(np.unique((places * 10).astype(int))) < 10:
            return None
        return self._median(rows[places < 0.25]), self._median(rows[places >= 0.75])

    def ends(self, span: Span) -> tuple[Fraction, Fraction] | None:
        each = [ends for rows in self._parts if (ends := self._ends(rows, span))]
        if len(each) < len(self._parts):
            return None
        return sum((one[0] for one in each), Fraction()), sum((one[1] for one in each), Fraction())

    def steepest(self, span: Span) -> tuple[Fraction, Fraction] | None:
        if len(series := self._sample.identities()) > _MOST_SERIES:
            return None
        each = [ends for rows in series.each() if (ends := self._ends(rows, span))]
        return max(each, key=lambda e: e[1] / (e[0] or 1)) if len(each) == len(series) else None

    def windows(self, size: Quantity, span: Span) -> Iterator[Fraction | None]:
        if np.isnan(self._seconds).any() or not size.amount:
            return
        each = [list(self._window_means(rows, size, span)) for rows in self._parts]
        for means in zip(*each, strict=False):
            # Twelve digits drop the noise of adding floats, and no digit that was printed.
            total = sum(means)
            yield None if np.isnan(total) else exact(float(f"{total:.12g}"))

    def _window_means(self, rows: Rows, size: Quantity, span: Span) -> Iterator[float]:
        """The work done in each window over its time. A stalled step weighs as long as it took."""
        moments, numbered = np.unique(self._seconds[rows], return_inverse=True)
        rates = np.bincount(numbered, self.floats[rows]) / np.bincount(numbered)
        is_timed, length = self._sample.origins[rows[0]].timed, float(size.amount)
        if size.dimension == "steps":
            edges = np.arange(len(moments) // int(length) + 1) * int(length)
        else:
            count = int((span[1] - span[0]) // length)
            times = span[0] + length * np.arange(min(count, _MOST_WINDOWS + 1) + 1)
            edges = np.searchsorted(moments, times)
        if len(edges) > _MOST_WINDOWS + 1:
            return
        if is_timed and len(moments) > 1:
            # A reading is the rate since the one before it.
            taken = np.diff(moments, prepend=moments[0] - np.median(np.diff(moments)))
        else:
            # Steps do equal work, so the slow ones take most of the time.
            taken = 1 / np.maximum(rates, 1e-300)
        for start, end in pairwise(edges):
            yield np.average(rates[start:end], weights=taken[start:end]) if end > start else np.nan

    def curve(self) -> Curve:
        placed = [rows[~np.isnan(self._seconds[rows])] for rows in self._parts]
        if not all(map(len, placed)):
            return ()
        curves = [
            [(self._seconds[some].mean(), self.floats[some].mean()) for some in stretches]
            for stretches in (np.array_split(rows, min(len(rows), _POINTS)) for rows in placed)
        ]
        seconds = [moment for moment, _ in curves[0]]
        total = np.sum([np.interp(seconds, *np.transpose(curve)) for curve in curves], axis=0)
        return tuple(zip(map(float, seconds), total.tolist(), strict=True))


def _steps(sample: Sample) -> int:
    """Several ranks that each log a step have made one step between them."""
    logs = sample.origins.map(lambda origin: None if origin.timed else origin.output)
    writers = Groups.by(sample.places, sample.label("rank"), logs)
    if np.isnan(sample.steps).any():
        placed = sample.seconds[~np.isnan(sample.seconds)]
        most = int(writers.sizes().max())
        return min(most, len(np.unique(placed))) if len(placed) == len(sample) else most
    return len(np.unique(sample.steps))
