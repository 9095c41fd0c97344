"""From raw files to a verdict: the one module that joins admission, measuring and judging."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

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
from evidence.plan.schema import Plan
from evidence.runs.folder import Run, RunsFolder, read_runs
from evidence.runs.record import Record

Reducer = Callable[[Plan, Run, Record | None], MeasuredRun]


def check(plan: Plan, runs: Path, *, baseline: Path | Sequence[Path] | None = None) -> Evaluation:
    """Judges a folder of runs. Raises InvalidDocument for an unusable run or record.

    Of several baseline folders, a later one takes the place of earlier ones for its nodes.
    """
    folder = _runs_in(runs)
    # A node's runs share files, which are read once if those runs follow each other.
    by_node = sorted(folder.runs, key=lambda run: run.description.hosts[0])
    measured = [measure(plan, run, folder.record) for run in by_node]
    evaluation = judge(plan, measured, folder.record, read_baseline(plan, baseline))
    if not folder.strays:
        return evaluation
    strays = f"These files lie in no run's folder and are not judged: {name_some(folder.strays)}."
    return evaluation.model_copy(update={"warnings": (*evaluation.warnings, strays)})


def measure(plan: Plan, run: Run, record: Record | None) -> MeasuredRun:
    return measure_run(plan, admit(plan, run, record))


def read_baseline(
    plan: Plan, folders: Path | Sequence[Path] | None, reduce: Reducer = measure
) -> list[CountedRun]:
    found = map(_runs_in, [folders] if isinstance(folders, Path) else folders or ())
    return accepted(plan, (layer_of(plan, one.runs, one.record, reduce) for one in found))


def layer_of(
    plan: Plan, runs: Iterable[Run], record: Record | None, reduce: Reducer = measure
) -> Layer:
    filed = (record or Record()).filed
    known = (run for run in runs if filed(run.description).stage in plan.stages)
    return [reduce(plan, run, record) for run in known], record


def _runs_in(root: Path) -> RunsFolder:
    """A tool's output in no run's folder may be a failure that would be passed over."""
    folder = read_runs(root)
    for path in folder.strays:
        try:
            read_file(root / path)
        except UnknownFormat:
            continue
        except UnreadableOutput:
            pass
        raise InvalidDocument(
            f"{root / path} looks like evidence, but no run.yaml describes it. Put one in its "
            "folder, or move the file into its run or out of the runs' folder."
        )
    return folder
