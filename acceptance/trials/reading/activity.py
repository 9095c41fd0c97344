"""Tells the running job which evidence it is reading, so that a failure can name the file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from acceptance.common import blobs
from acceptance.jobs import memory
from acceptance.jobs import services as jobs
from acceptance.trials.verdicts.snapshot import FrozenRun
from evidence.errors import EvidenceError
from evidence.formats import read_file
from evidence.hosts import name_some
from evidence.runs.record import Record

#: Reading takes about twice a run's unpacked bytes in memory, and packing leaves a tenth of them.
_LONG_RUN_BYTES, _PACKING_RATIO = 64 * 2**20, 10


@contextmanager
def reporting_files(run: FrozenRun, record: Record) -> Iterator[None]:
    """Around the reading of a run. A worker reads one long run at a time."""
    with memory.alone_if(_unpacked_bytes(run) > _LONG_RUN_BYTES):
        _report(run, record)
        yield
    jobs.report_activity("")


def _unpacked_bytes(run: FrozenRun) -> int:
    packed = (".gz", ".tgz", ".zip", ".xz", ".bz2", ".zst", ".xlsx")
    return sum(
        file["size"] * (_PACKING_RATIO if path.lower().endswith(packed) else 1)
        for path, file in run.files.items()
    )


def _report(run: FrozenRun, record: Record) -> None:
    """The engine reads a run in one call. A retry therefore first reads each file by itself."""
    name = run.fields["id"]
    for path, sha256 in sorted(run.readable.items()) if jobs.is_retry() else ():
        # Correcting a file's format to an attachment is the way past one that kills the worker.
        if not record.format_of(name, path):
            jobs.report_activity(f"reading {path} of run {name}")
            with suppress(EvidenceError):
                read_file(blobs.verified_path(sha256))
    jobs.report_activity(f"reading run {name} ({name_some(sorted(run.readable)) or 'no files'})")
