"""Dates and times as people, programs and spreadsheets write them. Nothing is guessed."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

from dateutil import parser

DateOrder = Literal["day", "month"]

# CST, IST, BST and the like are left out: each names several zones.
_ZONE_HOURS = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3},
    **{"msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
    **{"edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}
_REGION = re.compile(r" \(?([A-Za-z]+/[A-Za-z_/+-]+)\)?$")
# dateutil would read UTC+5 as POSIX does, five hours west. A name after an offset adds nothing.
_NOISE = re.compile(r"(?:UTC|GMT) ?(?=[+-]\d)|(?<=[+-]\d{4}) [A-Z]{3,5}$|[年月日_]")
#: dateutil fills in what a text lacks. With two fillers, that shows.
_FILLERS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*|\d{8}T\d{4}\S*")
_DAY_NUMBER = re.compile(r"[45]\d{4}(?:[.,]\d+)?")
# Any number but a date such as 20260302. dateutil would make one of 120304.
_NUMBER = re.compile(r"(?!(?:19|20)\d{6}$)\d*(?:[.,]\d*)?")
_EPOCH = re.compile(r"([12]\d{9})(?:\.(\d+)|(\d{3}|\d{6}|\d{9}))?", re.ASCII)


def parse_time(text: str, *, order: DateOrder | None = None) -> datetime:
    """The moment that `text` names; it has a zone only if the text gives one.

    `order` says whether day or month comes first in a date such as 01/02/2026.
    Raises ValueError, naming the cause, for an ambiguous or impossible time.
    """
    text = " ".join(text.replace("−", "-").split())
    try:
        time = _parse(text, order) if len(text) <= 80 else None
    except _Ambiguous as doubt:
        raise ValueError(f"{text!r} is ambiguous: {doubt}") from None
    except (ValueError, ArithmeticError, KeyError, OSError):
        time = None
    if time is None or not 1900 <= time.year <= 2200:
        raise ValueError(
            f"{text[:80]!r} is not a date and time. Write it like 2026-03-02T10:00:00+05:00."
        )
    return time


def date_order(texts: Iterable[str]) -> DateOrder | None:
    """What comes first in a column's dates, if some date in it can be read only one way."""
    orders: set[DateOrder] = set()
    for text in texts:
        if date := _YEAR_LAST.search(text[:80]):
            if int(date[1]) > 12:
                orders.add("day")
            elif int(date[3]) > 12:
                orders.add("month")
    return orders.pop() if len(orders) == 1 else None


class _Ambiguous(Exception):
    pass


def _parse(text: str, order: DateOrder | None) -> datetime:
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if epoch := _EPOCH.fullmatch(text):
        microseconds = int((epoch[2] or epoch[3] or "")[:6].ljust(6, "0"))
        return datetime.fromtimestamp(int(epoch[1]), UTC).replace(microsecond=microseconds)
    if _DAY_NUMBER.fullmatch(text):
        raise _Ambiguous("it may be a spreadsheet's day number. Format the column as a date.")
    if _NUMBER.fullmatch(text):
        raise ValueError(text)
    region = _REGION.search(text)
    text = _NOISE.sub(" ", text[: region.start()] if region else text)
    dayfirst = _is_day_first(text, order)
    time, again = (
        parser.parse(text, default=filler, dayfirst=dayfirst, tzinfos=_zone) for filler in _FILLERS
    )
    if time != again:
        raise ValueError(text)
    return time.replace(tzinfo=ZoneInfo(region[1])) if region and not time.tzinfo else time


def _zone(name: str | None, offset_seconds: int | None) -> tzinfo | None:
    if offset_seconds is not None:
        if abs(offset_seconds) > 14 * 3600:
            raise ValueError(offset_seconds)
        return timezone(timedelta(seconds=offset_seconds))
    if name is None:
        return None
    if name.lower() not in _ZONE_HOURS:
        raise _Ambiguous(f"{name} does not name one time zone. Write an offset such as +05:00.")
    return timezone(timedelta(hours=_ZONE_HOURS[name.lower()]))


def _is_day_first(text: str, order: DateOrder | None) -> bool:
    date = _YEAR_LAST.search(text)
    if date is None:
        return False
    first, separator, second, year = int(date[1]), date[2], int(date[3]), date[4]
    if separator == "-" and len(year) == 2:
        raise _Ambiguous("the year could be first or last. Write it with four digits.")
    if first > 12 or second > 12:
        return first > 12
    if order is None and separator != "." and first != second:
        year = year if len(year) == 4 else f"20{year}"
        raise _Ambiguous(
            f"it could be {first} {calendar.month_name[second]} or {second} "
            f"{calendar.month_name[first]}. Write the year first, like {year}-{second:02}-"
            f"{first:02} or {year}-{first:02}-{second:02}."
        )
    return order != "month"
