"""The time to issue the sealed report of 64 simulated servers, and to pack and verify its archive.

    python -m benchmarks.report [--nodes 64] [--keep DIR]

The exit status is 1 if the report takes 15 s or more.
"""

import argparse
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from acceptance.cli.portal import prepare


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=64)
    parser.add_argument("--keep", type=Path, help="write the archive there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        return int(measure(options.nodes, options.keep or Path(folder)) >= 15)


def measure(nodes: int, folder: Path) -> float:
    from string import Template

    import evidence
    from acceptance.demo import orders, server
    from acceptance.review.reports.issuing import issue_report
    from tests.acceptance.parties import Parties

    parties = Parties("Simulated delivery")
    parties.time -= timedelta(days=30)
    source = Template(Path(orders.__file__).with_name("plan.yaml").read_text())
    parties.agree(source.substitute(node=f"'gpu-[01-{nodes:02}]'", due="2030-01-01"))
    for number in range(1, nodes + 1):
        name = f"gpu-{number:02}"
        machine = server.Server(name, hot_card=2 if number % 16 == 0 else None)
        for stage in ("inventory", "diagnostics", "load", "links"):
            start = parties.time + timedelta(minutes=1)
            end = start + timedelta(seconds=server.LOAD_SECONDS)
            files, parties.time = orders.stage_outputs(machine, stage, start), end
            parties.run(
                files, stage=stage, node=name, started=start.isoformat(), ended=end.isoformat()
            )
    parties.decide("repeat_after_repair")
    steps = {
        "Issue the sealed report": lambda: issue_report(parties.id),
        "Stream the archive": lambda: parties.archive(folder / "archive.zip"),
        "Verify it": lambda: (
            evidence.verify(folder / "archive.zip").intact or sys.exit("Not intact")
        ),
    }
    print("| Step | Seconds |\n| --- | ---: |")
    times = []
    for name, step in steps.items():
        start_time = time.perf_counter()
        step()
        times.append(time.perf_counter() - start_time)
        print(f"| {name} | {times[-1]:.1f} |", flush=True)
    return times[0]


if __name__ == "__main__":
    sys.exit(main())
