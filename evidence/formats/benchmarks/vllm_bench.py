"""vLLM's serving benchmark: the printed block, and the JSON of `--save-result`."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from evidence.formats.benchmarks.load_tests import add_error_rate, check_failures
from evidence.formats.benchmarks.periods import Period, joint_span
from evidence.formats.benchmarks.scanning import (
    Column,
    add_row,
    add_setting,
    percentile,
    reading,
    scan,
)
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_COMPLETED, _FAILED = Column("serve.requests"), Column("serve.failures")
_REQUESTS = Column("serve.throughput", "req/s", {"kind": "requests"})
_OUTPUT_TOKENS = Column("serve.throughput", "tokens/s", {"kind": "output_tokens"})
_TOTAL_TOKENS = Column("serve.throughput", "tokens/s", {"kind": "total_tokens"})
#: Each figure under its printed name, in lower case, and under its JSON key.
_FIGURES = {
    **dict.fromkeys(("successful requests", "completed"), _COMPLETED),
    **dict.fromkeys(("failed requests", "failed"), _FAILED),
    **dict.fromkeys(("request throughput (req/s)", "request_throughput"), _REQUESTS),
    **dict.fromkeys(("output token throughput (tok/s)", "output_throughput"), _OUTPUT_TOKENS),
    **dict.fromkeys(("total token throughput (tok/s)", "total_token_throughput"), _TOTAL_TOKENS),
    **dict.fromkeys(
        ("request goodput (req/s)", "request_goodput"), Column("serve.goodput", "req/s")
    ),
}
_LATENCY = re.compile(
    r"(mean|median|p[0-9]+(?:\.[0-9]+)?)[ _](ttft|tpot|itl|e2e)(?:l|[ _]latency)?(?:_ms| \(ms\))"
)
#: What a result says of the test itself, likewise.
_FACTS = {
    **dict.fromkeys(
        ("maximum request concurrency", "max request concurrency", "max_concurrency"), "concurrency"
    ),
    **dict.fromkeys(
        ("traffic request rate", "request rate configured (rps)", "request_rate"), "request_rate"
    ),
    **dict.fromkeys(("benchmark duration (s)", "duration"), "seconds"),
    **dict.fromkeys(("total generated tokens", "total_output_tokens"), "tokens"),
    "num_prompts": "sent",
}
_PROMPTS = re.compile(r"\bnum_prompts=([0-9]{1,15})[,)]")
_MODEL = re.compile(r"[( ]model='([^']{1,200})'")
_ERRORS = re.compile(r"Initial test run failed|All requests failed\. ")


def recognise(head: str) -> Match:
    if "Serving Benchmark Result" in head or _is_json(head):
        return Match.CERTAIN
    return Match.LIKELY if "Mean TTFT (ms):" in head else Match.NO


def _is_json(head: str) -> bool:
    return '"request_throughput"' in head and ('"completed"' in head or '_ttft_ms"' in head)


@dataclass
class _Result:
    """One test. Its concurrency is printed after the first figures that it applies to."""

    figures: list[tuple[Column, str, int]] = field(default_factory=list)
    facts: dict[str, float] = field(default_factory=dict)
    ended: datetime | None = None
    is_whole: bool = False

    def take(self, name: str, cell: str, line: int) -> None:
        if column := _column(name):
            self.figures.append((column, cell, line))
        elif name in _FACTS and (number := reading(cell)) is not None and math.isfinite(number):
            # The rate is printed twice, the second time rounded.
            self.facts.setdefault(_FACTS[name], number)

    def count(self, wanted: Column) -> tuple[float | None, int]:
        counts = ((reading(cell), line) for column, cell, line in self.figures if column is wanted)
        return next(counts, (None, 0))


def read(text: Text, found: Collector) -> Coverage:
    is_json = _is_json(text.head) and "Serving Benchmark Result" not in text.head
    results = list(_saved(text, found) if is_json else _printed(text, found))
    for result in results:
        _add_result(result, found)
    return Coverage(
        hosts=(),
        cards=(),
        span=joint_span([Period(result.ended, result.facts.get("seconds")) for result in results]),
        ending=found.ending(has_closing=all(result.is_whole for result in results)),
        problems=found.problems(),
    )


def _printed(text: Text, found: Collector) -> Iterator[_Result]:
    result, is_open = _Result(), False
    for number, raw in scan(text, found, _ERRORS, decimals=2):
        name, _, cell = raw.strip().rpartition(":")
        if "Serving Benchmark Result" in raw:
            if is_open:
                found.cut_off("A result stops before its closing rule.")
            if result.figures:
                yield result
                result = _Result()
            is_open = True
        elif cell.startswith("=" * 20) and result.figures:
            result.is_whole = True
            yield result
            result, is_open = _Result(), False
        elif "Namespace(" in raw:
            if not result.figures:
                result = _Result()
            if sent := _PROMPTS.search(raw):
                result.facts["sent"] = int(sent[1])
            if model := _MODEL.search(raw):
                add_setting(found, "model", model[1])
        else:
            result.take(name.lower(), cell.strip(), number)
    if result.figures:
        yield result
    if is_open or (not result.figures and result.facts.keys() & {"sent", "request_rate"}):
        found.cut_off("The last test stops before the closing rule of its result.")


def _saved(text: Text, found: Collector) -> Iterator[_Result]:
    for document in documents(text, found):
        for saved in document if isinstance(document.value, list) else [document]:
            result = _Result(ended=_date(saved["date"]), is_whole=saved.complete)
            for key, node in saved.items():
                # Several releases wrote "request_goodput:", with the colon.
                cell = "N/A" if node.number is None else repr(node.number)
                result.take(key.removesuffix(":"), cell, node.line)
            # A data set can have fewer prompts than were asked for.
            if isinstance(sent := saved["input_lens"].value, list):
                result.facts["sent"] = len(sent)
            if model := saved["model_id"].text:
                add_setting(found, "model", model)
            yield result


def _date(node: Node) -> datetime | None:
    with suppress(ValueError):
        date = datetime.strptime(node.text or "", "%Y%m%d-%H%M%S")  # noqa: DTZ007
        return date if date.year >= 2000 else None
    return None


def _add_result(result: _Result, found: Collector) -> None:
    load = {name: result.facts.get(name) for name in ("concurrency", "request_rate")}
    labels = {name: f"{number:.12g}" for name, number in load.items() if number}
    for column, cell, line in result.figures:
        add_row(found, [column], [cell], line, labels)
    (completed, line), (failed, failed_line) = result.count(_COMPLETED), result.count(_FAILED)
    if completed is None:
        return
    if not failed_line and result.is_whole and "sent" in result.facts:
        # Older releases count only the requests that completed.
        failed = max(0, result.facts["sent"] - completed)
        found.add("serve.failures", failed, line=line, labels=labels)
    if failed is not None:
        add_error_rate(found, failed, failed + completed, failed_line or line, labels)
        check_failures(found, failed, failed + completed, failed_line or line, labels=labels)
    if _has_empty_answers(result, completed):
        text = "requests that never got a token are counted as successful"
        found.problem(Severity.FAILED, text, line=line, labels=labels)


def _has_empty_answers(result: _Result, completed: float) -> bool:
    """Their time to the first token is 0. Without streaming it is 0 for every request."""
    waits = {
        reading(cell) for column, cell, _ in result.figures if column.labels.get("kind") == "ttft"
    }
    return (0 in waits and any(waits)) or result.facts.get("tokens", completed) < completed


def _column(name: str) -> Column | None:
    if not (latency := _LATENCY.fullmatch(name)):
        return _FIGURES.get(name)
    rank = "50" if latency[1] == "median" else percentile(latency[1][1:])
    labels = {"stat": "avg"} if latency[1] == "mean" else {"percentile": rank}
    # With no request to measure, every latency is printed as 0.
    return Column("serve.latency", "ms", {"kind": latency[2], **labels}, zero_is_unmeasured=True)


FORMAT = Format(
    id="vllm-bench",
    title="vLLM serving benchmark",
    command="vllm bench serve --model MODEL --save-result",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "serve.latency",
        "serve.throughput",
        "serve.goodput",
        "serve.requests",
        "serve.failures",
        "serve.error_rate",
        TOOL_ERROR,
    ),
    notes={
        "serve.latency": "ttft, tpot, itl and e2e, by `concurrency` and `request_rate`",
        "serve.throughput": "total_tokens includes the input",
        "serve.requests": "Only those that completed",
        "serve.failures": "As printed, or else the prompts sent less those that completed",
    },
    failure_lines=_ERRORS,
    recognise=recognise,
    read=read,
)
