"""`count`, `share` and `increase`."""

import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from evidence.admission.admitted import AdmittedOutput
from evidence.cards import Card, count_distinct
from evidence.columns import Coded, Groups, Mask, Rows, combined
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.measuring.choosing import chooses_by_value, on_the_list
from evidence.measuring.figures import Count, Figures, Tally
from evidence.measuring.parts import note_conflicts, parts_in_words, told_once
from evidence.measuring.sample import Findings, Sample
from evidence.measuring.selection import COUNTER_MARGIN_SECONDS
from evidence.measuring.statistics import Ranking, with_amounts, with_counts
from evidence.measuring.values import numbers_and_texts
from evidence.measuring.window import Window
from evidence.metrics import TOOL_ERROR, Kind, Metric, family, metric_named
from evidence.metrics.spellings import plain_word
from evidence.observations import Value, plain
from evidence.plan.requirement import Requirement
from evidence.units import elapsed

#: Several tools repeat these about one card. `count` takes each card once.
_CARD_FACTS = ("gpu.uuid", "gpu.model", "gpu.serial")
#: Like facts, these tell of a part that is there, and not of a test that was made.
_STATES_OF_PARTS = ("disk.status", "psu.health", "sensor.status")
#: A bus address in these events may be a switch's or a bridge's.
_OF_ANY_DEVICE = ("kernel.aer", "kernel.sxid", "kernel.mlx5", "kernel.link_flap")
_TOTALS = ("aggregated", "all clients", "mixed", "total", "all", "sum")
_DEVICE_LABELS = ("device", "interface", "lid", "src_guid")
_UNAVAILABLE = "the tool reports it as unavailable"
_SNAPSHOTS = ("before", None, "after")


def without_totals(sample: Sample) -> Sample:
    """A tool's own total, beside the parts that it adds up, would double a sum."""
    figures, has_card = sample.figures(), sample.places.test(lambda place: place.card)
    is_total = ~has_card & figures.having(has_card)[figures.ids]
    for column in sample.labels.values():
        is_total |= column.test(lambda text: plain_word(text) in _TOTALS)
    return sample.take(~is_total | ~figures.having(~is_total)[figures.ids])


def count(sample: Sample, is_chosen: Mask, window: Window, run: str, findings: Findings) -> Figures:
    """Of the readings whose value is chosen. A subject with no event at all gets no figure."""
    rule, metric = window.requirement, metric_named(window.requirement.metric)
    counted = sample.take(is_chosen)
    if _describes_parts(metric):
        counted = told_once(counted)
        if not is_chosen.all():
            note_conflicts(sample, is_chosen, findings)
    findings.add(counted, ~counted.known, Reason.UNAVAILABLE, _UNAVAILABLE)
    counted = counted.take(counted.known)
    figures = counted.figures()
    first = counted.as_values(run).take(figures.firsts)
    if metric.kind is Kind.EVENT:
        events = [_distinct_events(counted, rows, metric) for rows in figures.each()]
        return replace(
            with_counts(first, [some.total() for some in events]),
            details=Coded.of([in_words(some) for some in events]),
            event_cards=Coded.of([_uuids(counted, rows) for rows in figures.each()]),
        )
    sizes = figures.sizes().tolist()
    if metric.name in _CARD_FACTS:
        sizes = [_cards(counted, rows) for rows in figures.each()]
    found = with_counts(first, sizes)
    if not chooses_by_value(rule):
        return found
    if not rule.needs_some:
        return _naming(found, counted, "")
    # What falls short has its count of 0 here, where its `by` values and its parts are known.
    groups = sample.figures()
    none = groups.firsts[~groups.having(is_chosen)]
    none = none[sample.subjects.take(none).test(lambda subject: subject.tied)]
    zeros = with_counts(sample.as_values(run).take(none), [0] * len(none))
    return _naming(Figures.join([found, zeros]), sample.take(~is_chosen), "not counted: ")


def _describes_parts(metric: Metric) -> bool:
    return metric.kind is Kind.FACT or metric.name in _STATES_OF_PARTS


def _naming(figures: Figures, sample: Sample, lead: str) -> Figures:
    """With the parts that each figure has in the sample as its detail."""
    words = {
        (sample.subjects[rows[0]], sample.splits[rows[0]]): parts_in_words(sample, rows)
        for rows in sample.figures().each()
    }
    named = combined(figures.subjects, figures.splits).map(lambda key: words.get(key, ""))
    return replace(figures, details=named.map(lambda text: text and lead + text))


