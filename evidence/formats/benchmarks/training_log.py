"""Training logs: Megatron and its forks, NeMo, torchtitan, nanoGPT and the Hugging Face Trainer."""

import math
import re
from array import array
from collections import OrderedDict, defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np

from evidence.formats.benchmarks.scanning import CUT, is_cell, left_out, reading, whole_numbers
from evidence.formats.benchmarks.training_failures import FAILURE, Health, report_failure
from evidence.formats.benchmarks.training_progress import Progress, stamp_in
from evidence.formats.benchmarks.training_setup import Setup
from evidence.formats.benchmarks.training_steps import (
    HUGGING_FACE,
    LOSS,
    Figure,
    Step,
    step_in,
    trainer_step,
)
from evidence.formats.json_lines import Node, documents
from evidence.formats.prefixes import without_times
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.observations import Batch, LabelColumn
from evidence.outputs import Coverage, OutputKind

#: Set-up can fill megabytes before the first step, and some hosts print nothing but a crash.
_BANNERS = (
    "------------------------ arguments ------------------------",
    "[titan] ",
    "[launch.py:",
)
#: How far one rank's output may lag behind another's, in steps.
_RANK_LAG = 10_000
_RESUMED = re.compile(r"Continuing training from global step [1-9]")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def recognise(head: str) -> Match:
    if _is_trainer_state(head):
        return Match.CERTAIN
    lines = head.split("\n") if "loss" in head or "iteration" in head else []
    if any(step and step.cells for step in map(step_in, lines)):
        return Match.LIKELY
    return Match.WEAK if any(banner in head for banner in _BANNERS) else Match.NO


def _is_trainer_state(head: str) -> bool:
    return '"log_history"' in head and '"global_step"' in head


def read(text: Text, found: Collector) -> Coverage:
    setup, progress, health = Setup(found), Progress(found), Health(found)
    if _is_trainer_state(text.head):
        for state in documents(without_times(text), found):
            _read_trainer_state(state, found, progress, health)
    else:
        _read_lines(text, found, setup, progress, health)
    health.end()
    return Coverage(
        hosts=setup.hosts,
        cards=setup.cards,
        span=progress.span(),
        ending=progress.ending(),
        problems=found.problems(),
    )


def _read_lines(
    text: Text, found: Collector, setup: Setup, progress: Progress, health: Health
) -> None:
    steps = _Steps()
    for number, line in whole_numbers(text, found):
        may_be_step = "loss" in line or "iteration" in line or "_runtime" in line or "/GPU" in line
        if may_be_step and (step := step_in(line)):
            step = steps.unseen(_readable(step, number, found))
            if step.cells or step.is_summary:
                time = stamp_in(line)
                progress.take_step(step, time)
                steps.take(health.checked(step, number), number, time)
        elif "raining st" in line and ("starts at step" in line or "start of training" in line):
            steps.restart()
            health.end()
            progress.take_line(line)
        elif "Continuing" in line and _RESUMED.search(line):
            health.resumed(number)
        else:
            report_failure(line, number, found)
            setup.take(line, number)
            progress.take_line(line)
    for key, series in steps.series.items():
        found.add_batch(series.batch(*key))


def _readable(step: Step, line: int, found: Collector) -> Step:
    """The step without figures that are cut, or that another rank's output ran into."""
    cells = {}
    for figure, cell in step.cells.items():
        if not is_cell(cell):
            left_out(found, line, f"{cell[:40]!r} is not a number", figure.metric)
        elif cell != CUT:
            cells[figure] = cell
    return step if len(cells) == len(step.cells) else step._replace(cells=cells)


