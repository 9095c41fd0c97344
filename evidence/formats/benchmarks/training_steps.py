"""The line that each training framework prints for a step."""

import re
from typing import NamedTuple

from evidence.formats.benchmarks.scanning import CUT, NUMBER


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
_ITERATION = re.compile(r"iteration +([0-9]{1,15}) ?/ *[0-9]+ +\|")
_TORCHTITAN_STEP = re.compile(r"step: +([0-9]{1,15}) +loss: ")
_TORCHTITAN_FIELD = re.compile(
    rf" ([a-z]{{2,6}}): +(-?[0-9]++(?:,[0-9]{{3}})*+[.0-9]*+(?:e[-+][0-9]+)?+|nan|inf|N/A)"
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
        fields = (field.rpartition(": ") for field in line.split("|"))
        named = {name.strip(): cell.strip() for name, _, cell in fields}
        cells = {figure: named[name] for name, figure in _PIPED.items() if name in named}
        # NeMo's iteration starts again with each epoch.
        number = named.get("global_step", "")
        is_global = number.isascii() and number.isdigit() and len(number) < 16
        return Step(int(number if is_global else iteration[1]), cells)
    if "step: " in line and (step := _TORCHTITAN_STEP.search(line)):
        return None if "validate" in line else Step(int(step[1]), _torchtitan_cells(line))
    if "iter " in line and (nano := _NANOGPT.search(line)):
        # The MFU is -100% until it has been measured.
        mfu = {_MFU: "N/A" if nano[4].startswith("-") else nano[4]} if nano[4] else {}
        return Step(int(nano[1]), {LOSS: nano[2], _MILLISECONDS: nano[3], **mfu})
    if "{'loss': " in line or "{'train_runtime': " in line:
        named = dict(_HUGGING_FACE_FIELD.findall(line))
        cells = {figure: named[key] for key, figure in HUGGING_FACE.items() if key in named}
        return Step(None, cells, is_summary=LOSS not in cells)
    if "Step Time" in line and (bridge := _BRIDGE.search(line)):
        return Step(None, {_FLOPS_PER_GPU: bridge[1]})
    return None


def _torchtitan_cells(line: str) -> dict[Figure, str]:
    cells = {
        _TORCHTITAN[name, unit]: cell.replace(",", "")
        for name, cell, unit in _TORCHTITAN_FIELD.findall(line)
        if (name, unit) in _TORCHTITAN
    }
    # Pipeline stages that do not compute the loss print a negative one.
    if cells.get(LOSS, "").startswith("-"):
        del cells[LOSS]
    return cells