def share(sample: Sample, rule: Requirement, run: str, findings: Findings) -> Figures:
    """The percentage of each figure's known readings that are on the list `matching`."""
    if _describes_parts(metric_named(rule.metric)):
        note_conflicts(sample, on_the_list(sample, rule.matching, findings), findings)
        sample = told_once(sample)
    figures, matches = sample.figures(), on_the_list(sample, rule.matching, findings)
    hits = np.bincount(figures.ids[matches], minlength=len(figures)).tolist()
    pairs = list(zip(hits, figures.sizes().tolist(), strict=True))
    first = with_counts(sample.as_values(run).take(figures.firsts), hits)
    first = replace(
        first,
        citations=first.citations.map(lambda cited: cited._replace(unit="%")),
        details=Coded.of([f"{part:,} of {whole:,}" for part, whole in pairs]),
    )
    return with_amounts(first, [Fraction(100 * part, whole) for part, whole in pairs])


def _uuids(sample: Sample, rows: Rows) -> tuple[str, ...]:
    cards = (place.card for place in sample.places.take(rows).used() if place.card)
    return tuple(sorted({card.uuid for card in cards if card.uuid}))


def _cards(sample: Sample, rows: Rows) -> int:
    places = [place for place in sample.places.take(rows).used() if place.card]
    nodes = {place.node for place in places}
    cards = (count_distinct(p.card for p in places if p.card and p.node == node) for node in nodes)
    return sum(cards) or len(rows)


def _distinct_events(sample: Sample, rows: Rows, metric: Metric) -> Counter[str]:
    """How often each happened."""
    happened: Counter[str] = Counter()
    for _, times, words, _ in events_among(sample, rows, metric):
        happened[words] += times
    return happened


def events_among(
    sample: Sample, rows: Rows, metric: Metric
) -> Iterator[tuple[tuple[Any, ...], int, str, int]]:
    """Each event, how often it happened, its words and its first row.

    Only a time or an uptime shows that two files tell of one event. That comes last in it.
    """
    in_output: dict[AdmittedOutput, Counter[Any]] = defaultdict(Counter)
    told: dict[Any, tuple[str, int]] = {}
    uptimes = sample.label("uptime")
    parts = [sample.label(name) for name in ("sensor", "interface", "device", "slot")]
    cpus, causes = sample.label("cpu"), sample.label("cause")
    for row in rows.tolist():
        origin, place, value = sample.origins[row], sample.places[row], plain(sample.value(row))
        stamp = uptimes[row] or (round(sample.seconds[row]) if origin.timed else origin.output)
        # By bus address: the line that gives a card's UUID may be in one log only.
        card = place.card and (place.card.bus_id or place.card.key)
        part = next(filter(None, (column[row] for column in parts)), None)
        part = part or (cpus[row] and f"CPU {cpus[row]}")
        if metric.name == "kernel.edac":  # its value is only how many
            value = causes[row] or value
        event = (place.node, card, part, value, stamp)
        in_output[origin.output][event] += 1
        told.setdefault(event, (event_words(metric, value, part or place.card), row))
    for event, times in reduce(operator.or_, in_output.values()).items():
        yield event, times, *told[event]


def event_words(metric: Metric, value: Value, part: Card | str | None) -> str:
    """`Xid 48 on card 5`."""
    if metric.name == TOOL_ERROR:
        what = f"“{str(value)[:120]}”"
    elif value in ("true", "false"):
        what = metric.title
    elif isinstance(value, str):
        what = f"{metric.title} ({value.replace('_', ' ')[:60]})"
    else:
        what = f"{metric.title} {value}"
    if isinstance(part, Card) and metric.name in _OF_ANY_DEVICE and not part.uuid and part.bus_id:
        part = f"device {part.bus_id}"
    return f"{what} on {part}" if part else what


def in_words(events: Counter[str]) -> str:
    said = [what if times == 1 else f"{what} ({times:,} times)" for what, times in events.items()]
    return name_some(said, 4)


def increase(sample: Sample, window: Window, run: str, findings: Findings) -> Figures:
    """The largest rise among each subject's counters."""
    sample, rule = _in_order(sample, window), window.requirement
    allowed = float(rule.max_gap.amount) if rule.max_gap else None
    window.check_series(_as_one_log(sample), allowed, np.ones(len(sample), bool), findings)
    sample = numbers_and_texts(sample.take(sample.known), rule, findings)[0]
    sample = _without_unnamed_twins(sample, rule.metric, findings)
    counters = _counters(sample)
    ends = np.append(counters.firsts[1:], len(sample))[: len(counters)] - 1
    margin = elapsed(COUNTER_MARGIN_SECONDS)
    what = f"the counter needs a reading within {margin} of each end of the run"
    short = ~_spans_the_run(sample, counters.firsts, ends, window)
    remedy = "Add its output from before and after the run, in before/ and after/"
    findings.add(sample, counters.firsts[short], Reason.TOO_FEW_SAMPLES, what, remedy)
    values, rises, cited = sample.as_values(run), [Fraction()] * len(counters), ends.copy()
    changed = (np.diff(values.floats()) != 0) & (np.diff(counters.ids) == 0)
    for row in (np.flatnonzero(changed) + 1).tolist():
        if (rise := values.amount(row) - values.amount(row - 1)) > 0:
            rises[counters.ids[row]] += rise
            cited[counters.ids[row]] = row
        elif rise < 0:
            what = "the counter fell, so it was reset"
            findings.add(sample, np.array([row]), Reason.COUNTER_RESET, what)
    if window.stage.window:
        findings.tallies += _tallies(sample, values, counters.firsts, ends, rises)
    risen = with_amounts(values.take(cited), rises).take(ends > counters.firsts)
    figures = Groups.by(risen.subjects, risen.splits)
    return risen.take(Ranking(risen.floats(), figures).rows("max")[0])


