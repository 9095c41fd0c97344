"""The portal's time. Example trials set it back, to go through the same services as real ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

_set_time: ContextVar[datetime | None] = ContextVar("set_time", default=None)


def now() -> datetime:
    return _set_time.get() or datetime.now(UTC)


@contextmanager
def set_to(time: datetime) -> Iterator[None]:
    token = _set_time.set(time)
    try:
        yield
    finally:
        _set_time.reset(token)


def iso(time: datetime) -> str:
    """As times stand in signed documents: UTC, to the second."""
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%S}Z"
