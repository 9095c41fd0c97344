"""From raw files to a verdict: the one module that joins admission, measuring and judging."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from evidence.admission.admit import admit
from evidence.errors import InvalidDocument, UnknownFormat, UnreadableOutput
from evidence.formats import read_file
from evidence.hosts import name_some
from evidence.judging.baseline import Layer, accepted
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import Evaluation
from evidence.judging.judge import judge
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.run import measure_run
from evidence.measuring.sharing import Sharing
from evidence.plan.schema import Plan
from evidence.runs.folder import Run, RunsFolder, files_of, first_node, read_runs
from evidence.runs.record import Record
from evidence.workers import ALONE, Step, Workers

Reducer = Callable[[Plan, Run, Record | None], MeasuredRun]
Reduced = TypeVar("Reduced", bound=MeasuredRun)


def check(
    plan: Plan,
    runs: Path,
    *,
    baseline: Path | Sequence[Path] | None = None,
    workers: Workers = ALONE,
    in_full: bool = False,
) -> Evaluation:
    """Judges a folder of runs. Raises InvalidDocument for an unusable run or record.

    Of several baseline folders, a later one takes the place of earlier ones for its nodes. A large
    order's evaluation is abridged, unless it is wanted `in_full`.
    """
    workers.progress(Step("Finding the runs"))
    folder = _runs_in(runs)
    measured = measure_all(
        plan, sorted(folder.runs, key=first_node), folder.record, workers, measure
    )
    folder = replace(folder, runs=())  # a large order's paths take a tenth of its memory
    earlier = read_baseline(plan, baseline, workers=workers)
    workers.progress(Step("Judging"))
    evaluation = judge(plan, measured, folder.record, earlier, in_full=in_full)
    if not folder.strays:
        return evaluation
    strays = f"These files lie in no run's folder and are not judged: {name_some(folder.strays)}."
    return evaluation.model_copy(update={"warnings": (*evaluation.warnings, strays)})


def measure(plan: Plan, run: Run, record: Record | None) -> MeasuredRun:
    return measure_run(plan, admit(plan, run, record))


def measure_all(
    plan: Plan,
    runs: Sequence[Run],
    record: Record | None,
    workers: Workers,
    reduce: Callable[[Plan, Run, Record | None], Reduced],
) -> list[Reduced]:
    """In the order of `runs`."""
    # A node's runs share files, which are read once if those runs follow each other.
    order = sorted(range(len(runs)), key=lambda at: first_node(runs[at]))
    one = partial(_reduced, reduce, plan, record)
    by_node = [runs[at] for at in order]
    with workers.map("Reading the runs", one, by_node, files_of, first_node) as results:
        measured = dict(zip(order, map(Sharing().shared, results), strict=True))
    return [measured[at] for at in range(len(runs))]


def _reduced(
    reduce: Callable[[Plan, Run, Record | None], Reduced],
    plan: Plan,
    record: Record | None,
    run: Run,
) -> Reduced:
    return reduce(plan, run, record)


def read_baseline(
    plan: Plan,
    folders: Path | Sequence[Path] | None,
    reduce: Reducer = measure,
    workers: Workers = ALONE,
) -> list[CountedRun]:
    found = map(_runs_in, [folders] if isinstance(folders, Path) else folders or ())
    return accepted(plan, (layer_of(plan, one.runs, one.record, reduce, workers) for one in found))


def layer_of(
    plan: Plan,
    runs: Iterable[Run],
    record: Record | None,
    reduce: Reducer = measure,
    workers: Workers = ALONE,
) -> Layer:
    filed = (record or Record()).filed
    known = [run for run in runs if filed(run.description).stage in plan.stages]
    return measure_all(plan, known, record, workers, reduce), record


def _runs_in(root: Path) -> RunsFolder:
    folder = read_runs(root)
    for path in folder.strays:
        if objection := objection_to_stray(root / path):
            raise InvalidDocument(f"{root / path} {objection}")
    return folder


def objection_to_stray(file: Path) -> str | None:
    """A tool's output in no run's folder may be a failure that would be passed over."""
    try:
        read_file(file)
    except UnknownFormat:
        return None
    except UnreadableOutput:
        pass
    return (
        "looks like evidence, but no run.yaml describes it. Put one in its folder, or move the "
        "file into its run or out of the runs' folder."
    )
