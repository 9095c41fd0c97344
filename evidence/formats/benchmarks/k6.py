"""k6's end-of-test summary, as printed or from `--summary-export` or `handleSummary`."""

import re

from evidence.formats.benchmarks import k6_console
from evidence.formats.benchmarks.k6_counts import Counts
from evidence.formats.benchmarks.periods import Period, joint_span
from evidence.formats.benchmarks.scanning import percentile
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind

_PERCENTILE = re.compile(r"p\(([0-9]+(?:\.[0-9]+)?)\)")
_OWN_METRIC = re.compile(r'"(?:http_req_\w{1,20}|http_reqs|iteration_duration)"\s*:\s*\{')


def recognise(head: str) -> Match:
    return Match.CERTAIN if _is_json(head) or k6_console.has_summary(head) else Match.NO


def _is_json(head: str) -> bool:
    return '"metrics"' in head and bool('"root_group"' in head or _OWN_METRIC.search(head))


def read(text: Text, found: Collector) -> Coverage:
    if not _is_json(text.head) and any(k6_console.has_summary(b.text) for b in text.blocks()):
        periods = k6_console.read(text, found)
    else:
        periods = [_read_summary(summary, found) for summary in documents(text, found)]
    return Coverage(
        hosts=(),
        cards=(),
        span=joint_span(periods),
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


def _read_summary(summary: Node, found: Collector) -> Period:
    # `setup_data` is never read: it can hold credentials.
    _read_requests(summary["metrics"], found)
    counts = Counts()
    for name, metric in summary["metrics"].items():
        for threshold, outcome in metric["thresholds"].items():
            _add_threshold(f"{name}: {threshold}", outcome, found)
        values = metric.within("values")
        if (count := values["count"].number) is not None:
            counts.add_counter(name, count, values["rate"].number, metric.line)
        elif (passes := values["passes"].number) is not None:
            counts.add_share(name, passes, passes + (values["fails"].number or 0), metric.line)
    counts.check(found)
    stated = summary["state"]["testRunDurationMs"].number
    return Period(seconds=stated / 1000 if stated else counts.seconds)


def _read_requests(metrics: Node, found: Collector) -> None:
    def add(metric: str, node: Node, unit: str | None = None, **labels: str) -> None:
        if node.present:
            found.add(metric, node.number, unit, line=node.line, labels=labels)

    requests, failed = (
        metrics["http_reqs"].within("values"),
        metrics["http_req_failed"].within("values"),
    )
    add("serve.requests", requests["count"])
    add("serve.throughput", requests["rate"], "req/s", kind="requests")
    # http_req_failed "passes" when a request fails.
    add("serve.failures", failed["passes"])
    add("serve.error_rate", failed.first("rate", "value"))
    for key, node in metrics["http_req_duration"].within("values").items():
        if key in ("avg", "min", "max"):
            labels = {"stat": key}
        elif rank := _PERCENTILE.fullmatch("p(50)" if key == "med" else key):
            labels = {"percentile": percentile(rank[1])}
        else:
            continue
        # A request that never connected is timed as 0.
        value = node.number if key == "min" else node.number or None
        found.add("serve.latency", value, "ms", line=node.line, labels={"kind": "e2e", **labels})


def _add_threshold(test: str, outcome: Node, found: Collector) -> None:
    # handleSummary says whether it held; --summary-export says whether it was crossed.
    held = not outcome.value if isinstance(outcome.value, bool) else outcome["ok"].value
    if isinstance(held, bool):
        status = "pass" if held else "fail"
        found.add("serve.threshold", status, line=outcome["ok"].line, labels={"test": test})


FORMAT = Format(
    id="k6",
    title="k6 summary",
    command="k6 run --summary-export summary.json SCRIPT",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "serve.latency",
        "serve.throughput",
        "serve.requests",
        "serve.failures",
        "serve.error_rate",
        "serve.threshold",
        TOOL_ERROR,
    ),
    notes={
        "serve.latency": "http_req_duration",
    },
    failure_lines=k6_console.FAILURE,
    recognise=recognise,
    read=read,
)
