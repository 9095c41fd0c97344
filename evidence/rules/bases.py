"""The medians of one run that a plan's analyses rest on."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from evidence.plan.schema import Plan
from evidence.plan.units import exact, unit_of
from evidence.rules.figures import Source
from evidence.rules.metrics import self_checks
from evidence.rules.outputs import RunFiles
from evidence.rules.reduction import Reduction, measured_series
from evidence.rules.series import Series, as_text, gather
from evidence.rules.statistics import ranked, ranks
from evidence.rules.summary import Basis, Gap, Reason
from evidence.rules.timelines import RunSeries, any_reading
from evidence.rules.timing import Window, is_numeric
from evidence.rules.tool_failure import complaints_about

#: Each basis by its dimension, with the metrics that may supply it. The first that does is taken.
SOURCES = {
    "tokens/s": ("train.throughput", "serve.throughput"),
    "samples/s": ("train.throughput",),
    "requests/s": ("serve.throughput",),
    "time": ("train.step_time",),
    # MLPerf logs a throughput without a unit, which can only be held against its like.
    "": ("train.throughput",),
}


def bases(
    plan: Plan, files: RunFiles, series: RunSeries, nodes: tuple[str, ...]
) -> Iterator[Basis]:
    stage = series.run.stage
    if not any(stage in (one.stage, one.reference) for one in plan.analyses):
        return
    for dimension, metrics in SOURCES.items():
        found = (_basis(plan, files, series, nodes, metric, dimension) for metric in metrics)
        if basis := next(filter(None, found), None):
            yield basis


def _is_per_device(series: Series) -> bool:
    per = as_text(series.labels.get("per", ""))
    return per in ("gpu", "device") or (not per and series.card is not None)


def _basis(
    plan: Plan, files: RunFiles, run: RunSeries, nodes: tuple[str, ...], metric: str, dimension: str
) -> Basis | None:
    window, result = Window(any_reading(metric), plan.stages[run.run.stage], run.run), Reduction()
    everything = gather(window.requirement, run.run, run.outputs, run.ids)
    own = [
        kept
        for one in everything
        if one.snapshot is None and is_numeric(one) and one.labels.get("kind") != "total_tokens"
        if all(unit_of(unit).dimension == dimension for _, unit in one.readings.origins)
        if len((kept := window.inside(one)).readings)
    ]
    if dimension != "time":
        own = [one for one in own if not _is_per_device(one)] or own
    if not own:
        return None
    measured = measured_series(own, window, result)
    if dimension == "time":
        measured = [
            one
            for one in measured
            if as_text(one.labels.get("checkpoint", "")) not in ("true", "1")
        ]
    gaps = [
        Gap(reason, f"{metric}: {what}", nodes, source)
        for reason, (what, source) in result.lacks.items()
    ]
    for complaint in complaints_about(metric, files.outputs, run.ids):
        if not complaint.is_warning and any(map(complaint.concerns, own)):
            what = f"the tool reports its own failure ({complaint.text})"
            gaps.append(Gap(Reason.TOOL_FAILURE, what, nodes, complaint.source))
    for damage in (one for one in files.damage if one.may_hold((metric, *self_checks(metric)))):
        what = f"{damage.file} could not be read: {damage.cause}"
        gaps.append(Gap(Reason.DAMAGED_FILE, what, nodes, Source(damage.file)))
    gpus = max(plan.gpus_in(run.run.stage), 1) * len(nodes)
    values: list[tuple[Fraction, Series, int]] = []
    for one in measured:
        devices = gpus if dimension != "time" and _is_per_device(one) else 1
        for row, value in enumerate(one.readings.values.tolist()):
            if isinstance(value, int | float):
                values.append(
                    (exact(value) * unit_of(one.readings.unit(row)).factor * devices, one, row)
                )
    if not values:
        return Basis(dimension, None, 0, gpus, own[0].readings.source(0), tuple(gaps))
    values.sort(key=lambda value: value[0])
    _, middle, row = values[ranks("median", len(values))[0]]
    median = ranked("median", len(values), lambda place: values[place][0])
    return Basis(
        dimension, median, _steps(measured), gpus, middle.readings.source(row), tuple(gaps)
    )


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
