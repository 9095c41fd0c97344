"""What a table, or a plan's pattern, says of itself beside its figures."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evidence.formats.reader import Collector
from evidence.metrics import family
from evidence.metrics.spellings import plain_word
from evidence.observations import Batch
from evidence.outputs import Coverage, Severity

HOST_LABELS = ("node", "host", "hostname")
STATUS_LABELS = (
    "status",
    "result",
    "outcome",
    "verdict",
    "pass/fail",
    "passed",
    "test_result",
    "test_status",
)
LOSS = "train.loss"

#: These number the rows of one series, and a failure in any of them bears on all.
_NUMBERING = ("step", "sample", "progress", "epoch", "iteration")
_STATUSES = {
    Severity.FAILED: re.compile(
        r"fail|err(?:or)?\b|errored|fatal|crash|abort|kill|cancel|time[d _-]*out|invalid|oom\b"
        r"|n(?:ot[ _-]?)?ok\b|not pass"
    ),
    Severity.WARNED: re.compile("warn"),
    Severity.SKIPPED: re.compile("skip|not[ _-]tested|incomplete"),
}


def coverage(found: Collector) -> Coverage:
    """Call it once all rows are collected."""
    _report_statuses(found.batches(), found)
    return Coverage(
        hosts=found.hosts(HOST_LABELS),
        cards=found.cards(HOST_LABELS),
        span=found.span(),
        ending=found.ending(has_closing=False),
        problems=found.problems(),
    )


def report_lost_loss(
    values: NDArray[Any], lines: NDArray[Any], says_nan: NDArray[np.bool_], found: Collector
) -> None:
    """Training that has diverged runs as fast as ever, or faster."""
    if values.dtype != np.float64:
        return
    real = np.flatnonzero(~np.isnan(values))
    lost = says_nan.copy()
    if len(real):
        lost[: real[0]] = False  # the first steps in half precision may overflow
        # pandas writes NaN as an empty cell, but so does a job that logs every tenth loss.
        if len(values) - real[-1] > max(2, np.diff(real, prepend=-1).max()):
            lost[real[-1] + 1 :] = True
    if lost.any():
        line = int(lines[lost.argmax()])
        found.problem(Severity.FAILED, "the loss is not a number", line=line, metrics=["train"])


def _report_statuses(batches: Iterable[Batch], found: Collector) -> None:
    metrics: dict[tuple[Any, ...], set[str]] = defaultdict(set)
    first: dict[tuple[Any, ...], tuple[int, str]] = {}
    for batch in batches:
        subject = [name for name in batch.labels if name not in (*STATUS_LABELS, *_NUMBERING)]
        for name in (name for name in STATUS_LABELS if name in batch.labels):
            severities = {word: _severity(word) for (word,) in batch.distinct_labels([name])}
            if not any(severities.values()):
                continue
            for row in batch.take(batch.first_rows([name, *subject])).observations():
                labels = row["labels"]
                if severity := severities[labels.get(name)]:
                    key = (severity, tuple((k, labels[k]) for k in subject if k in labels))
                    is_failed = severity is Severity.FAILED
                    metrics[key].add(family(batch.metric) if is_failed else batch.metric)
                    first.setdefault(key, (row["line"], f"its {name} is {labels[name][:60]}"))
    for key, (line, text) in first.items():
        found.problem(key[0], text, line=line, metrics=metrics[key], labels=dict(key[1]))


def _severity(status: str | None) -> Severity | None:
    word = plain_word(status or "")
    if status == "false":
        return Severity.FAILED
    return next((severity for severity, words in _STATUSES.items() if words.match(word)), None)
