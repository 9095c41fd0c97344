"""MLPerf Training's `:::MLLOG` events, among whatever else the job printed."""

import re

from evidence.formats.benchmarks.scanning import TOOL_ERROR
from evidence.formats.benchmarks.training_failures import report_failure
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_MARK = ":::MLLOG"
_WANTED = re.compile(
    r'"key": ?"(?:submission_benchmark|global_batch_size|eval_accuracy|run_start|run_stop'
    r'|tracked_stats|throughput)"'
)


def recognise(head: str) -> Match:
    return Match.CERTAIN if f"{_MARK} {{" in head else Match.NO


def read(text: Text, found: Collector) -> None:
    run = _Run(found)
    for number, line in text.lines():
        if _MARK not in line:
            report_failure(line, number, found)
            continue
        # Ranks that write at the same moment can share a line.
        payloads = [(number, part) for part in line.split(_MARK)[1:] if _WANTED.search(part)]
        for event in documents(Text(payloads), found):
            if event.complete:
                run.take(event)
    if not run.statuses:
        found.cut_off("The log stops before run_stop.")


class _Run:
    def __init__(self, found: Collector) -> None:
        self.found = found
        self.started_ms: float | None = None
        #: Every rank may repeat run_stop, so each outcome is reported once.
        self.statuses: set[str | None] = set()

    def take(self, event: Node) -> None:
        key, value, line = event["key"].text, event["value"], event.line
        if key == "run_start" and (self.started_ms is None or self.statuses):
            self.started_ms, self.statuses = event["time_ms"].number, set()
        elif key == "run_stop":
            self._stop(event)
        elif key == "submission_benchmark":
            self.found.add("mlperf.benchmark", value.text, line=line)
        elif key in ("global_batch_size", "eval_accuracy"):
            self.found.add(f"mlperf.{key}", value.number, line=line)
        elif key == "throughput" or (key == "tracked_stats" and "throughput" in value):
            rate = value if key == "throughput" else value["throughput"]
            step = event["metadata"]["step"].number
            labels = {"step": None if step is None else int(step)}
            self.found.add("train.throughput", rate.number, line=line, labels=labels)

    def _stop(self, event: Node) -> None:
        word, stopped_ms = event["metadata"]["status"].text, event["time_ms"].number
        status = None if word is None else "pass" if word.lower() == "success" else "fail"
        if not self.statuses and self.started_ms is not None and stopped_ms is not None:
            self.found.add("mlperf.run_time", stopped_ms - self.started_ms, "ms", line=event.line)
        if status not in self.statuses:
            self.statuses.add(status)
            self.found.add("mlperf.status", status, line=event.line)


FORMAT = Format(
    id="mlperf-log",
    title="MLPerf Training log",
    command="./run_and_time.sh 2>&1 | tee result_0.txt",
    metrics={
        "mlperf.benchmark": "The benchmark's name",
        "mlperf.run_time": "From run_start to run_stop (ms)",
        "mlperf.eval_accuracy": "Each evaluation; in some benchmarks it is a loss",
        "mlperf.global_batch_size": "The global batch size",
        "mlperf.status": "pass if the run reached its target; fail if it was aborted",
        "train.throughput": "Tracked throughput, by step (no unit is printed)",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
