"""The one-file agent's CPU and memory while it samples 8 simulated GPUs for a live portal.

    python -m benchmarks.agent [--minutes 30]

CPU time includes the tools that it starts. The exit status is 1 above 1 % of a core or 40 MB.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from tests.agents.node import Node, build_driver
from tests.agents.test_with_portal import Trial
from tests.portal import Portal


def usage(pid: int) -> tuple[float, float, float]:
    """CPU seconds so far, resident MB, and its peak."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    status = Path(f"/proc/{pid}/status").read_text()
    sizes = dict(re.findall(r"Vm(RSS|HWM):\s+(\d+)", status))
    seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return seconds, int(sizes["RSS"]) * 1024 / 1e6, int(sizes["HWM"]) * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    third = parser.parse_args().minutes * 20
    rows = []
    with tempfile.TemporaryDirectory() as folder, Portal(Path(folder, "portal")) as portal:
        node = Node(Path(folder, "node"), build_driver(Path(folder, "driver")))
        Trial(portal, "").enrol(node)
        agent = node.start_run("echo begun; while echo step; do sleep 1; done")
        print(
            "| Minute | CPU, % of a core | Resident MB | Peak MB |\n| ---: | ---: | ---: | ---: |"
        )
        try:
            before = usage(agent.pid)[0]
            for number in (1, 2, 3):
                time.sleep(third)
                seconds, resident, peak = usage(agent.pid)
                share, before = 100 * (seconds - before) / third, seconds
                rows.append((share, peak))
                print(f"| {number * third / 60:g} | {share:.2f} | {resident:.1f} | {peak:.1f} |")
        finally:
            node.close()
    return int(any(share >= 1 or peak >= 40 for share, peak in rows))


if __name__ == "__main__":
    sys.exit(main())
