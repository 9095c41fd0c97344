"""Keeps a worker's two threads from filling its memory together."""

import ctypes
import gc
import threading
from contextlib import AbstractContextManager, nullcontext, suppress

_large_work = threading.RLock()


def alone_if(is_large: bool) -> AbstractContextManager[object]:
    """For work of hundreds of MB. It waits for other such work, and small work goes on beside it.

    Do not hold a trial's lock meanwhile.
    """
    return _large_work if is_large else nullcontext()


def give_back() -> None:
    """Returns freed memory to the system."""
    gc.collect()
    # glibc keeps what a thread has freed for that thread alone. Other systems have no such call.
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
