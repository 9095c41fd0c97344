"""The one value that stands for a requirement in a table."""

from collections import Counter
from collections.abc import Sequence

from evidence.judging.bounds import Judged, in_unit, worst_of
from evidence.judging.burn_in.load import is_weighed
from evidence.judging.evaluation import Row, Shown
from evidence.measuring.statistics import median
from evidence.plan import burn_in
from evidence.plan.requirement import Requirement
from evidence.units import exact, unit_of

#: The value, its unit, and the row that it is or lies nearest to.
Actual = tuple[Shown, str | None, Row | None]


def actual_of(rule: Requirement, values: Sequence[Judged]) -> Actual:
    return _typical(values) if rule.informational else _worst(rule, values)


def _worst(rule: Requirement, values: Sequence[Judged]) -> Actual:
    kind = "across" if rule.across else "value"
    if not any(level.judges_values for level in rule.levels):
        kind = "spread"
    # Until its window has passed, a burn-in's figure is shown though it is held against nothing.
    is_a_windows = rule.metric in burn_in.FIGURES or is_weighed(rule)
    takes_any = kind == "across" or (is_a_windows and not rule.relative_to)
    candidates = [
        judged
        for judged in values
        if judged.row.kind == kind and (takes_any or judged.row.within is not None)
    ]
    if not candidates:
        units = (bound.unit for bound in rule.limits)
        return None, next(units, "%" if rule.has_spread else None), None
    row = worst_of(candidates).row
    return row.value, row.unit, row


def _typical(values: Sequence[Judged]) -> Actual:
    """The median of an informational requirement's figures, or its commonest text."""
    rows = [judged.row for judged in values]
    rows = [row for row in rows if row.kind == "across"] or rows
    numbers = [row for row in rows if isinstance(row.value, int | float)]
    if not numbers:
        commonest = Counter(row.value for row in rows).most_common(1)
        row = next((row for row in rows if row.value == commonest[0][0]), None)
        return (row.value if row else None), None, row
    unit = numbers[0].unit
    amounts = [
        (exact(float(row.value or 0)) * unit_of(row.unit).factor, row)
        for row in numbers
        if unit_of(row.unit).dimension == unit_of(unit).dimension
    ]
    middle = median([amount for amount, _ in amounts])
    return in_unit(middle, unit), unit, min(amounts, key=lambda pair: abs(pair[0] - middle))[1]
