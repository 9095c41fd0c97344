"""What taking in evidence costs, and how long it keeps another organisation waiting.

    python -m benchmarks.intake                  9,000 small files, and 200 uploads to one run
    python -m benchmarks.intake --servers 1024   as many runs and files as an order, but tiny ones
    python -m benchmarks.intake --archive runs.zip --plan plan.yaml

It uses SQLite, or the empty database of DATABASE_URL. The import runs in this process, and nothing
is judged. All that it makes up is synthetic.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import connection, connections, transaction

from acceptance.cli import portal
from acceptance.common.tuning import tune

_RUNS_OF_A_SERVER, _FILES_OF_A_RUN = 10, 37
_FORKED = multiprocessing.get_context("fork")


def write_archive(path: Path, description: dict[str, Any], runs: int, files: int) -> None:
    """Each file of a run differs from the others, and comes again in every run."""
    with zipfile.ZipFile(path, "w") as archive:
        for run in range(runs):
            folder = f"runs/collective-gpu-{run:05}"
            archive.writestr(f"{folder}/run.yaml", json.dumps(description | {"id": f"run-{run}"}))
            for file in range(files):
                archive.writestr(f"{folder}/before/output-{file}.txt", f"Line {file}.\n")


def keep_writing(stop: Any, longest: Any) -> None:
    from acceptance.accounts.models import Organisation

    while not stop.wait(0.1):
        start = time.monotonic()
        with transaction.atomic():
            Organisation.objects.create(name=uuid.uuid4().hex)
        longest.value = max(longest.value, time.monotonic() - start)


@contextmanager
def another_writer() -> Iterator[Any]:
    """Gives its longest wait, in seconds."""
    connections.close_all()
    stop, longest = _FORKED.Event(), _FORKED.Value("d")
    writer = _FORKED.Process(target=keep_writing, args=(stop, longest))
    writer.start()
    try:
        yield longest
    finally:
        stop.set()
        writer.join()
    assert writer.exitcode == 0


def measure_import(parties: Any, archive: Path) -> None:
    from acceptance.common import blobs
    from acceptance.jobs import services as jobs
    from acceptance.trials.models import Import, RunFile
    from acceptance.trials.storing.files import Upload
    from acceptance.trials.storing.imports.services import job_of, start_import

    queries = 0

    def count(execute: Any, *arguments: Any) -> Any:
        nonlocal queries
        queries += 1
        return execute(*arguments)

    sent = [Upload(archive.name, blobs.store_file(archive))]
    with another_writer() as longest, connection.execute_wrapper(count):
        start, cpu = time.monotonic(), time.process_time()
        started = start_import(parties.supplier, sent)
        jobs.run(job_of(started), started.id)
        wall, cpu = time.monotonic() - start, time.process_time() - cpu
    started.refresh_from_db()
    assert started.state == Import.State.DONE, (started.state, started.remarks)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print("| Runs | Files | CPU | Wall | Queries | Peak memory | Another writer's longest wait |")
    print("| ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
    print(
        f"| {started.total:,} | {RunFile.objects.count():,} | {cpu:.1f} s | {wall:.1f} s | "
        f"{queries:,} | {peak_mib:.0f} MiB | {1000 * longest.value:.0f} ms |"
    )


def measure_uploads(parties: Any, count: int) -> None:
    from acceptance.trials.models import Manifest
    from acceptance.trials.storing.files import add_files
    from tests.acceptance.parties import stored

    def kept() -> int:
        return sum(len(row.digest + row.stored) for row in Manifest.objects.iterator())

    run, before = parties.run({}), kept()
    for number in range(count):
        add_files(parties.supplier, run, stored({f"output-{number}.txt": str(number)}))
    print(
        f"\n{count} uploads to one closed run store {(kept() - before) / 1000:.0f} kB of manifests."
    )


def main(scratch: Path, options: argparse.Namespace) -> None:
    portal.prepare(scratch / "data")

    from tests.acceptance.parties import PLAN, Parties

    parties = Parties(days_ago=30)
    parties.agree(options.plan.read_text() if options.plan else PLAN)
    if not (archive := options.archive):
        runs, files = options.servers * _RUNS_OF_A_SERVER or 1, _FILES_OF_A_RUN
        archive, description = scratch / "runs.zip", parties.description().as_json()
        # In another process, whose memory does not count.
        arguments = (archive, description, runs, files if options.servers else 9000)
        writing = _FORKED.Process(target=write_archive, args=arguments)
        writing.start()
        writing.join()
    measure_import(parties, archive)
    if not (options.servers or options.archive):
        measure_uploads(parties, 200)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--servers", type=int, default=0)
    parser.add_argument("--archive", type=Path, help="a zip or tar of run folders")
    parser.add_argument("--plan", type=Path, help="the archive's plan")
    tune()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), parser.parse_args())
