"""Dates and times as people, programs and spreadsheets write them. Nothing is guessed."""

import calendar
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

DateOrder = Literal["day", "month"]

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
# CST, IST, BST and the like are left out: each names several zones.
_ZONE_HOURS = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3},
    **{"msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
    **{"edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}
_CLOCK = re.compile(
    r"(?:(?<=\d)[T_-]|(?<![\d:+]))(?P<hour>\d{1,2})"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?:UTC|GMT)? ?(?P<offset>[+-]\d\d?(?::?\d\d)?)(?![\d/.-])(?: \(?[A-Z]{3,5}\)?$)?)?",
    re.IGNORECASE | re.ASCII,
)
_ZONE_NAME = re.compile(r" ?\(?([A-Za-z]+/[A-Za-z_/+-]+|[A-Za-z]{1,4}[Tt]|(?i:utc|msk|z))\b\)?")
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|at|of)\b\.?"
    r"|(?<=\d)(?:st|nd|rd|th)\b",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*|\d{8}T\d{4}\S*")
_DAY_NUMBER = re.compile(r"[45]\d{4}(?:[.,]\d+)?")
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
    except (ValueError, OverflowError, KeyError, OSError):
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
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(epoch[1]), UTC) + _fraction(epoch[2] or epoch[3])
    if _DAY_NUMBER.fullmatch(text):
        raise _Ambiguous("it may be a spreadsheet's day number. Format the column as a date.")
    clock = _CLOCK.search(text)
    if clock is None:
        return datetime(*_date(text, order))  # noqa: DTZ001
    after, zone = text[clock.end() :], None
    if clock["offset"]:
        zone = _offset(clock["offset"])
    elif (name := _ZONE_NAME.match(after)) and not _is_date_word(name[1]):
        after, zone = after[name.end() :], _named_zone(name[1])
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if clock["half"] in "pP" else 0)
    date = _date(f"{text[: clock.start()]} {after}", order)
    time = datetime(*date, hour, int(clock["minute"] or 0), int(clock["second"] or 0), tzinfo=zone)
    return time + _fraction(clock["fraction"])


def _is_date_word(word: str) -> bool:
    return word.lower() in _MONTHS or bool(_FILLER.fullmatch(word))


def _fraction(digits: str | None) -> timedelta:
    return timedelta(microseconds=int((digits or "")[:6].ljust(6, "0")))


def _offset(text: str) -> tzinfo:
    digits = text[1:].replace(":", "")
    hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
    if int(hours) > 14 or int(minutes) > 59:
        raise ValueError(text)
    offset = timedelta(hours=int(hours), minutes=int(minutes))
    return timezone(-offset if text[0] == "-" else offset)


def _named_zone(name: str) -> tzinfo:
    if "/" in name:
        return ZoneInfo(name)
    if name.lower() not in _ZONE_HOURS:
        raise _Ambiguous(f"{name} does not name one time zone. Write an offset such as +05:00.")
    return timezone(timedelta(hours=_ZONE_HOURS[name.lower()]))


def _date(text: str, order: DateOrder | None) -> tuple[int, int, int]:
    text = _FILLER.sub(" ", text).strip(" ,.-")
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        return int(compact[1]), int(compact[2]), int(compact[3])
    if date := _YEAR_LAST.fullmatch(text):
        return _year_last(date, order)
    words = re.findall(r"\d+|[^\d\s,./年月日-]+", text.lower())
    months = [_MONTHS[word] for word in words if word in _MONTHS]
    numbers = [word for word in words if word not in _MONTHS]
    if not months:
        year, month, day = numbers
        return int(year), int(month), int(day)
    day, year = reversed(numbers) if numbers and len(numbers[0]) == 4 else numbers
    (month_number,) = months
    return _full_year(year), month_number, int(day)


def _year_last(date: re.Match[str], order: DateOrder | None) -> tuple[int, int, int]:
    first, separator, second, year = int(date[1]), date[2], int(date[3]), _full_year(date[4])
    if separator == "-" and len(date[4]) == 2:
        raise _Ambiguous("the year could be first or last. Write it with four digits.")
    if first > 12 or second > 12:
        order = "day" if first > 12 else "month"
    elif order is None and (separator == "." or first == second):
        order = "day"
    if order is None:
        raise _Ambiguous(
            f"it could be {first} {calendar.month_name[second]} or {second} "
            f"{calendar.month_name[first]}. Write the year first, like {year}-{second:02}-"
            f"{first:02} or {year}-{first:02}-{second:02}."
        )
    return (year, second, first) if order == "day" else (year, first, second)


def _full_year(digits: str) -> int:
    return int(digits) + (2000 if len(digits) == 2 else 0)