def _tallies(
    sample: Sample, values: Figures, firsts: Rows, lasts: Rows, rises: Sequence[Fraction]
) -> Iterator[Tally]:
    for own in Groups.by(sample.subjects.take(firsts), sample.splits.take(firsts)).each():
        counts = []
        for counter in own.tolist():
            first, last = firsts[counter], lasts[counter]
            labels = sorted(f"{n}={one[first]}" for n, one in sample.labels.items() if one[first])
            key = " ".join((*map(str, sample.places[first].key), *labels))
            amounts = values.amount(first), values.amount(last), rises[counter]
            counts.append(Count(key, float(amounts[0]), float(amounts[1]), float(amounts[2])))
        row = lasts[own[0]]
        yield Tally(sample.subjects[row], sample.splits[row], values.citations[row], tuple(counts))


def _without_unnamed_twins(sample: Sample, metric: str, findings: Findings) -> Sample:
    """Readings of one moment that differ and name no device cannot be paired with later ones.

    The highest stands for them all, since some device's counter rose if that did.
    """
    if family(metric) not in ("ib", "nic", "disk") or not len(sample):
        return sample
    is_unnamed = sample.origins.test(lambda origin: not origin.timed)
    for name in _DEVICE_LABELS:
        is_unnamed = is_unnamed & sample.label(name).test(lambda text: not text)
    moments = Groups.by(_counters(sample), sample.origins.map(lambda o: o.output.snapshot))
    highest = Ranking(sample.numbers, moments).rows("max")[0][moments.ids]
    is_lower = is_unnamed & (sample.numbers < sample.numbers[highest])
    what = "several readings name no device, so those from before and after cannot be paired"
    remedy = "Put each output's command above it, such as `$ ethtool -S eth0`"
    findings.add(sample, is_lower, Reason.TOO_FEW_SAMPLES, what, remedy)
    return sample.take(~is_lower)


def _counters(sample: Sample) -> Groups:
    """Readings with no place in time follow each other only within one file."""
    is_placed = Coded(np.isnan(sample.seconds).view(np.uint8), (True, False))
    outputs = sample.origins.map(lambda origin: origin.output)
    files = Coded(np.where(is_placed.codes, outputs.codes + 1, 0), (None, *outputs.values))
    return Groups.by(sample.identities(), sample.subjects, files)


def _in_order(sample: Sample, window: Window) -> Sample:
    """Each counter's readings in turn, with snapshots at the run's ends and nothing beyond."""
    stages = _stages(sample)
    untimed = sample.origins.test(lambda origin: not origin.timed)
    at_ends = np.where(stages == 0, 0, window.end)
    sample = replace(sample, seconds=np.where(untimed & (stages != 1), at_ends, sample.seconds))
    same, is_placed = Groups.by(sample.identities(), sample.subjects), ~np.isnan(sample.seconds)
    sample = sample.take(is_placed | ~same.having(is_placed)[same.ids])
    counters = _counters(sample)
    order = np.lexsort((sample.lines, _stages(sample), sample.seconds, counters.ids))
    sample, ids = sample.take(order), counters.ids[order]
    follows, in_run = ids[1:] == ids[:-1], _stages(sample) == 1
    is_logged = in_run & sample.origins.test(lambda origin: origin.timed)
    too_early = np.append(follows & (sample.seconds[1:] <= 0) & in_run[1:], False)
    too_late = np.append(False, follows & (sample.seconds[:-1] >= window.end) & in_run[:-1])
    return sample.take(~(is_logged & (too_early | too_late)))


def _stages(sample: Sample) -> np.ndarray:
    """0 in before/, 1 in the run and 2 in after/."""
    return sample.origins.floats(lambda origin: _SNAPSHOTS.index(origin.output.snapshot))


def _as_one_log(sample: Sample) -> Sample:
    """A counter is one series, through all the files that read it."""
    return replace(sample, origins=sample.origins.map(lambda origin: origin._replace(log=0)))


def _spans_the_run(sample: Sample, firsts: Rows, lasts: Rows, window: Window) -> np.ndarray:
    first, last, stages = sample.seconds[firsts], sample.seconds[lasts], _stages(sample)
    opening, closing = stages[firsts], stages[lasts]
    spans: np.ndarray = (
        ((first < last) | ((opening == 0) & (closing == 2)))
        & (first <= COUNTER_MARGIN_SECONDS)
        & (last >= window.end - COUNTER_MARGIN_SECONDS)
        & (opening != 2)
        & (closing != 0)
    )
    return spans
