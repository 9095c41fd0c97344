"""Lays an inspection's uploads out on a worker's disk, and has the engine inspect them."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db.models import QuerySet

from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.inspections.models import Inspection
from acceptance.jobs import services as jobs
from evidence.errors import EvidenceError
from evidence.inspection import Inspected, inspect
from evidence.inspection.delivery import NO_NODE
from evidence.workers import Workers

_PROGRESS_SECONDS, _ABANDONED_SECONDS = 1, 24 * 3600


class Overtaken(Exception):
    """The inspection was corrected or deleted while a worker had it."""


class Progress:
    """Tells the page what the worker is doing, and stops work that is no longer wanted."""

    def __init__(self, inspection: Inspection) -> None:
        self._inspection, self._told_at = inspection, float("-inf")

    @property
    def unchanged(self) -> QuerySet[Inspection]:
        """The inspection's row, if it is still as the worker found it."""
        return Inspection.objects.filter(id=self._inspection.id, revision=self._inspection.revision)

    def __call__(self, words: str) -> None:
        if time.monotonic() - self._told_at >= _PROGRESS_SECONDS:
            self.now(words)

    def now(self, words: str) -> None:
        self._told_at = time.monotonic()
        jobs.report_activity(words[:1].lower() + words[1:])
        if not self.unchanged.update(progress=words):
            raise Overtaken


@contextmanager
def inspected(inspection: Inspection, progress: Progress) -> Iterator[Inspected]:
    """Its files are on disk until the block ends. Raises Refused for an unusable delivery."""
    _root().mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_root()) as name:
        sent, work = Path(name, "sent"), Path(name, "work")
        work.mkdir()
        progress.now("Fetching the files")
        paths = [_lay_out(inspection, path, sent) for path in inspection.uploads]
        # A lone archive's name is no part of its members' paths, as on the command line.
        source = paths[0] if len(paths) == 1 and paths[0].parent == sent else sent
        corrections = {path: node or NO_NODE for path, node in inspection.corrections.items()}
        try:
            workers = Workers(progress=lambda step: progress(str(step)))
            result = inspect(source, work, corrections=corrections, workers=workers)
        except EvidenceError as error:
            words = str(error).replace(f"{sent}/", "").replace(str(sent), inspection.title)
            raise Refused(words.replace(f"{work}/", "")) from None
        yield result


def clear_abandoned() -> None:
    """What killed workers have left."""
    for folder in _root().glob("*"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(folder)


def _root() -> Path:
    return Path(settings.DATA, "inspecting")


def _lay_out(inspection: Inspection, path: str, folder: Path) -> Path:
    target = folder / path
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(blobs.verified_path(inspection.uploads[path]), target)
    # A browser sends no dates. This one at least is the same each time.
    os.utime(target, (inspection.created_at.timestamp(),) * 2)
    return target
