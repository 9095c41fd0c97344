"""A node's telemetry, panel under panel on one time axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evidence.cards import Card, in_order
from evidence.measuring.timeline import REASON, KernelEvent
from evidence.plan.label_words import chosen_by
from evidence.plan.wording import capital
from evidence.views.pictures.drawing import (
    COLOURS,
    INK,
    Picture,
    Plot,
    Section,
    in_words,
    svg,
    text,
)
from evidence.views.study import Study
from evidence.views.traces import Trace

WIDTH = 900
#: Each panel's title, its metrics (the first that is there is drawn), and a note.
PANELS = (
    ("Temperature", ("gpu.temperature", "burn.temperature"), ""),
    ("Memory temperature", ("gpu.memory_temperature",), ""),
    ("Clock", ("gpu.sm_clock",), ""),
    ("Memory clock", ("gpu.memory_clock",), ""),
    ("Power, averaged", ("gpu.power",), "Newer NVIDIA cards average it over a second."),
    ("Power, instantaneous", ("gpu.power_instant",), ""),
    ("Utilisation", ("gpu.utilization",), "Averaged by the driver over its sampling period."),
    ("Workload rate", ("burn.rate", "train.throughput"), "Placed by progress if it has no times."),
    ("Host CPU", ("host.cpu_utilization",), ""),
    ("Inlet temperature", ("host.inlet_temperature",), ""),
)
ESSENTIAL = ("Temperature", "Clock")
_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 43200, 86400)


def clock_time(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


@dataclass(frozen=True)
class _Axis:
    start: float
    end: float
    warm_up: float
    events: Sequence[KernelEvent]
    #: How many columns a line is thinned to.
    columns: int

    def across(self, seconds: float) -> float:
        return min(max((seconds - self.start) / (self.end - self.start), 0), 1)

    def draw(self, plot: Plot, *, name_events: bool = False) -> str:
        """Returns the attributes by which a page zooms."""
        step = next(
            (s for s in _STEPS if (self.end - self.start) / s <= 9), (self.end - self.start) / 6
        )
        for number in range(int(-(-self.start // step)), int(self.end // step) + 1):
            plot.label(self.across(number * step), clock_time(number * step))
        if self.warm_up > self.start:
            plot.shade(0, self.across(self.warm_up))
        named = -1.0
        for event in sorted(
            (e for e in self.events if e.seconds is not None), key=lambda e: e.seconds or 0
        ):
            if event.seconds is not None and self.start <= event.seconds <= self.end:
                across = self.across(event.seconds)
                has_room = name_events and across > named + 0.1
                words = f"{event.metric.removeprefix('kernel.').capitalize()} {event.code}"
                plot.mark(across, words * has_room)
                named = across if has_room else named
        edges = f"{plot.x(0) / WIDTH:.4f} {plot.x(1) / WIDTH:.4f}"
        return f'data-zoom="{self.start:g} {self.end:g} {edges}"'

    def extremes(self, trace: Trace) -> Iterator[tuple[float, float, float] | None]:
        """Each column's place, lowest and highest reading; None for a hole."""
        first = max(int((self.start - trace.start) / trace.step), 0)
        last = min(int(-(-(self.end - trace.start) // trace.step)), len(trace.lows))
        size = max(-(-(last - first) // self.columns), 1)
        for at in range(first, last, size):
            lows = [value for value in trace.lows[at : at + size] if value is not None]
            highs = [value for value in trace.highs[at : at + size] if value is not None]
            middle = self.across(trace.start + (at + size / 2) * trace.step)
            yield (middle, min(lows), max(highs)) if lows else None


def section(
    study: Study,
    node: str,
    window: tuple[float, float] | None = None,
    *,
    only: Sequence[str] = (),
    columns: int = 600,
    limits: Sequence[float] = (),
) -> Section:
    """`limits` are a requirement's, for a single panel."""
    traces = [trace for trace in study.traces if trace.node == node and len(trace.lows) > 1]
    cards = in_order(trace.card for trace in traces if trace.card)
    colours = {card.key: COLOURS[n % len(COLOURS)] for n, card in enumerate(cards)}
    start, end = window or (0, max(study.length, 1))
    axis = _Axis(start, end, study.warm_up, study.events.get(node, ()), columns)
    power_limits = [t for t in traces if t.metric == "gpu.power_limit"]
    pictures: list[Picture] = []
    for title, metrics, note in (panel for panel in PANELS if not only or panel[0] in only):
        own = next(filter(None, ([t for t in traces if t.metric == m] for m in metrics)), [])
        bounds: Sequence[float] = ()
        if limits:
            bounds, note = limits, "Dashes are the requirement's limit."
        elif title == "Temperature" and (bounds := study.limits.get(node, ())):
            note = "Dashes are the slowdown temperature that the cards report."
        elif title.startswith("Power") and power_limits:
            bounds = sorted({v for t in power_limits for v in (*t.lows, *t.highs) if v})[-8:]
            note += " Dashes are the power limit."
        if picture := _panel(title, note, own, bounds, axis, colours, is_first=not pictures):
            pictures.append(picture)
    pictures += filter(None, [_reasons(traces, cards, axis, colours)])
    lead = (
        "Each line passes through the lowest and the highest reading at every point, so no dip "
        "is hidden."
    )
    lead += " Warm-up is shaded." * (study.warm_up > axis.start)
    legend = [(str(card).capitalize(), colours[card.key]) for card in cards]
    return Section(f"Telemetry of {node} in run {study.run}", pictures, lead, legend)


def _panel(
    title: str,
    note: str,
    traces: Sequence[Trace],
    bounds: Sequence[float],
    axis: _Axis,
    colours: dict[str, str],
    *,
    is_first: bool,
) -> Picture | None:
    lines = [(trace, list(axis.extremes(trace))) for trace in traces]
    known = [value for _, line in lines for column in line if column for value in column[1:]]
    if not known:
        return None
    unit = in_words(traces[0].unit)
    # From zero, so that ordinary jitter does not look like a fault.
    lowest = min([*known, *bounds]) if unit == "°C" else min(0, *known)
    plot = Plot(lowest, max([*known, *bounds]), WIDTH, 130)
    for trace, line in lines:
        steps, pen = [], "M"
        for column in line:
            if column:
                across, low, high = column
                steps.append(
                    f"{pen}{plot.at(across, high)}"
                    + (f"V{plot.y(low):.1f}" if low < high or pen == "M" else "")
                )
            pen = "L" if column else "M"
        plot.path("".join(steps), colours[trace.card.key] if trace.card else INK)
    for value in bounds:
        plot.bound(value)
    zoom = axis.draw(plot, name_events=is_first)
    if len(lines) > 1:
        pick, side, word = (max, 2, "Highest") if unit == "°C" else (min, 1, "Lowest")
        ends = [
            (c[side], str(t.card), c[0])
            for t, line in lines
            for c in line[len(line) // 20 : -len(line) // 20]
            if c
        ]
        if extreme := pick(ends, default=None):
            value, card, across = extreme
            note = f"{word}: {card}, at {value:,.6g} {unit}. {note}"
            if all(other == card for reached, other, _ in ends if reached == value):
                plot.name_line(across, value, card)
    return plot.picture(f"{title} ({unit})" if unit else title, note.strip(), zoom)


def _reasons(
    traces: Sequence[Trace], cards: Sequence[Card], axis: _Axis, colours: dict[str, str]
) -> Picture | None:
    reported = [trace for trace in traces if trace.metric.startswith(REASON) and trace.card]
    if not reported:
        return None
    plot, parts, top = Plot(0, 1, WIDTH), [], 2.0
    for metric in dict.fromkeys(trace.metric for trace in reported):
        held = [
            (trace.card, places)
            for trace in reported
            if trace.metric == metric and trace.card
            if (
                places := [column[0] for column in axis.extremes(trace) if column and column[2] > 0]
            )
        ]
        if held:
            who = ", ".join(card.index or card.key[-4:] for card, _ in held)
            [reason] = chosen_by(metric, {"reason": [metric.removeprefix(REASON)]}, "or")
            parts.append(text(plot.x(0), top + 10, f"{capital(reason)} (card {who})", "start"))
            top += 13
        for card, places in held:
            steps = "".join(f"M{plot.x(across):.1f} {top:.0f}v3" for across in places)
            parts.append(f'<path d="{steps}" stroke="{colours[card.key]}" stroke-width="2"/>')
            top += 4
    parts = parts or [
        text(plot.x(0), 14, "No card reported being held down by power or heat.", "start")
    ]
    title = "What held the clocks down"
    return Picture(title, "", svg(title, WIDTH, max(top + 4, 22), parts), wide=True)
