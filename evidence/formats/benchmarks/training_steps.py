"""The line that each training framework prints for a step."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from evidence.formats.benchmarks.scanning import CUT, NUMBER, reading


class Figure(NamedTuple):
    metric: str
    unit: str | None = None
    per: str | None = None


class Step(NamedTuple):
    #: None where the framework does not print it.
    number: int | None
    #: Each figure as it was printed.
    cells: dict[Figure, str]
    #: It is about the whole run.
    is_summary: bool = False
    #: The number of the last step, as announced.
    total: int | None = None
    #: The gradient's norm, as it was printed.
    gradient: str | None = None
    #: Whether the optimiser skipped steps since the last report. None if the line does not say.
    is_skipped: bool | None = None
    #: The Hugging Face Trainer printed it. Its summary has the run's seconds and mean loss.
    is_trainer: bool = False
    runtime: float | None = None
    mean_loss: float | None = None

    @property
    def seconds(self) -> float | None:
        """How long one step took."""
        for figure, in_a_second in ((_MILLISECONDS, 1000), (_SECONDS, 1)):
            if (time := reading(self.cells.get(figure, ""))) and 0 < time < 10**9:
                return time / in_a_second
        return None


LOSS = Figure("train.loss")
_LEARNING_RATE = Figure("train.learning_rate")
_MILLISECONDS = Figure("train.step_time", "ms")
_SECONDS = Figure("train.step_time", "s")
_SAMPLES = Figure("train.throughput", "samples/s")
_TOKENS = Figure("train.throughput", "tokens/s")
_TOKENS_PER_GPU = Figure("train.throughput", "tokens/s", "gpu")
_FLOPS_PER_GPU = Figure("train.flop_rate", "Tflop/s", "gpu")
_MFU = Figure("train.mfu", "%")

#: Megatron-LM, Megatron-DeepSpeed, GPT-NeoX and NeMo: `name: value | name: value`.
_PIPED = {
    "elapsed time per iteration (ms)": _MILLISECONDS,
    "elapsed time per iteration (s)": _SECONDS,
    "train_step_timing in s": _SECONDS,
    "lm loss": LOSS,
    "lm_loss": LOSS,
    "loss": LOSS,
    "reduced_train_loss": LOSS,
    "learning rate": _LEARNING_RATE,
    "lr": _LEARNING_RATE,
    "number of nan iterations": Figure("train.nan_iterations"),
    "samples per second": _SAMPLES,
    "samples/sec": _SAMPLES,
    "tokens_per_sec": _TOKENS,
    "tokens per gpu per second (tgs)": _TOKENS_PER_GPU,
    "tokens_per_sec_per_gpu": _TOKENS_PER_GPU,
    "TFLOPs": _FLOPS_PER_GPU,
    "TFLOPS_per_GPU": _FLOPS_PER_GPU,
    "throughput per GPU (TFLOP/s/GPU)": _FLOPS_PER_GPU,
}
_TORCHTITAN = {
    ("loss", ""): LOSS,
    ("lr", ""): _LEARNING_RATE,
    ("memory", "GiB"): Figure("train.memory", "GiB"),
    ("tps", ""): _TOKENS_PER_GPU,
    ("wps", ""): _TOKENS_PER_GPU,
    ("tflops", ""): _FLOPS_PER_GPU,
    ("mfu", "%"): _MFU,
}
#: The keys of the Hugging Face Trainer, printed or in trainer_state.json.
HUGGING_FACE = {
    "loss": LOSS,
    "learning_rate": _LEARNING_RATE,
    "train_samples_per_second": _SAMPLES,
    "train_tokens_per_second": _TOKENS,
}

_VALUE = rf"(?:{NUMBER}|-?nan|-?inf)"
_ITERATION = re.compile(r"iteration +([0-9]{1,15}) ?/ *([0-9]{1,15}) +\|")
_GRADIENT = re.compile(rf" grad_norm: +({_VALUE})")
_TORCHTITAN_STEP = re.compile(r"step: +([0-9]{1,15}) +loss: ")
_TORCHTITAN_FIELD = re.compile(
    rf" ([a-z]{{2,6}}): +(-?[0-9]++(?:,[0-9]{{3}})*+[.0-9]*+(?:e[-+][0-9]+)?+|-?nan|-?inf|N/A)"
    rf"(?![,{CUT}])(GiB|%|)"
)
_NANOGPT = re.compile(
    rf"iter ([0-9]{{1,15}}): loss ({_VALUE}), time ({NUMBER})ms(?:, mfu ({NUMBER})%)?"
)
# Megatron-Bridge. The step's time is on its `iteration` line too, with more digits.
_BRIDGE = re.compile(rf"Step Time ?: [0-9.]+s GPU utilization: ({NUMBER}) ?(?:MODEL_)?TFLOP/s/GPU")
_HUGGING_FACE_FIELD = re.compile(rf"'(\w{{1,30}})': '?({_VALUE})'?[,}}]")


def step_in(line: str) -> Step | None:
    """The step that a line reports, if it is such a line."""
    if "iteration" in line and (iteration := _ITERATION.search(line)):
        return _piped_step(line, int(iteration[1]), int(iteration[2]))
    if "step: " in line and (step := _TORCHTITAN_STEP.search(line)):
        if "validate" in line:
            return None
        gradient = _GRADIENT.search(line)
        return Step(int(step[1]), _torchtitan_cells(line), gradient=gradient and gradient[1])
    if "iter " in line and (nano := _NANOGPT.search(line)):
        # The MFU is -100% until it has been measured.
        mfu = {_MFU: "N/A" if nano[4].startswith("-") else nano[4]} if nano[4] else {}
        return Step(int(nano[1]), {LOSS: nano[2], _MILLISECONDS: nano[3], **mfu})
    if "{'loss': " in line or "{'train_runtime': " in line:
        return trainer_step(dict(_HUGGING_FACE_FIELD.findall(line)))
    if "Step Time" in line and (bridge := _BRIDGE.search(line)):
        return Step(None, {_FLOPS_PER_GPU: bridge[1]})
    return None


def trainer_step(named: Mapping[str, str], number: int | None = None) -> Step:
    """One of the Hugging Face Trainer's reports."""
    return Step(
        number,
        {figure: named[key] for key, figure in HUGGING_FACE.items() if key in named},
        is_summary="loss" not in named and "train_runtime" in named,
        gradient=named.get("grad_norm"),
        is_trainer=True,
        # Some releases print the time so far with every loss.
        runtime=None if "loss" in named else reading(named.get("train_runtime", "")),
        mean_loss=reading(named.get("train_loss", "")),
    )


