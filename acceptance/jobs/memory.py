"""Keeps a worker's two threads from filling its memory together."""

import ctypes
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import thread_time

#: Less work than this fills too little memory to be worth a collection.
_LONG_CPU_SECONDS = 3
_large_work = threading.RLock()


@contextmanager
def alone_if(is_large: bool) -> Iterator[None]:
    """For work of hundreds of MB. It waits for other such work, and small work goes on beside it.

    Do not hold a trial's lock meanwhile.
    """
    if not is_large:
        yield
        return
    # The other thread may start such work long before this job ends.
    with _large_work, given_back():
        yield


@contextmanager
def given_back() -> Iterator[None]:
    """If the block computes for long, the memory that it freed then returns to the system."""
    start = thread_time()
    try:
        yield
    finally:
        if thread_time() - start > _LONG_CPU_SECONDS:
            _give_back()


def _give_back() -> None:
    gc.collect()
    # glibc keeps what a thread has freed for that thread alone. Other systems have no such call.
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
