"""Chooses readings by their value. It never hides one that is unavailable or was skipped."""

from collections.abc import Sequence

import numpy as np

from evidence.columns import Coded, Mask
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.measuring.sample import Findings, Sample
from evidence.measuring.selection import fits_exception
from evidence.metrics.spellings import plain_word
from evidence.metrics.values import is_listed
from evidence.plan.requirement import VALUE, Requirement


def chooses_by_value(rule: Requirement) -> bool:
    return VALUE in rule.where or VALUE in rule.excepted


def chosen_by_value(sample: Sample, rule: Requirement, findings: Findings) -> Mask:
    """The rows that `where` and `except` keep, and those with no reading."""
    kept = np.ones(len(sample), bool)
    if VALUE in rule.excepted:
        rows = np.flatnonzero(fits_exception(sample, rule))
        answers = _answers(sample.take(rows), rule.excepted[VALUE], findings)
        kept[rows[answers.test(bool)]] = False
    if VALUE in rule.where:
        rows = np.flatnonzero(kept & sample.known)
        kept[rows] = on_the_list(sample.take(rows), rule.where[VALUE], findings)
    return kept


def on_the_list(sample: Sample, entries: Sequence[str], findings: Findings) -> Mask:
    """Of known readings. A test that was skipped might have given a listed value."""
    listed = _answers(sample, entries, findings).test(bool)
    skipped = sample.texts.test(lambda text: plain_word(text) == "skip")
    findings.add(sample, skipped & ~listed, Reason.NOT_TESTED, "the test was skipped")
    return listed


def _answers(sample: Sample, entries: Sequence[str], findings: Findings) -> Coded[bool | None]:
    answers = sample.values().map(lambda value: value is not None and is_listed(value, entries))
    what = f"its value cannot be compared with {name_some(entries)}"
    findings.add(sample, answers.test(lambda answer: answer is None), Reason.UNIT_MISMATCH, what)
    return answers