def _piped_step(line: str, number: int, total: int) -> Step:
    fields = [field.rpartition(": ") for field in line.split("|")]
    named = {name.strip(): cell.strip() for name, _, cell in fields}
    # GPT-NeoX has a figure before the iteration, behind whatever stamps the line.
    named.setdefault(fields[0][0].rpartition(" ")[2], fields[0][2].strip())
    cells = {figure: _own(named[name]) for name, figure in _PIPED.items() if name in named}
    # NeMo's iteration starts again with each epoch, and its steps count from 0.
    step = named.get("global_step", "")
    if step.isascii() and step.isdigit() and len(step) < 16:
        number, total = int(step), total - 1
    skipped = reading(named.get("number of skipped iterations", ""))
    return Step(
        number,
        cells,
        total=total,
        gradient=named.get("grad norm"),
        is_skipped=None if skipped is None else skipped > 0,
    )


def _own(cell: str) -> str:
    """Primus prints the step's own figure, a slash and the mean so far."""
    return cell.partition("/")[0] if cell[:1].isdigit() else cell


def _torchtitan_cells(line: str) -> dict[Figure, str]:
    cells = {
        _TORCHTITAN[name, unit]: cell.replace(",", "")
        for name, cell, unit in _TORCHTITAN_FIELD.findall(line)
        if (name, unit) in _TORCHTITAN
    }
    # Pipeline stages that do not compute the loss print a negative one.
    if (reading(cells.get(LOSS, "")) or 0) < 0:
        del cells[LOSS]
    return cells
