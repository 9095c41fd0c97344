"""MLPerf Training's `:::MLLOG` events (`:::MLL` in 0.6), among whatever else the job printed."""

import re

from evidence.formats.benchmarks.scanning import TOOL_ERROR
from evidence.formats.benchmarks.training_failures import report_failure
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_MARK = ":::MLL"
_KEYS = (
    "submission_benchmark|global_batch_size|eval_accuracy|run_start|run_stop|tracked_stats"
    "|throughput"
)
_WANTED = re.compile(rf'"key": ?"(?:{_KEYS})"')
#: Version 0.6 puts the time, in seconds, and the key in front of the JSON.
_OLD_EVENT = re.compile(r" ([0-9]{10})\.([0-9]{3}) (\w{1,60}): \{")


def recognise(head: str) -> Match:
    is_log = f"{_MARK}OG {{" in head or re.search(_MARK + _OLD_EVENT.pattern, head)
    return Match.CERTAIN if is_log else Match.NO


def read(text: Text, found: Collector) -> None:
    run = _Run(found)
    for number, line in text.lines():
        if _MARK not in line:
            report_failure(line, number, found)
            continue
        # Ranks that write at the same moment can share a line.
        events = map(_as_json, line.split(_MARK)[1:])
        payloads = [(number, event) for event in events if _WANTED.search(event)]
        for event in documents(Text(payloads), found):
            if event.complete:
                run.take(event)
    if not run.statuses:
        found.cut_off("The log stops before run_stop.")


def _as_json(after_mark: str) -> str:
    if old := _OLD_EVENT.match(after_mark):
        return f'{{"time_ms": {old[1]}{old[2]}, "key": "{old[3]}", {after_mark[old.end() :]}'
    return after_mark.removeprefix("OG")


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
