"""Works through files or runs, side by side where that pays, and tells how far it is."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import filetype

from evidence.errors import ProcessLost
from evidence.machine import free_memory_bytes

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIB = 2**20
# Work is reckoned in the bytes of plain text that take as long to read: about 30 MiB a second.
_WORK_OF_A_FILE = 32 * 1024
_PACKING_RATIO = 10
#: With less than this to do, a process does not earn its start.
_WORK_OF_A_PROCESS = 64 * _MIB
_SMALLEST_BATCH, _LARGEST_BATCH = 2 * _MIB, 64 * _MIB
#: A process needs this much memory, and so many times the bytes of the largest item.
_MEMORY_OF_A_PROCESS, _MEMORY_RATIO = 200 * _MIB, 3
#: A fork starts at once, where a new interpreter imports for a second. Only Linux forks safely.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"


class Step(NamedTuple):
    what: str
    done: int = 0
    #: 0 while it is not known.
    total: int = 0

    def __str__(self) -> str:
        if self.total:
            return f"{self.what}: {self.done:,} of {self.total:,}"
        return f"{self.what}: {self.done:,}" if self.done else self.what


@dataclass(frozen=True)
class Workers:
    #: The most that work at once. More than one forks, so only the command line asks for that.
    processes: int = 1
    progress: Callable[[Step], None] = lambda step: None

    @contextmanager
    def map(
        self,
        what: str,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        files_of: Callable[[Item], Iterable[Path]],
        together: Callable[[Item], object] = id,
    ) -> Iterator[Iterator[Result]]:
        """Each item's result, or the first error, in the items' order however they finish.

        `function`, the items and the results must pickle. Neighbours that are equal by `together`
        go to one process. The processes end with the block.
        """
        self.progress(Step(what, 0, len(items)))
        is_shared = self.processes > 1 and len(items) > 1
        work = [_work_of(files_of(item)) for item in items] if is_shared else []
        batches = list(_batches(items, work, together)) if work else []
        count = min(self.processes, len(batches), _processes_for(work)) if work else 1
        with closing(_results(function, batches if count > 1 else [items], count)) as results:
            yield self._counting(what, results, len(items))

    def _counting(self, what: str, results: Iterator[Result], total: int) -> Iterator[Result]:
        for done, result in enumerate(results, 1):
            self.progress(Step(what, done, total))
            yield result


#: Everything in the calling process, with nobody watching.
ALONE = Workers()


def _work_of(files: Iterable[Path]) -> int:
    work = 0
    for file in files:
        work += _WORK_OF_A_FILE
        try:
            size = file.stat().st_size
            is_packed = file.name.endswith(".gz") or (size > _MIB and filetype.is_archive(file))
        except OSError:
            continue  # reading it will say why
        work += size * _PACKING_RATIO if is_packed else size
    return work


def _processes_for(work: Sequence[int]) -> int:
    """Half the free memory must do, even if the largest items all come at once."""
    room, count = free_memory_bytes() // 2, 0
    for size in sorted(work, reverse=True):
        room -= _MEMORY_OF_A_PROCESS + _MEMORY_RATIO * size
        if room < 0:
            break
        count += 1
    return min(count, sum(work) // _WORK_OF_A_PROCESS)


def _batches(
    items: Sequence[Item], work: Sequence[int], together: Callable[[Item], object]
) -> Iterator[Sequence[Item]]:
    start = size = 0
    for at, item in enumerate(items):
        is_apart = size >= _SMALLEST_BATCH and together(item) != together(items[at - 1])
        if is_apart or size >= _LARGEST_BATCH:
            yield items[start:at]
            start, size = at, 0
        size += work[at]
    yield items[start:]


def _results(
    function: Callable[[Item], Result], batches: Sequence[Sequence[Item]], count: int
) -> Generator[Result, None, None]:
    with ExitStack() as stack:
        try:
            started = stack.enter_context(_pool(count)) if count > 1 else None
        except (OSError, NotImplementedError):  # a sandbox with no semaphores or temporary folder
            started = None
        if started is None:
            yield from (function(item) for batch in batches for item in batch)
            return
        pool, folder = started
        files = [folder / str(number) for number in range(len(batches))]
        try:
            pending = [
                pool.submit(_work_through, function, batch, file)
                for batch, file in zip(batches, files, strict=True)
            ]
            for future, file in zip(pending, files, strict=True):
                future.result()
                results, error = pickle.loads(file.read_bytes())
                file.unlink()
                yield from results
                if error:
                    raise error
        except BrokenExecutor:
            raise ProcessLost(
                "A process that was reading the files was stopped, perhaps for lack of memory, "
                "so there is no result. Try again with fewer at once, such as --jobs 1."
            ) from None


@contextmanager
def _pool(count: int) -> Iterator[tuple[ProcessPoolExecutor, Path]]:
    """With a folder for the results, which only this user can write to."""
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context(_START_METHOD)
    with (
        TemporaryDirectory(prefix="rackproof-") as folder,
        ProcessPoolExecutor(count, context, _start_worker) as pool,
    ):
        try:
            yield pool, Path(folder)
        except BaseException:
            # The pool would first finish all its work.
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            raise


def _start_worker() -> None:
    def end_with_the_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us all, and the parent clears up
    threading.Thread(target=end_with_the_parent, daemon=True).start()
    gc.freeze()  # or collecting would copy every page that is shared with the parent


def _work_through(function: Callable[[Any], Any], batch: Sequence[Any], file: Path) -> None:
    """The results go by file: the pool hangs if a process dies while it sends a long message."""
    results, failure = [], None
    try:
        for item in batch:
            results.append(function(item))
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))
        failure = error
    with file.open("wb") as target:
        pickle.dump((results, failure), target, pickle.HIGHEST_PROTOCOL)
