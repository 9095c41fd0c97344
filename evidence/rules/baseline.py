"""The accepted results that later runs are held against."""

from collections.abc import Iterable, Sequence

from evidence.plan.schema import Plan
from evidence.rules.standing import Standing, standings
from evidence.rules.summary import RunSummary
from evidence.runs.record import BaselineFor, Record

#: Accepted runs, with the record under which they were accepted.
Layer = tuple[Sequence[RunSummary], Record | None]


def accepted(plan: Plan, layers: Iterable[Layer]) -> list[Standing]:
    """A later layer takes the place of earlier ones, for its nodes in the stages that it ran."""
    runs: list[Standing] = []
    for summaries, record in layers:
        own = standings(plan, summaries, record, voided=())
        named = [name for entry in (record or Record()).all(BaselineFor) for name in entry.nodes]
        only = frozenset(plan.host_names.spelt(name) for name in named)
        covered: dict[str, set[str]] = {}
        for run in (run for run in own if run.judged):
            run.only = only
            covered.setdefault(run.stage, set()).update(only & {*run.nodes} if only else run.nodes)
        for earlier in runs:
            earlier.repaired |= covered.get(earlier.stage, set())
        runs += own
    return runs
