"""Lines that show that a training job broke.

A traceback alone is not one: a job that is stopped on time, as planned, prints one too.
"""

import re

from evidence.formats.benchmarks.scanning import add_error
from evidence.formats.reader import Collector

_FAILURE = re.compile(
    r"OutOfMemoryError|(?:Runtime|Accelerator)Error: (?:CUDA|HIP|NCCL|cuDNN)|ChildFailedError"
    r"|DistBackendError|nccl(?:Internal|System|Remote|UnhandledCuda)Error|uncorrectable ECC error"
    r"|Watchdog caught collective|exits with return code = (?!0|-15|-2\b)|Segmentation fault"
)


def report_failure(line: str, number: int, found: Collector) -> None:
    """Report the line if it is one. Most lines cost only a few substring tests."""
    may_be = "rror" in line or "Watchdog" in line or "exits with" in line or "n fault" in line
    if may_be and _FAILURE.search(line):
        add_error(found, line, number)
