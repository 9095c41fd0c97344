"""Settings of the interpreter, for the `rackproof` command and the workers."""

import atexit
import gc
import os


def tune() -> None:
    """Call before the heavy imports."""
    # Importing and reading make many objects and few cycles, so collecting often finds nothing.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it keeps smaller ones for use again, and does not
    # hand each file's buffers back to the kernel.
    bytes(16 * 2**20)
    # NumPy would start a spinning thread on each core, for algebra that nothing here does.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
