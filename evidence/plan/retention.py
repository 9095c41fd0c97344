"""How long the portal keeps a trial."""

import re
from datetime import timedelta
from math import ceil
from typing import Annotated

from pydantic import AfterValidator

_DAYS = {"day": 1, "month": 31, "year": 365.25}
_SHORTEST = timedelta(days=30)


def length_of(retention: str) -> timedelta:
    """Rounded up, so that nothing goes early."""
    found = re.fullmatch(r"(\d{1,4}) ?(day|month|year)s?", retention.lower(), re.ASCII)
    if found is None:
        raise ValueError(f"`{retention[:40]}` is not a retention, such as `7 years` or `90 days`.")
    return timedelta(days=ceil(int(found[1]) * _DAYS[found[2]]))


def _checked(retention: str) -> str:
    if length_of(retention) < _SHORTEST:
        raise ValueError("a retention is at least 30 days.")
    return retention


Retention = Annotated[str, AfterValidator(_checked)]
