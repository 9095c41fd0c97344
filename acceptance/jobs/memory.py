"""Keeps a worker's two threads from filling its memory together."""

import ctypes
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_large_work = threading.RLock()


@contextmanager
def alone_if(is_large: bool) -> Iterator[None]:
    """For work of hundreds of MB. It waits for other such work, and small work goes on beside it.

    Do not hold a trial's lock meanwhile.
    """
    if not is_large:
        yield
        return
    with _large_work:
        give_back()
        try:
            yield
        finally:
            give_back()


def give_back() -> None:
    """Returns freed memory to the system."""
    gc.collect()
    # glibc keeps what a thread has freed for that thread alone. Other systems have no such call.
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
