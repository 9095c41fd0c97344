"""A simulated order from its zip to the verdict, on PostgreSQL and Redis with real workers.

    DATABASE_URL=… REDIS_URL=… python -m benchmarks.order [--nodes 16] [--workers 1 2]

Give it an empty database. The zip is imported in this process, as the web process would. The
workers' figures leave out their start, and PostgreSQL's own time is not counted.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from acceptance.cli import portal
from acceptance.cli.programs import celery_command
from benchmarks.check import MAKE_DELIVERY, hot_nodes, timed
from tests.portal import eventually

_START_SECONDS, _PATIENCE_SECONDS = 8, 7200


@contextmanager
def workers(count: int) -> Iterator[list[int]]:
    command = celery_command("verdicts")
    started = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(count)]
    try:
        time.sleep(_START_SECONDS)
        yield [process.pid for process in started]
    finally:
        for process in started:
            process.kill()
            process.wait()


def cpu_seconds(pids: list[int]) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(own[11]) + int(own[12]) for own in fields) / os.sysconf("SC_CLK_TCK")


def measure(parties: Any, archive: Path, count: int, nodes: int) -> tuple[float, float, float]:
    """The import's seconds, the seconds from then to the verdict, and the CPU of both."""
    from acceptance.common import blobs
    from acceptance.trials.storing import uploads
    from acceptance.trials.storing.files import Upload

    with workers(count) as pids:
        start, cpu = time.monotonic(), cpu_seconds(pids) + time.process_time()
        folders = uploads.read_folders([Upload(archive.name, blobs.store_file(archive))])
        uploads.import_runs(parties.supplier, folders)
        imported, own_cpu = time.monotonic(), time.process_time()
        eventually(lambda: not parties.trial.is_evaluating, "the verdict", _PATIENCE_SECONDS)
        judged, cpu = time.monotonic(), cpu_seconds(pids) + own_cpu - cpu
    verdicts = parties.trial.evaluation.brief.nodes
    assert {node for node, own in verdicts.items() if own != "pass"} == hot_nodes(nodes)
    return imported - start, judged - imported, cpu


def main(scratch: Path, nodes: int, counts: list[int]) -> None:
    subprocess.run([sys.executable, MAKE_DELIVERY, scratch, "--nodes", str(nodes)], check=True)
    archive = Path(shutil.make_archive(str(scratch / "runs"), "zip", scratch / "runs"))
    check = timed("check", scratch / "plan.yaml", scratch / "runs").cpu_seconds
    portal.prepare(scratch / "data")

    from tests.acceptance.parties import Parties

    print("| Workers | Import | From then to the verdict | CPU of both | Against `check` |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for count in counts:
        parties = Parties(days_ago=10)
        parties.agree((scratch / "plan.yaml").read_text())
        importing, judging, cpu = measure(parties, archive, count, nodes)
        print(
            f"| {count} | {importing:.1f} s | {judging:.1f} s | {cpu:.1f} s | {cpu / check:.2f} |"
        )
        for actor in (parties.customer, parties.supplier):  # the next trial's people take these
            actor.user.email = f"{count}-{actor.user.email}"
            actor.user.save()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "order"), options.nodes, options.workers)
