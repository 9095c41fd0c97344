"""Signs that a training job broke: its own messages, and losses and gradients that are no numbers.

A traceback alone is not one: a job that is stopped on time, as planned, prints one too.
"""

import re

from evidence.formats.benchmarks.scanning import add_error, reading
from evidence.formats.benchmarks.training_steps import LOSS, Step
from evidence.formats.reader import Collector
from evidence.outputs import Severity

FAILURE = re.compile(
    r"(?:OutOfMemory|Runtime|Accelerator)Error: (?:CUDA|HIP|NCCL|cuDNN)|ChildFailedError(?::|$)"
    r"|DistBackendError:|nccl(?:Internal|System|Remote|UnhandledCuda)Error:"
    r"|uncorrectable (?:ECC|NVLink) error|Watchdog caught collective"
    r"|exits with return code = (?!0|-15|-2\b)|exited on signal (?!15|2\b)[0-9]"
    r"|Segmentation fault|Bus error|Memory access fault by GPU"
    r"|found (?:NaN|Inf) in local (?:forward loss|grad norm)"
    r"|DUE TO (?:NODE FAILURE|PREEMPTION)|error: Detected [0-9]+ oom.kill event"
)
_MARKS = ("rror", "Watchdog", "exit", " fault", " in local ", "DUE TO")
_NOT_FINITE = frozenset({"nan", "inf", "infinity"})
#: A falling loss scale skips a step now and then. So many reports in a row are no longer that.
_STUCK_REPORTS = 3
#: A real loss does not fall from above this to exactly 0 between two reports.
_CLEARLY_ABOVE_ZERO = 0.1


def report_failure(line: str, number: int, found: Collector) -> None:
    """Report the line if it is one. Most lines cost only a few substring tests."""
    if any(mark in line for mark in _MARKS) and FAILURE.search(line):
        add_error(found, line, number)


def _is_not_finite(cell: str | None) -> bool:
    return cell is not None and cell.lstrip("+-").lower() in _NOT_FINITE


class Health:
    """Follows a job's losses and gradients. A job that computes NaN runs as fast as any other."""

    def __init__(self, found: Collector) -> None:
        self._found = found
        self._has_failed = False
        self._reports = self._without_update = 0
        #: The reports at the end of the log that updated no weights, and the line of the first.
        self._stuck = self._stuck_line = 0
        self._losses: list[float] = []

    def checked(self, step: Step, line: int) -> Step:
        """The step, with its loss unavailable if the framework printed 0 for NaN."""
        if step.is_summary:
            self._check_mean_loss(step, line)
            return step
        if LOSS not in step.cells and step.gradient is None and not step.is_skipped:
            return step
        has_bad_gradient = _is_not_finite(step.gradient)
        if step.is_trainer and self._is_hidden_nan(step):
            self._fail("the loss reads 0, which the Trainer prints for NaN,", step, line)
            return step._replace(cells={**step.cells, LOSS: "nan"})
        if _is_not_finite(step.cells.get(LOSS)):
            self._fail("the loss is not a finite number", step, line)
        elif has_bad_gradient and LOSS not in step.cells and step.is_skipped is False:
            self._fail("the gradient is not a finite number and the loss is missing", step, line)
        self._reports += 1
        if has_bad_gradient or (step.is_skipped and LOSS not in step.cells):
            self._without_update += 1
            self._stuck, self._stuck_line = self._stuck + 1, self._stuck_line or line
        else:
            self._stuck = self._stuck_line = 0
        if step.is_trainer and (loss := reading(step.cells.get(LOSS, ""))) is not None:
            self._losses.append(loss)
        return step

    def end(self) -> None:
        """Call when a job's steps are over."""
        if self._stuck >= min(_STUCK_REPORTS, self._reports) > 0:
            text = "from here to the end, every step is skipped or has no finite gradient"
            self._found.problem(Severity.FAILED, text, line=self._stuck_line)
        elif 2 * self._without_update > self._reports:
            text = "most steps are skipped or have no finite gradient"
            self._found.problem(Severity.FAILED, text, line=0)
        self._reports = self._without_update = self._stuck = self._stuck_line = 0

    def resumed(self, line: int) -> None:
        text = "the Trainer resumed, and divides the whole job's samples by this session's time"
        self._found.problem(Severity.FAILED, text, line=line, metrics=["train.throughput"])

    def _is_hidden_nan(self, step: Step) -> bool:
        if reading(step.cells.get(LOSS, "")) != 0 or reading(step.gradient or ""):
            return False
        has_dropped = not self._losses or self._losses[-1] > _CLEARLY_ABOVE_ZERO
        return has_dropped or _is_not_finite(step.gradient)

    def _check_mean_loss(self, summary: Step, line: int) -> None:
        """A resumed Trainer says so only when verbose, but its mean loss is too low as well."""
        losses, self._losses = self._losses, []
        if self._has_failed or summary.mean_loss is None or min(losses, default=0) <= 0:
            return
        # The first report may cover a single step, and the last steps may have had none.
        lowest_possible = sum(losses[1:]) / (len(losses) + 1)
        if summary.mean_loss < 0.95 * lowest_possible:
            self.resumed(line)

    def _fail(self, text: str, step: Step, line: int) -> None:
        if not self._has_failed:
            place = "from here" if step.number is None else f"at step {step.number}"
            self._found.problem(Severity.FAILED, f"{text} {place}", line=line)
        self._has_failed = True
