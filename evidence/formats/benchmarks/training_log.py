"""Training logs: Megatron and its forks, NeMo, torchtitan, nanoGPT and the Hugging Face Trainer."""

import math
from array import array
from collections import OrderedDict, defaultdict

import numpy as np

from evidence.formats.benchmarks.scanning import CUT, TOOL_ERROR, is_cell, reading, whole_numbers
from evidence.formats.benchmarks.training_failures import report_failure
from evidence.formats.benchmarks.training_steps import HUGGING_FACE, LOSS, Figure, Step, step_in
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.observations import Batch, LabelColumn

#: Set-up can fill megabytes before the first step, and some hosts print nothing but a crash.
_BANNERS = (
    "------------------------ arguments ------------------------",
    "[titan] ",
    "[launch.py:",
)
#: How far one rank's output may lag behind another's, in steps.
_RANK_LAG = 10_000


def recognise(head: str) -> Match:
    if _is_trainer_state(head):
        return Match.CERTAIN
    lines = head.split("\n") if "loss" in head or "iteration" in head else []
    if any(step and step.cells for step in map(step_in, lines)):
        return Match.LIKELY
    return Match.WEAK if any(banner in head for banner in _BANNERS) else Match.NO


def _is_trainer_state(head: str) -> bool:
    return '"log_history"' in head and '"global_step"' in head


def read(text: Text, found: Collector) -> None:
    if _is_trainer_state(text.head):
        _read_trainer_state(text, found)
        return
    steps = _Steps()
    for number, line in whole_numbers(text, found):
        may_be_step = "loss" in line or "iteration" in line or "_runtime" in line or "/GPU" in line
        if may_be_step and (step := step_in(line)):
            steps.take(step, number)
        elif "raining st" in line and ("starts at step" in line or "start of training" in line):
            steps.restart()
        else:
            report_failure(line, number, found)
    for (figure, position), series in steps.series.items():
        found.add_batch(series.batch(figure, position))


def _read_trainer_state(text: Text, found: Collector) -> None:
    for state in documents(text, found):
        for entry in state["log_history"]:
            if (step := entry["step"].number) is None:
                continue
            for key, figure in HUGGING_FACE.items():
                if (cell := entry[key]).present:
                    labels = {"step": int(step)}
                    found.add(
                        figure.metric, cell.number, figure.unit, line=cell.line, labels=labels
                    )


class _Series:
    """One figure through a log, in arrays: a long job prints millions of steps."""

    def __init__(self) -> None:
        self.values, self.lines, self.positions = array("d"), array("q"), array("q")

    def append(self, cell: str, line: int, position: int) -> None:
        value = reading(cell)
        self.values.append(math.nan if value is None or math.isinf(value) else value)
        self.lines.append(line)
        self.positions.append(position)

    def batch(self, figure: Figure, position: str | None) -> Batch:
        labels: dict[str, LabelColumn] = {"per": figure.per} if figure.per else {}
        if position:
            labels[position] = np.array(self.positions)
        return Batch(
            figure.metric, figure.unit, np.array(self.values), np.array(self.lines), labels
        )


class _Steps:
    """Keeps each step once, however many ranks print it, and again if it is run again."""

    def __init__(self) -> None:
        self.series: defaultdict[tuple[Figure, str | None], _Series] = defaultdict(_Series)
        self._recent: OrderedDict[int, dict[Figure, str]] = OrderedDict()
        self._samples = 0

    def restart(self) -> None:
        self._recent.clear()

    def take(self, step: Step, line: int) -> None:
        cells = {
            figure: cell for figure, cell in step.cells.items() if cell != CUT and is_cell(cell)
        }
        label: str | None
        if step.number is None:
            # Unnumbered steps are counted.
            self._samples += 1
            label, position = None if step.is_summary else "sample", self._samples
        else:
            label, position, cells = "step", step.number, self._unseen(step.number, cells)
        for figure, cell in cells.items():
            self.series[figure, label].append(cell, line, position)

    def _unseen(self, step: int, cells: dict[Figure, str]) -> dict[Figure, str]:
        seen = self._recent.setdefault(step, {})
        if LOSS in seen and LOSS in cells and seen[LOSS] != cells[LOSS]:
            seen.clear()
        unseen = {figure: cell for figure, cell in cells.items() if figure not in seen}
        seen.update(unseen)
        if len(self._recent) > _RANK_LAG:
            self._recent.popitem(last=False)
        return unseen


FORMAT = Format(
    id="training-log",
    title="Training log (Megatron, NeMo, torchtitan, nanoGPT, Hugging Face Trainer)",
    command="torchrun --nproc-per-node 8 train.py 2>&1 | tee train.log",
    metrics={
        "train.step_time": "Time of a step (ms or s, as printed)",
        "train.loss": "Training loss; unavailable if it is NaN",
        "train.throughput": "For the job, or for one device with per=gpu (samples/s or tokens/s)",
        "train.flop_rate": "Arithmetic rate of one device (Tflop/s)",
        "train.mfu": "Model FLOPs utilisation, as the framework reckons it (%)",
        "train.memory": "Memory reserved on one device (GiB)",
        "train.learning_rate": "The learning rate",
        "train.nan_iterations": "Iterations with a NaN loss since the last report",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
