"""A node's telemetry, panel under panel on one time axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evidence.cards import in_order
from evidence.measuring.timeline import REASON, KernelEvent, Values, stretches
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
from evidence.views.tiles import Channel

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
_LONGEST_RAMP_SECONDS = 300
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
    #: Where each column lies, from 0 to 1.
    columns: Values
    #: The columns in which the run's load is neither starting nor ending.
    steady: slice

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


class _Band(NamedTuple):
    """A channel's lowest and highest reading in each column. NaN in a hole."""

    channel: Channel
    lows: Values
    highs: Values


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
    heading = f"Telemetry of {node} in run {study.run}"
    if not study.channels:
        return Section(heading)
    cards = in_order(channel.card for channel in study.channels if channel.card)
    colours = {card.key: COLOURS[n % len(COLOURS)] for n, card in enumerate(cards)}
    start, end = window or (0, study.length)
    middles, lows, highs = study.columns((start, end), columns)
    across = np.clip((middles - start) / (end - start), 0, 1)
    ramp = min(study.length / 20, _LONGEST_RAMP_SECONDS)
    steady = slice(*np.searchsorted(middles, [ramp, study.length - ramp]).tolist())
    axis = _Axis(start, end, study.warm_up, study.events, across, steady)
    bands: dict[str, list[_Band]] = {}
    for channel in study.channels:
        band = _Band(channel, lows[channel.row].astype(float), highs[channel.row].astype(float))
        bands.setdefault(channel.metric, []).append(band)
    power_limits = _distinct(bands.get("gpu.power_limit", []))
    pictures: list[Picture] = []
    for title, metrics, note in (panel for panel in PANELS if not only or panel[0] in only):
        own = next((bands[metric] for metric in metrics if metric in bands), [])
        bounds: Sequence[float] = ()
        if limits:
            bounds, note = limits, "Dashes are the requirement's limit."
        elif title == "Temperature" and (bounds := study.limits):
            note = "Dashes are the slowdown temperature that the cards report."
        elif title.startswith("Power") and power_limits:
            bounds = power_limits[-8:]
            note += " Dashes are the power limit."
        if picture := _panel(title, note, own, bounds, axis, colours, is_first=not pictures):
            pictures.append(picture)
    pictures += filter(None, [_reasons(bands, axis, colours)])
    lead = (
        "Each line passes through the lowest and the highest reading at every point, so no dip "
        "is hidden."
    )
    lead += " Warm-up is shaded." * (study.warm_up > axis.start)
    legend = [(str(card).capitalize(), colours[card.key]) for card in cards]
    return Section(heading, pictures, lead, legend)


def _distinct(bands: Sequence[_Band]) -> list[float]:
    """Their values above zero, in order."""
    values = np.unique([(band.lows, band.highs) for band in bands])
    return [float(value) for value in values[values > 0]]


def _panel(
    title: str,
    note: str,
    bands: Sequence[_Band],
    bounds: Sequence[float],
    axis: _Axis,
    colours: dict[str, str],
    *,
    is_first: bool,
) -> Picture | None:
    shown = [band for band in bands if not np.isnan(band.lows).all()]
    if not shown:
        return None
    unit = in_words(bands[0].channel.unit)
    lowest = min(float(np.nanmin(band.lows)) for band in shown)
    highest = max(float(np.nanmax(band.highs)) for band in shown)
    # From zero, so that ordinary jitter does not look like a fault.
    lowest = min([lowest, *bounds]) if unit == "°C" else min(0, lowest)
    plot = Plot(lowest, max([highest, *bounds]), WIDTH, 130)
    for band in shown:
        card = band.channel.card
        plot.path(_steps(plot, axis, band), colours[card.key] if card else INK)
    for value in bounds:
        plot.bound(value)
    zoom = axis.draw(plot, name_events=is_first)
    if len(bands) > 1:
        note = f"{_name_the_extreme(plot, axis, shown, unit)} {note}"
    return plot.picture(f"{title} ({unit})" if unit else title, note.strip(), zoom)


def _steps(plot: Plot, axis: _Axis, band: _Band) -> str:
    """A path through each column's highest and lowest reading, which breaks at a hole."""
    xs, tops, bottoms = plot.xs(axis.columns), plot.ys(band.highs), plot.ys(band.lows)
    pieces = []
    for part in stretches(~np.isnan(band.lows)):
        x, top, bottom = xs[part], tops[part], bottoms[part]
        # Of a level stretch, only the ends are needed.
        is_level = (top[1:] == top[:-1]) & (bottom[1:] == top[1:]) & (bottom[:-1] == top[:-1])
        kept = np.ones(len(x), bool)
        kept[1:-1] = ~(is_level[1:] & is_level[:-1])
        points = zip(x[kept].tolist(), top[kept].tolist(), bottom[kept].tolist(), strict=True)
        pieces.append("M{:g} {:g}V{:g}".format(*next(points)))
        pieces += [
            f"L{at:g} {high:g}" if high == low else f"L{at:g} {high:g}V{low:g}"
            for at, high, low in points
        ]
    return "".join(pieces)


def _name_the_extreme(plot: Plot, axis: _Axis, bands: Sequence[_Band], unit: str) -> str:
    """The warmest card, or else the lowest, away from the run's ends. Returns words for it."""
    inner, is_heat = axis.steady, unit == "°C"
    values = np.array([(band.highs if is_heat else band.lows)[inner] for band in bands])
    if np.isnan(values).all():
        return ""
    value = float(np.nanmax(values) if is_heat else np.nanmin(values))
    rows, columns = np.nonzero(values == value)
    cards = [str(bands[row].channel.card or "the host") for row in np.unique(rows)]
    if len(cards) == 1:
        plot.name_line(axis.columns[inner][columns[-1 if is_heat else 0]], value, cards[0])
    word, card = ("Highest", max(cards)) if is_heat else ("Lowest", min(cards))
    return f"{word}: {card}, at {value:,.6g} {unit}."


def _reasons(bands: dict[str, list[_Band]], axis: _Axis, colours: dict[str, str]) -> Picture | None:
    reported = {
        metric: [(band.channel.card, band.highs > 0) for band in own if band.channel.card]
        for metric, own in bands.items()
        if metric.startswith(REASON)
    }
    if not any(reported.values()):
        return None
    plot, parts, top = Plot(0, 1, WIDTH), [], 2.0
    xs = plot.xs(axis.columns)
    for metric, marks in reported.items():
        held = [(card, xs[is_held].tolist()) for card, is_held in marks if is_held.any()]
        if held:
            who = ", ".join(card.index or card.key[-4:] for card, _ in held)
            [reason] = chosen_by(metric, {"reason": [metric.removeprefix(REASON)]}, "or")
            parts.append(text(plot.x(0), top + 10, f"{capital(reason)} (card {who})", "start"))
            top += 13
        for card, places in held:
            steps = "".join(f"M{x:g} {top:g}v3" for x in places)
            parts.append(f'<path d="{steps}" stroke="{colours[card.key]}" stroke-width="2"/>')
            top += 4
    parts = parts or [
        text(plot.x(0), 14, "No card reported being held down by power or heat.", "start")
    ]
    title = "What held the clocks down"
    return Picture(title, "", svg(title, WIDTH, max(top + 4, 22), parts), wide=True)
