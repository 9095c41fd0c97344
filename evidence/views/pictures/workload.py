"""All that there is to show of a workload: what was frozen, each figure, and their charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from evidence.judging.counted_runs import CountedRun
from evidence.measuring.workload import serving, training
from evidence.measuring.workload.bases import STEP_TIME
from evidence.measuring.workload.working import RATES, CannotWorkOut
from evidence.plan.advice import least_time
from evidence.plan.analyses import Analysis
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_stages, metric_title
from evidence.runs.record import Record
from evidence.units import unit_of
from evidence.views.pictures.drawing import COLOURS, Picture, Plot, Section, titled
from evidence.views.studies.figures import FigureRow, case_of, figures_of, valid_in
from evidence.views.studies.nights import NightStudy, night_studies
from evidence.views.studies.offers import Line

Points = Sequence[tuple[float, float]]
_MOST_RUNS, _MOST_VALUES = 8, 12


@dataclass(frozen=True)
class WorkloadReview:
    #: Each stage's frozen values, with their permitted substitutes.
    frozen: dict[str, list[tuple[str, str]]]
    least_hours: float
    #: Each with its latest values only.
    figures: list[FigureRow]
    sections: list[Section]
    studies: list[tuple[NightStudy, Section]]


def review(plan: Plan, runs: Sequence[CountedRun], record: Record) -> WorkloadReview:
    figures = [
        replace(row, values=row.values[-_MOST_VALUES:], lacks=row.lacks[:_MOST_VALUES])
        for row in figures_of(plan, runs)
    ]
    over_time = [one for stage in plan.stages for one in _over_time(plan, stage, runs)]
    special = [one for analysis in plan.analyses for one in _of_analysis(plan, analysis, runs)]
    each = [_by_run(plan, row) for row in figures if row.values and row.title != "Throughput"]
    return WorkloadReview(
        {
            name: [(key, " or ".join(stage.allowed(key))) for key in stage.frozen]
            for name, stage in plan.stages.items()
            if stage.frozen
        },
        least_time(plan) / 3600,
        figures,
        [
            Section("The workload in detail", [*over_time, *special, *_scaling(plan, figures)]),
            Section("Each figure, run by run", each, "Dashes are a limit. A cross cannot pass."),
        ],
        [(one, _nights(one, runs)) for one in night_studies(plan, runs, record)],
    )


def _lines(
    lines: Sequence[Points], unit: str = "", bounds: Sequence[float] = (), names: Sequence[str] = ()
) -> Plot:
    across, values = zip(*(point for line in lines for point in line), strict=True)
    plot, low, span = (
        Plot(min(*values, *bounds, values[0]), max(*values, *bounds, values[0])),
        min(across),
        max(across) - min(across),
    )
    for number, line in enumerate(lines):
        placed = [(0.04 + 0.92 * (x - low) / span if span else 0.5, y) for x, y in line]
        colour = COLOURS[number % len(COLOURS)]
        plot.path("M" + "L".join(plot.at(*point) for point in placed), colour, 1.1)
        plot.dots(placed if len(placed) < 40 else (), colour)
        if names and names[number]:
            # Where it is least likely to run among the others.
            farthest = max if number else min
            plot.name_line(*farthest(placed, key=lambda point: point[1]), names[number])
    for bound in bounds:
        plot.bound(bound)
    few = sorted(set(across))
    for x in few if len(few) <= 5 else (low, low + span / 2, low + span):
        plot.label(0.04 + 0.92 * (x - low) / span if span else 0.5, f"{x:,.4g} {unit}".strip())
    return plot


def _curves(runs: Sequence[CountedRun], name: str) -> tuple[list[Points], str]:
    """With hours or minutes across."""
    bases = (run.measured.workload.bases.get(name) for run in runs)
    curves = [basis.curve for basis in bases if basis and len(basis.curve) > 1]
    unit, size = ("h", 3600) if any(curve[-1][0] > 3 * 3600 for curve in curves) else ("min", 60)
    return [[(x / size, y) for x, y in curve] for curve in curves], unit


def _over_time(plan: Plan, stage: str, runs: Sequence[CountedRun]) -> Iterator[Picture]:
    own = valid_in(runs, stage)[-_MOST_RUNS:]
    for rate in RATES:
        lines, unit = _curves(own, rate)
        if lines:
            yield _lines(lines, unit).picture(
                titled(f"Throughput in {describe_stages(stage)}", rate),
                "After warm-up, one line for each run.",
            )
        bases = (run.measured.workload.bases.get(rate) for run in own)
        means = sorted(
            float(mean) for one in bases if one for mean in one.windows if mean is not None
        )
        if len(means) > 1:
            points = [(100 * n / (len(means) - 1), mean) for n, mean in enumerate(means)]
            caption = f"The means of {len(means)} windows, from the slowest to the fastest."
            yield _lines([points[:: len(points) // 300 + 1]], "%").picture(
                titled(f"Windows in {describe_stages(stage)}", rate), caption
            )


def _of_analysis(plan: Plan, analysis: Analysis, runs: Sequence[CountedRun]) -> Iterator[Picture]:
    own = valid_in(runs, analysis.stage)[-_MOST_RUNS:]
    cases = [case_of(plan, analysis, run, runs) for run in own]
    place = describe_stages(analysis.stage)
    try:
        if analysis.kind == "correctness" and cases:
            reference = sorted(
                (s, float(loss)) for s, loss in training.reference_losses(cases[0]).items()
            )
            losses = [
                [(s, high) for s, _, high in c.run.workload.losses if high is not None]
                for c in cases
            ]
            lines = [line[:: len(line) // 200 + 1] for line in (*losses, reference) if line]
            names = [""] * (len(lines) - 1) + ["reference" if reference else ""]
            yield _lines(lines, names=names).picture(f"Loss in {place}", "By step.")
        if analysis.kind == "inference" and cases:
            tails = [
                [(one.concurrency or 0, 1000 * float(t)) for one, t in serving.tails(c)]
                for c in cases
            ]
            target = [1000 * float(analysis.target.amount)] if analysis.target else []
            title = f"p{analysis.rank} {analysis.latency or 'e2e'} latency in {place} (ms)"
            yield _lines(tails, "", target).picture(title, "By concurrency. Dashes are the target.")
    except CannotWorkOut:
        pass  # the table of figures says what is lacking
    for metric in (
        ("gpu.memory_used", *analysis.drifting.values()) if analysis.kind == "sustained" else ()
    ):
        curves, unit = _curves(own, metric)
        scale, base = (2**30, "GiB") if metric == "gpu.memory_used" else (1, "base units")
        if curves:
            scaled = [[(x, y / scale) for x, y in curve] for curve in curves]
            yield _lines(scaled, unit).picture(f"{metric_title(metric)} in {place}", f"In {base}.")


def _scaling(plan: Plan, figures: Sequence[FigureRow]) -> Iterator[Picture]:
    ladders: dict[tuple[str, str], dict[float, float]] = {}
    for row in (row for row in figures if row.metric == "scaling.efficiency"):
        analysis = plan.analysis_of(row.metric, row.stage)
        if analysis and analysis.base and row.median is not None:
            base, own = (
                plan.nodes_in(s).count * plan.gpus_in(s) for s in (analysis.base, row.stage)
            )
            ladders.setdefault((analysis.mode or "", analysis.base), {base: 100})[own] = row.median
    for (mode, stage), points in ladders.items():
        plot = _lines([sorted(points.items())], "", [100])
        yield plot.picture(
            f"{mode} scaling efficiency (%)".strip().capitalize(),
            f"By GPUs, against {describe_stages(stage)}.",
        )


def _by_run(plan: Plan, row: FigureRow) -> Picture:
    rules = [
        r for r in plan.requirements_in(row.stage) if r.metric == row.metric and not r.relative_to
    ]
    bounds = [float(b.amount / unit_of(row.unit).factor) for r in rules for b in r.bounds.values()]
    values = row.values
    known = [*(one.value for one in values), *bounds]
    plot = Plot(min(known), max(known), height=110)
    for place, one in enumerate(values):
        across = (place + 0.5) / len(values)
        (plot.crosses if one.doubts else plot.dots)([(across, one.value)])
        plot.label(across, (one.place.run or "")[-(60 // len(values)) :])
    for bound in bounds:
        plot.bound(bound)
    return plot.picture(titled(row.title, row.unit), f"In {describe_stages(row.stage)}.")


def _nights(study: NightStudy, runs: Sequence[CountedRun]) -> Section:
    margin, pictures = study.analysis.margin, []
    bounds = [study.clean, *([study.clean * (1 + float(margin.amount) / 100)] if margin else [])]
    steps = [(number, night.step) for number, night in enumerate(study.nights, 1)]
    caption = "By night. Dashes are the clean median" + ", and the margin above it" * bool(margin)
    pictures.append(_lines([steps], "", bounds).picture("Median step (s)", f"{caption}."))
    latest = [
        *valid_in(runs, study.analysis.clean)[-1:],
        *valid_in(runs, study.analysis.stage)[-1:],
    ]
    lines, unit = _curves(latest, STEP_TIME)
    if len(lines) == 2:
        caption = "The latest clean run, and drawn over it the latest shared one."
        pictures.append(
            _lines(lines, unit, names=("clean", "shared")).picture("Step time (s)", caption)
        )
    return Section("Night by night", pictures)


def side_by_side(line: Line, names: Sequence[str]) -> Picture | None:
    """Only results that are ranked share an axis."""
    shown = [
        (name, cell) for name, cell in zip(names, line.cells, strict=True) if cell and cell.rank
    ]
    if not shown or len({cell.unit for _, cell in shown}) > 1:
        return None
    plot = Plot(min(c.span[0] for _, c in shown), max(c.span[1] for _, c in shown), height=120)
    labels, caption = [name[: 60 // len(shown)] for name, _ in shown], "Each dot is a run."
    if len(set(labels)) < len(labels):
        labels = list(ascii_uppercase[: len(shown)])
        for label, (name, _) in zip(labels, shown, strict=True):
            caption += f" {label} is {name}."
    for place, (_, cell) in enumerate(shown):
        across = (place + 0.5) / len(shown)
        plot.path(f"M{plot.at(across, cell.span[0])}V{plot.y(cell.span[1]):.1f}", COLOURS[0], 1)
        plot.dots([(across, value) for value in cell.values], COLOURS[0])
        plot.label(across, labels[place])
    return plot.picture(titled(line.title, shown[0][1].unit), caption)
