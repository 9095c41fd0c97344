"""Times and time zones in typed documents."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator

from evidence.documents.model import nearest
from evidence.formats.times import parse_time

_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+-])(\d{1,2})(?::?([0-5]\d))?", re.IGNORECASE)


def parse_zone(name: str) -> tzinfo:
    """An IANA name in any letter case, or an offset such as `+05:00`."""
    if (offset := _OFFSET.fullmatch(name.strip())) and int(offset[2]) <= 14:
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(size if offset[1] == "+" else -size)
    if name.strip().upper() in ("Z", "UTC"):
        return UTC
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
    if name.strip().lower() not in known:
        raise ValueError(f"unknown time zone `{name}`.{nearest(name, known.values())}")
    return ZoneInfo(known[name.strip().lower()])


def _typed_time(given: Any) -> Any:
    return parse_time(given) if isinstance(given, str) else given


def _plausible(time: datetime) -> datetime:
    if not 1970 <= time.year <= 2200:
        raise ValueError(f"the year {time.year} is not plausible.")
    return time


def require_zone(time: datetime) -> datetime:
    if time.tzinfo is None:
        raise ValueError(
            f"`{time}` has no time zone. Add one, as in {time:%Y-%m-%dT%H:%M:%S}+05:00 or "
            f"{time:%Y-%m-%dT%H:%M:%S}Z."
        )
    return time


Time = Annotated[datetime, BeforeValidator(_typed_time), AfterValidator(_plausible)]
ZonedTime = Annotated[Time, AfterValidator(require_zone)]
