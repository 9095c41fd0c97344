"""Fast but wrong is not a pass: the failures that an output's own observations report."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from evidence.cards import CARD_LABELS
from evidence.metrics import TOOL_ERROR, Kind, metric_named
from evidence.metrics.spellings import plain_word
from evidence.observations import Batch, plain
from evidence.outputs import Problem, Severity

_NARROWING = ("node", "test", "collective", "sensor", *CARD_LABELS)


def reported_problems(batches: Iterable[Batch]) -> Iterator[Problem]:
    """The first error, failing status or count of wrong values for each node, card and test."""
    for batch in batches:
        metric = metric_named(batch.metric)
        if batch.metric != TOOL_ERROR and not metric.vouches_for:
            continue
        codes, values = pd.factorize(batch.values)
        severities = [_severity(batch.metric, plain(value)) for value in values]
        for severity in dict.fromkeys(filter(None, severities)):
            bad = batch.take(
                np.flatnonzero(np.array([*(s is severity for s in severities), False])[codes])
            )
            for observation in bad.take(bad.first_rows(_NARROWING)).observations():
                value, labels = observation["value"], observation["labels"]
                yield Problem(
                    severity,
                    str(value)[:200] if batch.metric == TOOL_ERROR else f"{metric.name} is {value}",
                    observation.get("line", 0),
                    metric.vouches_for or None,
                    {name: labels[name] for name in _NARROWING if name in labels},
                    reported_as=batch.metric,
                )


def _severity(metric: str, value: object) -> Severity | None:
    if metric == TOOL_ERROR:
        failed = bool(value)
    elif isinstance(value, str):
        if plain_word(value) == "warn":
            return Severity.WARNED
        failed = plain_word(value).startswith(("fail", "error"))
    elif metric_named(metric).kind is Kind.STATUS:
        failed = value is False
    else:
        failed = isinstance(value, int | float) and value > 0
    return Severity.FAILED if failed else None
