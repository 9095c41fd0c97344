"""The results of a DCGM diagnostic, whether they came in a table or in JSON."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from evidence.formats.hardware.cells import Labels, report
from evidence.formats.reader import Collector, snake_case
from evidence.outputs import Severity

_STATUSES = {"pass", "fail", "warn", "skip"}
_NUMBER = r"(\d{1,15}(?:\.\d{1,9})?)"
_DIRECTIONS = {
    "GPUtoHost": "device_to_host",
    "HosttoGPU": "host_to_device",
    "bidirectional": "bidirectional",
}
#: The plugins' figures. The table wraps messages in the middle of words and numbers, so these
#: patterns are matched against the message with all its spaces taken out.
_FIGURES: list[tuple[str, Labels, str]] = [
    *(
        (f"diag.{quantity}", {"direction": direction}, f"{printed}{quantity}:{_NUMBER}{unit}")
        for quantity, unit in (("bandwidth", "GB/s"), ("latency", "us"))
        for printed, direction in _DIRECTIONS.items()
    ),
    ("diag.bandwidth", {}, f"achievedamemorybandwidthof{_NUMBER}GB/s"),
    ("diag.rate", {}, f"calculatedatapproximately{_NUMBER}gigaflops"),
    ("diag.stress_level", {}, f"(?:relativestresslevel:?|Maxstresslevelof){_NUMBER}"),
    ("diag.power", {"stat": "max"}, f"maxpower:{_NUMBER}W"),
    ("diag.power", {"stat": "max"}, f"Maxpowerof{_NUMBER}didnot"),
    ("diag.power", {"stat": "avg"}, f"averagepowerusage:{_NUMBER}W"),
]
FIGURE_METRICS = frozenset(metric for metric, _, _ in _FIGURES)
_GPU_MENTION = re.compile(r"GPU(\d{1,3})(?!\d)")
_GPU_OPTION = re.compile(r"\s(?:-i|--gpuList|--entity-id)[ =](\d{1,3}(?:,\d{1,3})*)(?!\S)")


class Status(NamedTuple):
    printed: str
    line: int
    #: Neither is set for the status of the whole test.
    gpu: str | None = None
    #: Something other than a GPU, such as `CPU0`.
    entity: str | None = None

    @property
    def value(self) -> str | None:
        # A blank must not be left out, or the whole test's Pass would cover that card.
        status = self.printed.lower()
        return "skip" if status in ("", "not run") else status if status in _STATUSES else None


@dataclass
class Message:
    is_warning: bool
    #: The text in the pieces that it was wrapped into, each with its line.
    pieces: list[tuple[int, str]]
    gpu: str | None = None
    entity: str | None = None


@dataclass
class TestResult:
    name: str
    statuses: list[Status] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)


def publish(test: TestResult, found: Collector) -> None:
    name = snake_case(test.name)
    verdicts: dict[tuple[str | None, str | None], set[str | None]] = {}
    for status in test.statuses:
        labels = {"test": name, "gpu": status.gpu, "entity": status.entity}
        if status.value is None:
            text = (
                f"the status {status.printed[:40]!r} is not understood, and counts as unavailable"
            )
            found.problem(Severity.LEFT_OUT, text, line=status.line, labels=labels)
        found.add("diag.status", status.value, line=status.line, labels=labels)
        verdicts.setdefault((status.gpu, status.entity), set()).add(status.value)
    whole = verdicts.get((None, None)) or set().union(*verdicts.values())
    for message in test.messages:
        squeezed = ["".join(piece.split()) for _, piece in message.pieces]
        _publish_figures(name, message, squeezed, found)
        if not message.is_warning:
            continue
        mentioned = set(_GPU_MENTION.findall("".join(squeezed)))
        # A message that names two cards, such as a slow link between them, concerns the test.
        gpu = message.gpu or (mentioned.pop() if len(mentioned) == 1 else None)
        concerned = verdicts.get((gpu, message.entity), whole)
        # Beside Skip or Warn a message only gives the reason. Beside Pass it contradicts it.
        if "fail" in concerned or not concerned & {"skip", "warn"}:
            text = " ".join("".join(piece for _, piece in message.pieces).split())
            labels = {"test": name, "gpu": gpu, "entity": message.entity}
            found.add("tool.error", text, line=message.pieces[0][0], labels=labels)


def _publish_figures(test: str, message: Message, squeezed: list[str], found: Collector) -> None:
    text = "".join(squeezed)
    piece_ends = list(accumulate(map(len, squeezed)))
    mentions = list(_GPU_MENTION.finditer(text))
    starts = [mention.start() for mention in mentions]
    for metric, labels, pattern in _FIGURES:
        for figure in re.finditer(pattern, text, re.ASCII):
            gpu = message.gpu
            if gpu is None and mentions:
                gpu = mentions[max(bisect_right(starts, figure.start()) - 1, 0)][1]
            line = message.pieces[bisect_right(piece_ends, figure.start(1))][0]
            report(found, metric, figure[1], line, {"test": test, "gpu": gpu, **labels})


def chosen_gpus(command: str | None) -> list[str]:
    option = _GPU_OPTION.search(command or "")
    return option[1].split(",") if option else []


def publish_devices(
    device_ids: list[tuple[int, str]], named: set[str], command: str | None, found: Collector
) -> None:
    """Name the cards of a run that lists only their PCI device ids.

    Otherwise `Pass - All` from a run on two cards (`-i 2,3`) would pass all eight. Their indices
    come from the results or from the command; failing that, their positions stand in.
    """
    if not device_ids:
        return
    found.add("diag.gpu_count", len(device_ids), line=device_ids[0][0])
    known = named or set(chosen_gpus(command))
    indices = sorted(known, key=int) if known else [str(n) for n in range(len(device_ids))]
    if len(indices) != len(device_ids):
        # DCGM tests only identical cards together, so one id serves for all.
        device_ids = device_ids[:1] * len(indices)
    for gpu, (line, device_id) in zip(indices, device_ids, strict=True):
        report(found, "gpu.device_id", device_id, line, {"gpu": gpu})
