"""Runs a command, and prints what it and its children cost on standard error. Linux only.

The figures are CPU seconds, wall seconds, and peak MiB of the largest process and of all together.
"""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

SAMPLE_SECONDS = 0.5


def shared_out_kib(pid: int | str) -> int:
    """Each page is divided among the processes that hold it."""
    with suppress(OSError):  # it has just ended
        own = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return sum(map(int, own)) + sum(map(shared_out_kib, children))
    return 0


def main() -> None:
    started, samples = time.monotonic(), [0]
    process = subprocess.Popen(sys.argv[1:])

    def sample() -> None:
        while True:
            samples.append(shared_out_kib(process.pid))
            time.sleep(SAMPLE_SECONDS)

    threading.Thread(target=sample, daemon=True).start()
    # This includes the children that it waited for: their times added up, and their highest peak.
    usage = os.wait4(process.pid, 0)[2]
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - started
    largest = usage.ru_maxrss / 1024
    print(cpu, wall, largest, max(largest, max(samples) / 1024), file=sys.stderr)


if __name__ == "__main__":
    main()
