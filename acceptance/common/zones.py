"""The reader's time zone.

Django's own stays UTC, so nothing that is stored, signed or sent to a program can follow a reader.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_reader: ContextVar[str] = ContextVar("zone", default="UTC")


@cache
def names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def current() -> ZoneInfo:
    return ZoneInfo(_reader.get())


@contextmanager
def reading_in(name: str) -> Iterator[None]:
    token = _reader.set(name if name in names() else "UTC")
    try:
        yield
    finally:
        _reader.reset(token)


def label(time: datetime) -> str:
    """`CET`, or `UTC+5` for a zone that has no short name."""
    if (name := time.tzname() or "").isalpha():
        return name
    offset = f"{time:%z}"
    return f"UTC{offset[0]}{int(offset[1:3])}:{offset[3:5]}".removesuffix(":00")


def show(time: datetime, pattern: str = "%Y-%m-%d %H:%M") -> str:
    # The year 9999 in a plan has no time east of UTC.
    local = time.astimezone(current() if 1 < time.year < 9999 else UTC)
    return f"{local:{pattern}} {label(local)}"


def in_words() -> str:
    """`New York time`, or `UTC`."""
    name = _reader.get()
    if name.startswith("Etc/") or "/" not in name:
        return label(datetime.now(current()))
    return f"{name.rpartition('/')[2].replace('_', ' ')} time"
