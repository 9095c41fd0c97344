"""MLPerf Training's `:::MLLOG` events (`:::MLL` in 0.6), among whatever else the job printed."""

import re

from evidence.formats.benchmarks.periods import Period, joint_span, unix_time
from evidence.formats.benchmarks.scanning import add_setting
from evidence.formats.benchmarks.training_failures import FAILURE, report_failure
from evidence.formats.benchmarks.training_setup import Setup
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_MARK = ":::MLL"
_KEYS = (
    "submission_benchmark|global_batch_size|eval_accuracy|run_start|run_stop|tracked_stats"
    "|throughput|init_start"
)
_WANTED = re.compile(rf'"key": ?"(?:{_KEYS})"')
_TIME = re.compile(r'"time_ms": ?([0-9]{1,15}),')
_NAN_LOSS = re.compile(r'(?:loss|eval_accuracy)", ?"value": ?"?(?i:nan)|loss": ?"?(?i:nan)')
#: Version 0.6 puts the time, in seconds, and the key in front of the JSON.
_OLD_EVENT = re.compile(r" ([0-9]{10})\.([0-9]{3}) (\w{1,60}): \{")


def recognise(head: str) -> Match:
    if _MARK not in head:
        return Match.NO
    is_log = f"{_MARK}OG {{" in head or re.search(_MARK + _OLD_EVENT.pattern, head)
    return Match.CERTAIN if is_log else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    run, setup = _Run(found), Setup(found)
    times_ms: list[int] = []
    for number, line in text.lines():
        if _MARK not in line:
            report_failure(line, number, found)
            setup.take(line, number)
            continue
        # Ranks that write at the same moment can share a line.
        events = [_as_json(event) for event in line.split(_MARK)[1:]]
        times_ms += (int(time[1]) for time in map(_TIME.search, events) if time)
        if _NAN_LOSS.search(line):
            found.problem(Severity.FAILED, "the loss or the evaluation is NaN", line=number)
        payloads = [(number, event) for event in events if _WANTED.search(event)]
        for event in documents(Text(payloads), found):
            if event.complete:
                run.take(event)
    if not run.statuses:
        found.cut_off("The log stops before run_stop.")
    first, last = min(times_ms, default=0) / 1000, max(times_ms, default=0) / 1000
    return Coverage(
        hosts=setup.hosts,
        cards=setup.cards,
        span=joint_span([Period(unix_time(last), last - first)] if times_ms else []),
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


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
        if key == "init_start" and self.statuses:
            self.started_ms, self.statuses = None, set()
        elif key == "run_start" and (self.started_ms is None or self.statuses):
            self.started_ms, self.statuses = event["time_ms"].number, set()
        elif key == "run_stop":
            self._stop(event)
        elif key == "submission_benchmark":
            self.found.add("mlperf.benchmark", value.text, line=line)
        elif key in ("global_batch_size", "eval_accuracy"):
            self.found.add(f"mlperf.{key}", value.number, line=line)
            if key == "global_batch_size" and value.number:
                for name in ("batch", key):
                    add_setting(self.found, name, f"{value.number:.0f}")
        elif key == "throughput" or (key == "tracked_stats" and "throughput" in value):
            rate = value if key == "throughput" else value["throughput"]
            step = event["metadata"]["step"].number
            labels = {"step": None if step is None else int(step)}
            time = unix_time((event["time_ms"].number or 0) / 1000)
            self.found.add("train.throughput", rate.number, line=line, time=time, labels=labels)

    def _stop(self, event: Node) -> None:
        word, stopped_ms = event["metadata"]["status"].text, event["time_ms"].number
        status = None if word is None else "pass" if word.lower() == "success" else "fail"
        if not self.statuses and self.started_ms is not None and stopped_ms is not None:
            self.found.add("mlperf.run_time", stopped_ms - self.started_ms, "ms", line=event.line)
        if self.started_ms is None:
            self.found.cut_off("The log has a run_stop without its run_start.")
        if status is None:
            text = "run_stop does not say that the run reached its target"
            self.found.problem(Severity.FAILED, text, line=event.line, metrics=["mlperf.run_time"])
        if status not in self.statuses:
            self.statuses.add(status)
            self.found.add("mlperf.status", status, line=event.line)


FORMAT = Format(
    id="mlperf-log",
    title="MLPerf Training log",
    command="./run_and_time.sh 2>&1 | tee result_0.txt",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "mlperf.benchmark",
        "mlperf.run_time",
        "mlperf.eval_accuracy",
        "mlperf.global_batch_size",
        "mlperf.status",
        "train.throughput",
        "train.ranks",
        TOOL_ERROR,
    ),
    notes={
        "train.throughput": "As the benchmark tracks it, by step. No unit is printed",
    },
    failure_lines=FAILURE,
    recognise=recognise,
    read=read,
)
