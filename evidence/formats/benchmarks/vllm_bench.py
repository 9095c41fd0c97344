"""vLLM's serving benchmark: the printed block, and the JSON of `--save-result`."""

import re

from evidence.formats.benchmarks.scanning import (
    TOOL_ERROR,
    Column,
    add_row,
    percentile,
    scan,
)
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_REQUESTS = Column("serve.throughput", "req/s", {"kind": "requests"})
_OUTPUT_TOKENS = Column("serve.throughput", "tokens/s", {"kind": "output_tokens"})
_TOTAL_TOKENS = Column("serve.throughput", "tokens/s", {"kind": "total_tokens"})
#: Each figure under its printed name, in lower case, and under its JSON key.
_FIGURES = {
    **dict.fromkeys(("successful requests", "completed"), Column("serve.requests")),
    **dict.fromkeys(("failed requests", "failed"), Column("serve.failures")),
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
_ERRORS = re.compile(r"Initial test run failed|All requests failed")


def recognise(head: str) -> Match:
    if "Serving Benchmark Result" in head or _is_json(head):
        return Match.CERTAIN
    return Match.LIKELY if "Mean TTFT (ms):" in head else Match.NO


def _is_json(head: str) -> bool:
    return '"request_throughput"' in head and ('"completed"' in head or '_ttft_ms"' in head)


def read(text: Text, found: Collector) -> None:
    if _is_json(text.head) and "Serving Benchmark Result" not in text.head:
        _read_json(text, found)
        return
    is_open, labels = False, dict[str, str]()
    block: list[tuple[Column, str, int]] = []

    def flush() -> None:
        # The concurrency is printed after the first figures that it applies to.
        for column, cell, line in block:
            add_row(found, [column], [cell], line, labels)
        block.clear()

    for number, raw in scan(text, found, _ERRORS, decimals=2):
        name, _, cell = raw.strip().rpartition(":")
        if name and (column := _column(name.lower())):
            block.append((column, cell.strip(), number))
        elif name == "Maximum request concurrency":
            labels = {"concurrency": cell.strip()} if cell.strip().isdecimal() else {}
        elif "Serving Benchmark Result" in raw or cell.startswith("=" * 20):
            flush()
            is_open = "Serving" in raw
            labels = labels if is_open else {}
    flush()
    if is_open:
        found.cut_off("The result stops before its closing rule.")


def _read_json(text: Text, found: Collector) -> None:
    for document in documents(text, found):
        for result in document if isinstance(document.value, list) else [document]:
            most = result["max_concurrency"].number
            labels = {"concurrency": f"{most:.0f}"} if most else {}
            for key, node in result.items():
                # Several releases wrote "request_goodput:", with the colon.
                if column := _column(key.removesuffix(":")):
                    cell = "N/A" if node.number is None else repr(node.number)
                    add_row(found, [column], [cell], node.line, labels)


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
    metrics={
        "serve.latency": "ttft, tpot, itl and e2e, by stat or percentile (ms)",
        "serve.throughput": "requests (req/s); output_tokens, total_tokens with input (tokens/s)",
        "serve.goodput": "Requests that met their latency objectives (req/s)",
        "serve.requests": "Requests that completed",
        "serve.failures": "Requests that failed, where the release prints them",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
