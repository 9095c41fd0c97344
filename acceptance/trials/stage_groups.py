"""Requirements under the headings of their stages, for the plan's page and its editor."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from evidence.plan.label_words import listing
from evidence.plan.wording import stage_title

Row = TypeVar("Row")


def by_stage(
    rows: Iterable[Row], stages_of: Callable[[Row], Sequence[str]], stages: Iterable[str]
) -> list[tuple[str, list[Row]]]:
    """In the order of `stages`. Those of several stages follow, and then those of none."""
    order = {name: number for number, name in enumerate(stages)}
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        names = sorted(set(stages_of(row)), key=lambda name: (order.get(name, len(order)), name))
        groups.setdefault(("all",) if "all" in names else tuple(names), []).append(row)

    def position(names: tuple[str, ...]) -> tuple[bool, bool, bool, list[int]]:
        numbers = [order.get(name, len(order)) for name in names]
        return not names, names == ("all",), len(names) > 1, numbers

    return [(_heading(names), groups[names]) for names in sorted(groups, key=position)]


def _heading(names: tuple[str, ...]) -> str:
    if names == ("all",):
        return "Every stage"
    return listing([stage_title(name) for name in names], "and") if names else "In no stage"
