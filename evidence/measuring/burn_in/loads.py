"""When a node was under load in one run, finely enough to be cut at a window's end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from evidence.admission.admitted import AdmittedRun
from evidence.measuring import validity
from evidence.measuring.burn_in.uptime import Load, Uptime
from evidence.measuring.timeline import Timeline, stretches
from evidence.measuring.timelines import Timelines
from evidence.plan.schema import Plan
from evidence.spans import milliseconds

#: A load that comes and goes is summed up in about so many pieces.
_MOST_PIECES = 50


def with_loads(plan: Plan, run: AdmittedRun, uptimes: Sequence[Uptime]) -> tuple[Uptime, ...]:
    stage = run.description.stage
    timelines = Timelines(run, plan.stages[stage], validity.INPUTS[validity.LOAD], uptimes).by_node
    loads = {node: tuple(_loads(one, plan.gpus_in(stage))) for node, one in timelines.items()}
    return tuple(replace(one, loads=loads.get(one.node, ())) for one in uptimes)


def _loads(timeline: Timeline, gpus: int) -> Iterator[Load]:
    if (loaded := validity.under_load(timeline, gpus)) is None:
        return
    for stretch in stretches(timeline.is_measured):
        changes = stretch.start + 1 + np.flatnonzero(np.diff(loaded[stretch]))
        edges = [stretch.start, *changes[:: len(changes) // _MOST_PIECES + 1], stretch.stop]
        for start, end in pairwise(edges):
            places = start, end, np.count_nonzero(loaded[start:end])
            yield Load(*(milliseconds(float(one) * timeline.step) for one in places))
