"""`count` and `increase`: the two statistics that also read a run's snapshots."""

import operator
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from evidence.admission.admitted import AdmittedOutput
from evidence.cards import Card, count_distinct
from evidence.columns import Coded, Groups, Rows
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.measuring.figures import Figures
from evidence.measuring.sample import Findings, Sample
from evidence.measuring.selection import COUNTER_MARGIN_SECONDS
from evidence.measuring.statistics import Ranking, with_amounts, with_counts
from evidence.measuring.values import numbers_and_texts
from evidence.measuring.window import Window
from evidence.metrics import TOOL_ERROR, Kind, Metric, metric_named
from evidence.metrics.spellings import plain_word
from evidence.observations import Value, plain
from evidence.units import elapsed

#: Several tools repeat these about one card. `count` takes each card once.
_CARD_FACTS = ("gpu.uuid", "gpu.model", "gpu.serial")
_TOTALS = ("aggregated", "all clients", "mixed", "total", "all", "sum")
_SNAPSHOTS = ("before", None, "after")


def told_once(sample: Sample) -> Sample:
    """Each part's readings from one output and one moment. A known reading is preferred."""
    parts = Groups.by(sample.identities(), sample.subjects)
    told = Ranking((~sample.known).astype(np.float64), parts).rows("min")[0][parts.ids]
    outputs, seconds = sample.origins.map(lambda origin: origin.output).codes, sample.seconds
    return sample.take((outputs == outputs[told]) & ~(np.abs(seconds - seconds[told]) > 0))


def without_totals(sample: Sample) -> Sample:
    """A tool's own total, beside the parts that it adds up, would double a sum."""
    figures, has_card = sample.figures(), sample.places.test(lambda place: place.card)
    is_total = ~has_card & figures.having(has_card)[figures.ids]
    for column in sample.labels.values():
        is_total |= column.test(lambda text: plain_word(text) in _TOTALS)
    return sample.take(~is_total | ~figures.having(~is_total)[figures.ids])


def count(sample: Sample, window: Window, run: str, findings: Findings) -> Figures:
    metric = metric_named(window.requirement.metric)
    findings.add(sample, ~sample.known, Reason.UNAVAILABLE, "the tool reports it as unavailable")
    sample = sample.take(sample.known)
    figures = sample.figures()
    first = sample.as_values(run).take(figures.firsts)
    if metric.kind is Kind.EVENT:
        events = [_distinct_events(sample, rows, metric) for rows in figures.each()]
        return replace(
            with_counts(first, [some.total() for some in events]),
            details=Coded.of([_in_words(some) for some in events]),
            event_cards=Coded.of([_uuids(sample, rows) for rows in figures.each()]),
        )
    if metric.name in _CARD_FACTS:
        return with_counts(first, [_cards(sample, rows) for rows in figures.each()])
    return with_counts(first, figures.sizes().tolist())


def _uuids(sample: Sample, rows: Rows) -> tuple[str, ...]:
    cards = (place.card for place in sample.places.take(rows).used() if place.card)
    return tuple(sorted({card.uuid for card in cards if card.uuid}))


def _cards(sample: Sample, rows: Rows) -> int:
    places = [place for place in sample.places.take(rows).used() if place.card]
    nodes = {place.node for place in places}
    cards = (count_distinct(p.card for p in places if p.card and p.node == node) for node in nodes)
    return sum(cards) or len(rows)


def _distinct_events(sample: Sample, rows: Rows, metric: Metric) -> Counter[str]:
    """How often each happened. Only a time or an uptime shows that two files tell of one event."""
    in_output: dict[AdmittedOutput, Counter[Any]] = defaultdict(Counter)
    words: dict[Any, str] = {}
    uptimes = sample.label("uptime")
    for row in rows.tolist():
        origin, place, value = sample.origins[row], sample.places[row], plain(sample.value(row))
        stamp = uptimes[row] or (round(sample.seconds[row]) if origin.timed else origin.output)
        # By bus address: the line that gives a card's UUID may be in one log only.
        event = (place.node, place.card and (place.card.bus_id or place.card.key), value, stamp)
        in_output[origin.output][event] += 1
        words.setdefault(event, _event_words(metric, value, place.card))
    happened: Counter[str] = Counter()
    for event, times in reduce(operator.or_, in_output.values()).items():
        happened[words[event]] += times
    return happened


def _event_words(metric: Metric, value: Value, card: Card | None) -> str:
    """`Xid 48 on card 5`."""
    if metric.name == TOOL_ERROR:
        what = f"“{str(value)[:120]}”"
    elif value in ("true", "false"):
        what = metric.title
    elif isinstance(value, str):
        what = f"{metric.title} ({value.replace('_', ' ')[:60]})"
    else:
        what = f"{metric.title} {value}"
    return f"{what} on {card}" if card else what


def _in_words(events: Counter[str]) -> str:
    said = [what if times == 1 else f"{what} ({times:,} times)" for what, times in events.items()]
    return name_some(said, 4)


def increase(sample: Sample, window: Window, run: str, findings: Findings) -> Figures:
    """The largest rise among each subject's counters."""
    sample, rule = _in_order(sample, window), window.requirement
    allowed = float(rule.max_gap.amount) if rule.max_gap else None
    window.check_series(_as_one_log(sample), allowed, np.ones(len(sample), bool), findings)
    sample = numbers_and_texts(sample.take(sample.known), rule, findings)[0]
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
    risen = with_amounts(values.take(cited), rises).take(ends > counters.firsts)
    figures = Groups.by(risen.subjects, risen.splits)
    return risen.take(Ranking(risen.floats(), figures).rows("max")[0])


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
