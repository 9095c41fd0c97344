"""Reads the shape of a node's curves. What it finds explains a verdict, and never changes one."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce

import numpy as np

from evidence.measuring.timeline import (
    REASON,
    KernelEvent,
    Mask,
    Timeline,
    Values,
    quantile,
    stretches,
)
from evidence.views.explanations import KINDS, Observation, Outlier, describe

#: A clock this far under the node's usual one is a dip; a slow fall needs less to be noticed.
_DIP, _DECLINE = 0.93, 0.96
_IDLE, _SLOWED, _STARVED, _BUSY_CPU = 20, 75, 70, 90
_NEAR_SECONDS = 30
_THERMAL = ("sw_thermal", "hw_thermal")
_MOST_OUTLIERS = 20


class _Card:
    def __init__(self, timeline: Timeline, key: str) -> None:
        self.key, self._timeline = key, timeline
        self.clock = timeline.values(key, "gpu.sm_clock")
        self.heat = timeline.values(key, "gpu.temperature", "burn.temperature")
        self.use = timeline.values(key, "gpu.utilization")
        self.power = timeline.values(key, "gpu.power", "gpu.power_instant")
        self.replays = timeline.values(key, "pcie.replays")
        self.rate = timeline.values(key, "burn.rate", "train.throughput")

    def held_by(self, *reasons: str) -> Mask:
        held = (self._timeline.values(self.key, REASON + reason) > 0 for reason in reasons)
        return reduce(np.logical_or, held)

    @cached_property
    def working(self) -> Mask:
        if not np.isnan(self.use).all():
            return self.use >= _IDLE
        if not np.isnan(self.power).all():
            return self.power >= 0.35 * quantile(self.power, 0.95)
        return ~np.isnan(self.clock)

    @cached_property
    def at_its_limit(self) -> Mask:
        """By the card's own word, since each model has its own limit."""
        limit = self._timeline.constant(self.key, "gpu.slowdown_temperature") or np.nan
        margin = self._timeline.values(self.key, "gpu.thermal_margin")
        flagged = self._timeline.values(self.key, "gpu.thermal_violation") > 0
        return self.held_by(*_THERMAL) | (self.heat >= limit - 5) | (margin <= 3) | flagged


