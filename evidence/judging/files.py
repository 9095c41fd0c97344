"""What an evaluation says of each run's files."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from evidence.admission.admitted import AdmittedFile, Disposition
from evidence.doubts import Doubt
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import FileResult

_USUAL = frozenset((Disposition.READ, Disposition.COPY, Disposition.ATTACHMENT))


class FileListing:
    """Abridged, it has the files with a doubt or a warning, and each name's first unread one."""

    def __init__(self, *, is_abridged: bool) -> None:
        self._is_abridged = is_abridged
        self._unread: set[str] = set()

    def of(self, run: CountedRun) -> tuple[tuple[FileResult, ...], dict[Disposition, int]]:
        """Those that are listed, and how many are not."""
        listed, unlisted = [], []
        doubted = {one.source.file for one in run.doubts if one.source}
        for file in run.measured.files:
            is_plain = file.disposition in _USUAL and not (file.doubts or file.warnings)
            is_new = not file.formats and file.path not in self._unread
            if self._is_abridged and is_plain and not is_new and file.path not in doubted:
                unlisted.append(file.disposition)
                continue
            listed.append(file_result(file, run.doubts))
            if is_new:
                self._unread.add(file.path)
        return tuple(listed), dict(Counter(unlisted))


def file_result(file: AdmittedFile, doubts: Iterable[Doubt]) -> FileResult:
    """`doubts` are what other runs and the record show against its run."""
    shared = (one.sentence for one in doubts if one.source and one.source.file == file.path)
    return _shown_file(file, tuple(shared))


# Most of a large order's files are shown alike, and can share one result.
@lru_cache(maxsize=1024)
def _shown_file(file: AdmittedFile, shared: tuple[str, ...]) -> FileResult:
    return FileResult(
        path=file.path,
        formats=file.formats,
        metrics=dict(file.metrics),
        warnings=file.warnings,
        error=file.why if file.disposition is Disposition.UNREADABLE else None,
        members=file.members,
        disposition=file.disposition,
        why=file.why,
        doubts=(*file.doubts, *shared),
    )