def _read_trainer_state(state: Node, found: Collector, progress: Progress, health: Health) -> None:
    is_finished = False
    for entry in state["log_history"]:
        if (number := entry["step"].number) is None:
            if entry.complete:
                left_out(found, entry.line, "the entry has no step")
            continue
        step = trainer_step({key: str(node.value) for key, node in entry.items()})
        if not step.cells and not step.is_summary:
            continue
        progress.take_step(step, None)
        is_finished = step.is_summary
        cells = health.checked(step._replace(number=int(number)), entry.line).cells
        for key, figure in HUGGING_FACE.items():
            if figure in cells:
                value, line, labels = reading(cells[figure]), entry[key].line, {"step": int(number)}
                found.add(figure.metric, value, figure.unit, line=line, labels=labels)
    reached, total = state["global_step"].number, state["max_steps"].number
    if reached is not None and total is not None and reached < total and not is_finished:
        found.cut_off(f"It is a checkpoint at step {reached:,.0f} of {total:,.0f}.")


class _Series:
    """One figure through a log, in arrays: a long job prints millions of steps."""

    def __init__(self) -> None:
        self.values, self.lines, self.positions = array("d"), array("q"), array("q")
        self.microseconds = array("q")

    def append(self, cell: str, line: int, position: int, microseconds: int | None) -> None:
        value = reading(cell)
        self.values.append(math.nan if value is None or math.isinf(value) else value)
        self.lines.append(line)
        self.positions.append(position)
        if microseconds is not None:
            self.microseconds.append(microseconds)

    def batch(self, figure: Figure, position: str | None, zoned: bool | None) -> Batch:
        labels: dict[str, LabelColumn] = {"per": figure.per} if figure.per else {}
        if position:
            labels[position] = np.array(self.positions)
        values, lines = np.array(self.values), np.array(self.lines)
        times = None if zoned is None else np.array(self.microseconds).astype("datetime64[us]")
        return Batch(figure.metric, figure.unit, values, lines, labels, times, bool(zoned))


class _Steps:
    """Keeps each step once, however many ranks print it, and again if it is run again."""

    def __init__(self) -> None:
        #: By figure, the label that places it, and whether its times have a zone (None: no times).
        self.series = defaultdict[tuple[Figure, str | None, bool | None], _Series](_Series)
        self._recent: OrderedDict[int, dict[Figure, str]] = OrderedDict()
        self._samples = 0

    def restart(self) -> None:
        self._recent.clear()

    def take(self, step: Step, line: int, time: datetime | None) -> None:
        label: str | None
        if step.number is None:
            # Unnumbered steps are counted.
            self._samples += 1
            label, position = None if step.is_summary else "sample", self._samples
        else:
            label, position = "step", step.number
        zoned = microseconds = None
        if time and not step.is_summary:
            zoned = time.tzinfo is not None
            microseconds = (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // _MICROSECOND
        for figure, cell in step.cells.items():
            self.series[figure, label, zoned].append(cell, line, position, microseconds)

    def unseen(self, step: Step) -> Step:
        """The step without the figures that another rank has printed."""
        if step.number is None:
            return step
        seen, cells = self._recent.setdefault(step.number, {}), step.cells
        if LOSS in seen and LOSS in cells and seen[LOSS] != cells[LOSS]:
            seen.clear()
        unseen = {figure: cell for figure, cell in cells.items() if figure not in seen}
        seen.update(unseen)
        if len(self._recent) > _RANK_LAG:
            self._recent.popitem(last=False)
        return step if len(unseen) == len(cells) else step._replace(cells=unseen)


FORMAT = Format(
    id="training-log",
    title="Training log (Megatron, NeMo, torchtitan, nanoGPT, Hugging Face Trainer)",
    command="torchrun --nproc-per-node 8 train.py 2>&1 | tee train.log",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "train.step_time",
        "train.loss",
        "train.throughput",
        "train.flop_rate",
        "train.mfu",
        "train.memory",
        "train.learning_rate",
        "train.nan_iterations",
        "train.ranks",
        TOOL_ERROR,
    ),
    notes={
        "train.loss": "The Trainer prints 0 for NaN, which is read as unavailable",
        "train.throughput": "A resumed Trainer overstates it, so it cannot pass",
    },
    failure_lines=FAILURE,
    keeps_timestamps=True,
    recognise=recognise,
    read=read,
)
