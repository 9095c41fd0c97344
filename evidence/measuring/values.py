"""Sorts readings into numbers in a fitting unit, texts, and what is neither."""

from dataclasses import replace
from functools import partial

import numpy as np

from evidence.admission.admitted import Origin
from evidence.columns import Coded, Groups
from evidence.doubts import Reason
from evidence.measuring.sample import Findings, Sample
from evidence.metrics import METRICS, metric_named
from evidence.metrics.spellings import plain_number, plain_word
from evidence.metrics.values import Value
from evidence.observations import plain
from evidence.plan.criteria import Criteria
from evidence.plan.requirement import Requirement
from evidence.units import unit_of

_TRUTHS = {"true": 1.0, "false": 0.0}


def in_comparable_units(sample: Sample, rule: Requirement) -> Sample:
    """Gives readings the unit that their tool left unsaid, and drops a tool's other rates."""
    metric, wanted = metric_named(rule.metric), rule.wanted_dimension

    def with_unit(origin: Origin) -> Origin:
        if metric.unit == "ratio" and origin.unit is None and wanted == "percent":
            return origin._replace(unit="ratio")
        if metric.unit == "IOPS" and origin.unit in (None, "IOPS") and wanted is not None:
            return origin._replace(unit="IOPS" if wanted else None)
        return origin

    sample = replace(sample, origins=sample.origins.map(with_unit))
    dimensions = sample.origins.map(lambda origin: unit_of(origin.unit).dimension)
    if rule.metric not in METRICS or metric.unit or len(dimensions.values) == 1:
        return sample
    # A log gives samples and tokens a second. The bound's unit says which is meant.
    if wanted is None and "tokens/s" in dimensions.values:
        wanted = "tokens/s"
    figures, fits = sample.figures(), dimensions.test(lambda dimension: dimension == wanted)
    return sample.take(fits | dimensions.test(lambda d: not d) | ~figures.having(fits)[figures.ids])


def numbers_and_texts(
    sample: Sample, rule: Requirement, findings: Findings
) -> tuple[Sample, Sample]:
    """Of known readings. The texts are each figure's distinct ones."""
    compares_text = rule.statistic in ("every", "last") and not (
        rule.bound_keys - {"equals"} or rule.has_spread or rule.across or rule.relative_to
    )
    words = [plain_word(level.equals) for level in rule.levels if level.equals]
    if words and not rule.limits:
        sample = _as_texts(sample, any(word in _TRUTHS for word in words))
    elif any(sample.texts.values) and (rule.limits or not compares_text):
        sample = _as_numbers(sample)
    sample = _comparable(sample, rule, findings)
    is_text = np.isnan(sample.numbers)
    texts = sample.take(is_text)
    if len(texts):
        words = texts.texts.map(plain_word)
        skipped = words.test(lambda word: word == "skip")
        findings.add(texts, skipped, Reason.NOT_TESTED, "the test was skipped")
        findings.mark(texts, words.test(lambda word: word == "warn"), is_warning=True)
        distinct = Groups.by(texts.figures(), texts.parts, words).firsts
        texts = texts.take(distinct[~skipped[distinct]])
    if not compares_text:
        for row in texts.figures().firsts:
            what = f"“{str(texts.texts[row])[:60]}” is not a number"
            findings.add(texts, np.array([row]), Reason.UNIT_MISMATCH, what, "Correct the file")
        texts = texts.take(np.zeros(0, np.intp))
    return _in_one_dimension(sample.take(~is_text), rule, findings), texts


def _comparable(sample: Sample, rule: Requirement, findings: Findings) -> Sample:
    """Without the readings that no list or version can be held against."""
    for level in (level for level in rule.levels if level.names_values):
        answers = sample.values().map(partial(_is_unclear, level))
        unclear = np.flatnonzero(answers.test(bool))
        for row in unclear[sample.take(unclear).figures().firsts].tolist():
            wanted = "a version" if level.bounds_versions else "comparable with the listed values"
            what = f"“{sample.shown(row)}” is not {wanted}"
            findings.add(
                sample, np.array([row]), Reason.UNIT_MISMATCH, what, "Correct the file or the plan"
            )
        if level is rule:
            sample = sample.take(~answers.test(bool))
    return sample


def _is_unclear(level: Criteria, value: Value | None) -> bool:
    return value is not None and plain_word(value) != "skip" and level.admits(value) is None


def _as_texts(sample: Sample, as_truths: bool) -> Sample:
    if np.isnan(sample.numbers).all():
        return sample

    def text(number: float) -> str:
        is_a_truth = as_truths and number in (0, 1)
        return str(bool(number)).lower() if is_a_truth else str(plain(number))

    distinct, codes = np.unique(sample.numbers, return_inverse=True)
    count = len(sample.texts.values)
    texts = Coded(
        np.where(np.isnan(sample.numbers), sample.texts.codes, codes + count),
        (*sample.texts.values, *map(text, distinct.tolist())),
    )
    return replace(sample, numbers=np.full(len(sample), np.nan), texts=texts)


def _as_numbers(sample: Sample) -> Sample:
    """True is 1, and `x16` is 16."""

    def number(text: str | None) -> float:
        if text in _TRUTHS:
            return _TRUTHS[text]
        given = plain_number(text) if text and text.strip()[:1] in "xXgG" else None
        return float(given.number) if given else np.nan

    numbers = np.where(np.isnan(sample.numbers), sample.texts.floats(number), sample.numbers)
    texts = sample.texts.map(lambda text: text if np.isnan(number(text)) else None)
    return replace(sample, numbers=numbers, texts=texts)


def _in_one_dimension(sample: Sample, rule: Requirement, findings: Findings) -> Sample:
    """That of the bounds, or else that of each figure's first number."""
    dimensions = sample.origins.map(lambda origin: unit_of(origin.unit).dimension)
    if (wanted := rule.wanted_dimension) is not None:
        fits = dimensions.test(lambda dimension: dimension == wanted)
        against = f"the bound of {rule.limits[0]}"
    elif len(dimensions.values) > 1:
        figures = sample.figures()
        fits = dimensions.codes == dimensions.codes[figures.firsts][figures.ids]
        against = "its other values"
    else:
        return sample
    units = sample.origins.map(lambda origin: origin.unit)
    for code, unit in enumerate(units.values) if not fits.all() else ():
        what = f"it is in {unit}" if unit else "it has no unit"
        rows = ~fits & (units.codes == code)
        findings.add(sample, rows, Reason.UNIT_MISMATCH, f"{what}, unlike {against}")
    return sample.take(fits)
