"""The readings behind a count."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from evidence.admission.admitted import AdmittedRun
from evidence.cards import Card
from evidence.columns import Coded, Groups
from evidence.doubts import Source
from evidence.measuring.choosing import chosen_by_value
from evidence.measuring.measure import Measurer
from evidence.observations import Value, plain
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan

#: These differ from one occurrence of an event to the next.
_OF_THE_MOMENT = ("message", "uptime", "record", "pid", "size", "placement", "bank")


class Counted(NamedTuple):
    """Like readings that went into a count, which an evaluation gives only as a number."""

    nodes: tuple[str, ...]
    card: Card | None
    labels: dict[str, str]
    value: Value
    times: int
    source: Source


def counted_readings(plan: Plan, rule: Requirement, run: AdmittedRun) -> Iterator[Counted]:
    measurer = Measurer(plan, rule, run)
    for sample in measurer.samples():
        sample = sample.take(chosen_by_value(sample, rule, measurer.findings) & sample.known)
        labels = {name: one for name, one in sample.labels.items() if name not in _OF_THE_MOMENT}
        outputs = sample.origins.map(lambda origin: origin.output)
        alike = Groups.by(
            outputs, sample.places, sample.texts, coded(sample.numbers), *labels.values()
        )
        for row, times in zip(alike.firsts.tolist(), alike.sizes().tolist(), strict=True):
            yield Counted(
                sample.subjects[row].nodes,
                sample.places[row].card,
                {name: text for name, column in labels.items() if (text := column[row])},
                plain(sample.value(row)),
                times,
                sample.source(row),
            )


def coded(numbers: np.ndarray) -> Coded[float]:
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    return Coded(codes, tuple(distinct.tolist()))