class Reader:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._cards = [_Card(timeline, key) for key in timeline.cards]
        lines = (timeline.line(key, "gpu.sm_clock", "gpu.utilization") for key in timeline.cards)
        interval = max((line.interval for line in lines if line), default=1)
        #: How many places of the grid one reading fills. One odd reading is no dip.
        self._sample = max(round(interval / timeline.step), 1)
        self._shortest = max(2 * self._sample, round(3 / timeline.step))
        self._cpu = timeline.values(None, "host.cpu_utilization")
        # The load's own start and end are no pause and no dip.
        self._span = np.zeros(len(timeline.grid), bool)
        working = np.flatnonzero(np.any([card.working for card in self._cards], axis=0))
        if len(working):
            self._span[working[0] + 2 * self._shortest : max(working[-1] - self._shortest, 0)] = (
                True
            )
        usual = [quantile(card.clock[self._span & card.working], 0.9) for card in self._cards]
        self._usual = quantile(np.array(usual))
        self._drops = {card: self._drops_of(card) for card in self._cards}

    def observations(self) -> list[Observation]:
        found = [one for card in self._cards for one in self._of_one_card(card)]
        explained = {key for one in found if one.kind != "power_cap" for key in one.cards}
        found += self._dips([card for card in self._cards if card.key not in explained])
        merged: dict[str, list[Observation]] = {}
        for one in sorted(found, key=lambda one: (list(KINDS).index(one.kind), one.start)):
            merged.setdefault(one.kind, []).append(one)
        return [self._joined(alike) for alike in merged.values()]

    def _joined(self, alike: Sequence[Observation]) -> Observation:
        first, cards = alike[0], tuple(dict.fromkeys(key for one in alike for key in one.cards))
        more = f" {len(cards) - len(first.cards)} more of its cards show the same."
        text = first.text + more * (len(cards) > len(first.cards))
        return Observation(first.kind, first.node, cards, first.start, text)

    def _seen(self, kind: str, cards: Sequence[_Card], place: int, text: str) -> Observation:
        timeline = self._timeline
        who = (
            timeline.names[cards[0].key].capitalize() if len(cards) == 1 else f"{len(cards)} cards"
        )
        keys = tuple(card.key for card in cards)
        return Observation(kind, timeline.node, keys, float(timeline.grid[place]), f"{who} {text}")

    def _seconds(self, places: int) -> str:
        seconds = places * self._timeline.step
        return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"

    def _low(self, card: _Card) -> Mask:
        return self._span & card.working & (card.clock < _DIP * self._usual)

    def _dipping(self, mask: Mask) -> list[slice]:
        return stretches(mask, bridge=self._sample, shortest=self._shortest)

    def _drops_of(self, card: _Card) -> list[slice]:
        """In its work rather than its clock."""
        slow = card.use < _SLOWED / 100 * quantile(card.use[self._span])
        slow |= card.rate < 0.9 * quantile(card.rate[self._span])
        return self._dipping(self._span & slow)

    def _of_one_card(self, card: _Card) -> Iterator[Observation]:
        for kind, held in (
            ("power_brake", brake := card.held_by("hw_power_brake")),
            # NVML sets `hw_slowdown` with the brake too.
            ("hardware_slowdown", card.held_by("hw_slowdown", "hw_thermal") & ~brake),
        ):
            if held.any():
                words = f"reported it for {self._seconds(int(held.sum()))}."
                yield self._seen(kind, [card], int(held.argmax()), words)
        yield from self._thermal(card)
        yield from self._work(card)
        limit = self._timeline.values(card.key, "gpu.power_limit")
        limit = np.where(
            np.isnan(limit), self._timeline.constant(card.key, "gpu.power_limit") or np.nan, limit
        )
        capped = self._span & (card.held_by("sw_power_cap") | (card.power >= 0.985 * limit))
        if self._span.any() and (share := capped.sum() / self._span.sum()) >= 0.5:
            words = f"ran at its power limit for {share:.0%} of the load."
            yield self._seen("power_cap", [card], int(capped.argmax()), words)

    def _thermal(self, card: _Card) -> Iterator[Observation]:
        places = np.flatnonzero(self._span & card.working & ~np.isnan(card.clock + card.heat))
        if len(places) < 20 * self._sample or card.held_by("hw_slowdown", "hw_power_brake").any():
            return
        falls = self._teeth(card, places)
        hot = [
            at
            for at in falls
            if card.at_its_limit[max(at - self._shortest, 0) : at + self._shortest].any()
        ]
        if len(hot) >= 4:
            words = (
                f"lost and regained its clock {len(hot)} times, at up to "
                f"{np.nanmax(card.heat):.0f} °C."
            )
            yield self._seen("sawtooth", [card], hot[0], words)
            return
        if card.clock[places].min() >= _DECLINE * card.clock[places].max():
            return
        windows = np.array_split(places, 16)
        clocks, heats = (
            np.array([quantile(v[w]) for w in windows]) for v in (card.clock, card.heat)
        )
        first, last = clocks[:2].max(), clocks[-3:].mean()
        fall = first - last
        between = np.count_nonzero((clocks < first - 0.1 * fall) & (clocks > last + 0.1 * fall))
        steady = between >= 2 and np.diff(clocks).max() < 0.35 * fall
        if last < _DECLINE * first and steady and heats[-3:].mean() >= heats[0] + 3:
            onset = windows[int(np.argmax(clocks < first - 0.1 * fall))][0]
            words = (
                f"sank from {first:,.0f} to {last:,.0f} MHz while it warmed from {heats[0]:.0f} to "
                f"{heats[-1]:.0f} °C."
            )
            yield self._seen("slow_decline", [card], int(onset), words)

    def _teeth(self, card: _Card, places: np.ndarray) -> list[int]:
        """Where its clock fell by a dip's depth from its last peak, and then came back."""
        depth, teeth = (1 - _DIP) * self._usual, []
        peak, trough, fell_at = -np.inf, np.inf, None
        sampled = places[:: self._sample]
        if np.ptp(card.clock[sampled]) < depth:
            return []
        for place, value in zip(sampled.tolist(), card.clock[sampled].tolist(), strict=True):
            if fell_at is None:
                peak = max(peak, value)
                if value < peak - depth:
                    fell_at, trough = place, value
            else:
                trough = min(trough, value)
                if value > trough + 0.8 * depth:
                    teeth.append(fell_at)
                    fell_at, peak = None, value
        return teeth

    def _work(self, card: _Card) -> Iterator[Observation]:
        for drop in self._drops[card]:
            length = self._seconds(drop.stop - drop.start)
            events = self._events_near(drop, card.key)
            if events and quantile(card.use[drop]) < _IDLE:
                words = f"stood still for {length}. {describe(events[0])}"
                yield self._seen("kernel_pause", [card], drop.start, words)
                break
            if (replays := self._rise(card.replays, drop)) >= max(
                3, 3 * self._usual_rise(card, drop)
            ):
                words = f"did less work for {length}, while its link replayed {replays:,.0f} times."
                yield self._seen("pcie_replays", [card], drop.start, words)
                break
        waiting = self._span & (card.use < _STARVED)
        share, cpu = waiting.sum() / max(self._span.sum(), 1), quantile(self._cpu[waiting])
        if share >= 0.2 and card.working.any() and cpu >= _BUSY_CPU:
            words = (
                f"was under {_STARVED} % busy for {share:.0%} of the load, with the CPU at "
                f"{cpu:.0f} %."
            )
            yield self._seen("starved", [card], int(waiting.argmax()), words)

    def _rise(self, counter: Values, during: slice) -> float:
        around = counter[max(during.start - self._shortest, 0) : during.stop + self._shortest]
        return quantile(around, 1) - quantile(around, 0)

    def _usual_rise(self, card: _Card, drop: slice) -> float:
        """What its link replays in that long at other times."""
        length, whole = int(drop.stop - drop.start), slice(0, len(card.replays))
        others = self._rise(card.replays, whole) - sum(
            self._rise(card.replays, d) for d in self._drops[card]
        )
        return max(others, 0) * length / max(len(card.replays) - length, 1)

    def _events_near(self, during: slice, card: str | None = None) -> list[KernelEvent]:
        grid = self._timeline.grid
        start, end = grid[during.start] - _NEAR_SECONDS, grid[during.stop - 1] + _NEAR_SECONDS
        near = [
            e for e in self._timeline.events if e.seconds is not None and start <= e.seconds <= end
        ]
        return sorted(near, key=lambda event: event.card != card)

    def _dips(self, unexplained: Sequence[_Card]) -> Iterator[Observation]:
        watched = [card for card in self._cards if not np.isnan(card.clock).all()]
        if len(watched) < 2 or not unexplained:
            return
        low = np.sum([self._low(card) for card in watched], axis=0)
        most = max(2, int(np.ceil(0.75 * len(watched))))
        if len(unexplained) >= most and (together := self._dipping(low >= most)):
            length = self._seconds(sum(one.stop - one.start for one in together))
            words = (
                f"lost over {1 - _DIP:.0%} of their clock at the same time, for {length} in all."
            )
            yield self._seen("shared_dip", unexplained, together[0].start, words)
        # Its neighbours must be at work, and at their usual clock, to be compared with.
        level = np.sum([c.working & (c.clock >= _DECLINE * self._usual) for c in watched], axis=0)
        for card in unexplained:
            if alone := self._dipping(self._low(card) & (level >= len(watched) / 2)):
                lowest = min(quantile(card.clock[one], 0) for one in alone)
                length = self._seconds(sum(one.stop - one.start for one in alone))
                words = (
                    f"fell to {lowest:,.0f} MHz for {length}, while others held "
                    f"{self._usual:,.0f} MHz."
                )
                yield self._seen("single_dip", [card], alone[0].start, words)

    def outliers(self) -> list[Outlier]:
        """The longest dips and drops, each with what else happened then."""
        marks = np.zeros((len(self._cards), len(self._timeline.grid)), bool)
        for row, card in zip(marks, self._cards, strict=True):
            for one in (*self._dipping(self._low(card)), *self._drops[card]):
                row[one] = True
        longest = sorted(stretches(np.any(marks, axis=0)), key=lambda one: one.start - one.stop)
        return [
            self._outlier(
                one, [c for row, c in zip(marks, self._cards, strict=True) if row[one].any()]
            )
            for one in sorted(longest[:_MOST_OUTLIERS], key=lambda one: one.start)
        ]

    def _outlier(self, during: slice, cards: Sequence[_Card]) -> Outlier:
        timeline = self._timeline

        def extreme(name: str, share: float) -> float:
            return quantile(np.concatenate([getattr(card, name)[during] for card in cards]), share)

        fell = [
            f"the clock to {extreme('clock', 0):,.0f} MHz"
            * any(self._low(c)[during].any() for c in cards),
            f"utilisation to {extreme('use', 0):.0f} %" * (extreme("use", 0) < _SLOWED),
        ]
        reasons = {
            n
            for c in cards
            for n in timeline.cards[c.key]
            if n.startswith(REASON) and c.held_by(n[len(REASON) :])[during].any()
        }
        replays = np.nansum([self._rise(card.replays, during) for card in cards])
        inlet = quantile(timeline.values(None, "host.inlet_temperature")[during], 1)
        readings = {
            "Up to {:.0f} °C": extreme("heat", 1),
            "Up to {:,.0f} W": extreme("power", 1),
            "CPU at {:.0f} %": quantile(self._cpu[during]),
            "Inlet at {:.0f} °C": inlet,
            "{:,.0f} PCIe replays": replays or np.nan,
        }
        meanwhile = (
            *(words.format(value) for words, value in readings.items() if not np.isnan(value)),
            *(f"Clock held by {name[len(REASON) :]}" for name in sorted(reasons)),
            *dict.fromkeys(describe(event).rstrip(".") for event in self._events_near(during)[:3]),
        )
        who = (
            ", ".join(timeline.names[card.key] for card in cards)
            if len(cards) < 4
            else f"{len(cards)} cards"
        )
        what = " and ".join(filter(None, fell)).replace(" to ", " fell to ", 1)
        text = f"On {who}, {what or 'the rate fell'}."
        start, end = timeline.grid[during.start], timeline.grid[during.stop - 1] + timeline.step
        return Outlier(
            timeline.node, tuple(c.key for c in cards), float(start), float(end), text, meanwhile
        )
