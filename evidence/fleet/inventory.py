"""What the nodes are made of, from stages that measure nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from evidence.fleet.context import context_of
from evidence.fleet.sheets import Device, Sheet
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import State

INVENTORY = "inventory"


def inventories(runs: Sequence[CountedRun], measured: Sequence[Sheet]) -> Iterator[Sheet]:
    """A sheet without measures for each stage that has none in `measured`.

    Often only such a stage names the driver and the GPU model. `runs` are in order of time.
    """
    covered = {sheet.stage for sheet in measured}
    stages: dict[str, list[CountedRun]] = defaultdict(list)
    for run in (run for run in runs if run.state is State.VALID and run.stage not in covered):
        stages[run.stage].append(run)
    for stage, own in stages.items():
        latest = {
            node: (run.id, context)
            for run in own
            for node, context in context_of(run.measured).items()
            if context and run.stands_for([node])
        }
        if not latest:
            continue
        nothing = np.empty((len(latest), 0))
        yield Sheet(
            stage=stage,
            kind=INVENTORY,
            at=max(run.measured.run.start for run in own),
            measures=[],
            devices=[Device(node, node, (node,)) for node in latest],
            values=nothing,
            spreads=nothing,
            failed=nothing.astype(bool),
            conditions=np.full((len(latest), 3), np.nan),
            runs=[name for name, _ in latest.values()],
            contexts=[context for _, context in latest.values()],
        )
