"""Joins what a requirement's bounds say of its values with what its `warn` says of them."""

from collections.abc import Sequence
from typing import Any

from evidence.judging.bounds import Judged
from evidence.plan.requirement import Requirement


def with_warnings(
    rule: Requirement, by_bounds: Sequence[Judged], by_warning: Sequence[Judged]
) -> list[Judged]:
    """A failure always stands. A value that breaks only `warn` is within its bounds, and warned."""

    def figure(one: Judged) -> tuple[Any, ...]:
        row = one.row
        split = tuple(row.labels.get(name) for name in rule.by)
        return (row.kind, split) if row.kind == "across" else (row.kind, row.run, row.subject)

    failed = {figure(one) for one in by_bounds if one.row.within is False}
    held = {figure(one) for one in by_bounds if one.row.within}
    added = []
    for one in (one for one in by_warning if figure(one) not in failed):
        if one.row.within is False:
            row = one.row.model_copy(update={"within": True, "warned": True})
            added.append(Judged(row, one.margin))
        elif one.row.within and figure(one) not in held:
            added.append(one)
    replaced = set(map(figure, added))
    return [*(one for one in by_bounds if figure(one) not in replaced), *added]
