"""The scale on which an attested question asks for its answer."""

import re

from evidence.plan.requirement import Requirement
from evidence.units import quantity_or_none

_RANGE = r"(\d{1,4})\s*(?:to|-|–|\.\.)\s*(\d{1,4})"
#: A range elsewhere in a question, as in "Are GPUs 0-7 there?", is no scale.
_SCALE = re.compile(
    rf"^from {_RANGE}[,:]|\bscale (?:of |from )?{_RANGE}|\b(?:rate|score)\b.* from {_RANGE}"
    rf"|\({_RANGE}\)\W*$|, (?:from )?{_RANGE}\W*$",
    re.IGNORECASE,
)


def scale_of(item: Requirement) -> tuple[int, int] | None:
    """Its lowest and highest answer, as in "From 0 to 5, how well does it fit?"."""
    if not (item.is_attested and (found := _SCALE.search(item.title))):
        return None
    ends = [int(end) for end in found.groups() if end]
    return min(ends), max(ends)


def is_on_scale(item: Requirement, answer: str) -> bool:
    if (scale := scale_of(item)) is None:
        return True
    number = quantity_or_none(answer)
    if number is None or number.dimension:
        return False
    return scale[0] <= number.amount <= scale[1]
