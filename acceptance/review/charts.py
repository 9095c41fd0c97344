"""The report's charts, as geometry for `report/chart.html`. None needs colour to be read."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from acceptance.trials.matrix import MatrixRow, problems_first
from evidence.rules.bounds import in_unit
from evidence.rules.circumstances import TRACED
from evidence.rules.summary import RunSummary, Trace

LEFT, RIGHT, TOP, BOTTOM = 46, 314, 8, 112
_MOST_OF_A_KIND = 8
#: With more cards than this, only the highest and lowest of them are drawn.
_MOST_LINES = 16
_TITLES = {"gpu.temperature": "Temperature", "gpu.sm_clock": "Clock", "gpu.power": "Power"}


@dataclass
class Chart:
    title: str
    caption: str
    low: float
    high: float
    #: SVG paths by their kind: `line`, `bound`, `dot` and `cross`.
    paths: dict[str, str] = field(default_factory=dict)
    ends: tuple[str, str] = ("", "")

    def __post_init__(self) -> None:
        span = self.high - self.low or abs(self.high) / 10 or 1
        power = 10 ** math.floor(math.log10(span / 3))
        self._step = next(power * n for n in (1, 2, 5, 10) if power * n >= span / 4)
        below = self.low - span / 20
        self.low = math.floor((max(below, 0) if self.low >= 0 else below) / self._step) * self._step
        self.high = math.ceil((self.high + span / 20) / self._step) * self._step

    def point(self, across: float, value: float) -> str:
        return f"{LEFT + across * (RIGHT - LEFT):.1f} {self._height(value):.1f}"

    def draw(self, kind: str, path: str) -> None:
        self.paths[kind] = self.paths.get(kind, "") + path

    @property
    def ticks(self) -> list[tuple[str, str]]:
        steps = range(round((self.high - self.low) / self._step) + 1)
        values = (round(self.low + n * self._step, 12) for n in steps)
        return [(f"{self._height(value):.1f}", f"{value:,.6g}") for value in values]

    def _height(self, value: float) -> float:
        return BOTTOM - (value - self.low) / (self.high - self.low) * (BOTTOM - TOP)


def for_report(rows: list[MatrixRow], runs: Sequence[RunSummary]) -> list[Chart]:
    values = [chart for row in problems_first(rows) if (chart := _values(row))]
    return [*values[:_MOST_OF_A_KIND], *list(_telemetry(runs))[:_MOST_OF_A_KIND]]


def _values(row: MatrixRow) -> Chart | None:
    if row.result is None or row.requirement.informational or row.requirement.equals:
        return None
    judged = [
        one for one in row.result.values if one.kind == "value" and one.unit == row.result.unit
    ]
    points = [(one.value, one.within) for one in judged if isinstance(one.value, int | float)]
    limits = (in_unit(bound.amount, row.result.unit) for bound in row.requirement.bounds.values())
    bounds = [bound for bound in limits if isinstance(bound, int | float)]
    everything = [*(value for value, _ in points), *bounds]
    if len(points) < 2 or len(set(everything)) < 2 or max(map(abs, everything)) > 1e100:
        return None
    unit = f" in {row.result.unit.replace('degC', '°C')}" if row.result.unit else ""
    caption = f"{len(points)} judged values{unit}. Dashes are a bound; a cross breaks one."
    chart = Chart(f"{row.result.id} {row.title}", caption, min(everything), max(everything))
    for place, (value, within) in enumerate(points):
        at = chart.point((place + 0.5) / len(points), value)
        chart.draw(
            *(("cross", f"M{at}m-3 -3l6 6m0 -6l-6 6") if within is False else ("dot", f"M{at}h.1"))
        )
    for bound in bounds:
        chart.draw("bound", f"M{chart.point(0, bound)}L{chart.point(1, bound)}")
    return chart


def _telemetry(runs: Sequence[RunSummary]) -> Iterator[Chart]:
    for stage in dict.fromkeys(run.run.stage for run in runs):
        for metric, title in _TITLES.items():
            traces = [
                t
                for run in runs
                if run.run.stage == stage
                for t in run.traces
                if t.metric == metric
            ]
            if traces and max(len(trace.highs) for trace in traces) > 1:
                unit = TRACED[metric].replace("degC", "°C")
                yield _lines(
                    f"{title} in stage {stage}", unit, traces, lowest=metric == "gpu.sm_clock"
                )


def _lines(title: str, unit: str, traces: Sequence[Trace], *, lowest: bool) -> Chart:
    longest = max(trace.step * len(trace.highs) for trace in traces)
    lines = [
        [((n + 0.5) * t.step / longest, v) for n, v in enumerate(t.lows if lowest else t.highs)]
        for t in traces
    ]
    caption = f"Each card's {'lowest' if lowest else 'highest'} reading in each stretch, in {unit}."
    if len(lines) > _MOST_LINES:
        columns: dict[float, list[float]] = {}
        for across, value in (point for line in lines for point in line):
            if value is not None:
                columns.setdefault(round(across, 2), []).append(value)
        lines = [[(x, pick(columns[x])) for x in sorted(columns)] for pick in (min, max)]
        caption = f"The highest and the lowest of {len(traces)} series, in {unit}."
    known = [value for line in lines for _, value in line if value is not None]
    # From zero, so that ordinary jitter does not look like a fault.
    chart = Chart(
        title,
        caption,
        min(known) if unit == "°C" else 0,
        max(known),
        ends=("0", f"{longest / 60:.3g} min"),
    )
    for line in lines:
        pen = "M"
        for across, value in line:
            if value is not None:
                # A lone reading between two holes is a dot.
                chart.draw("line", pen + chart.point(across, value) + "h.1" * (pen == "M"))
            pen = "M" if value is None else "L"
    return chart
