"""The table of readers."""

from evidence.formats import agent_metrics, benchmarks, hardware
from evidence.formats.reader import Format
from evidence.formats.tables import measurements

_TOOLS = (*hardware.FORMATS, *benchmarks.FORMATS)


def known_metrics() -> dict[str, str]:
    """Every metric that some reader or the agent reports, with a few words on it and its unit."""
    metrics: dict[str, str] = {}
    for format in _TOOLS:
        for metric, description in format.metrics.items():
            metrics.setdefault(metric, description)
    return dict(sorted((agent_metrics.METRICS | agent_metrics.DERIVED | metrics).items()))


#: Of two readers that are equally sure of a text, the earlier gets it.
FORMATS: dict[str, Format] = {
    format.id: format for format in (*_TOOLS, measurements.format_knowing(known_metrics()))
}

#: All the ranks of a job write one report between them. Other tools' ranks each write their own.
ONE_REPORT_PER_JOB = frozenset(
    {"hpl", "imb", "ior", "mdtest", "mlperf-log", "nccl-tests", "osu", "training-log"}
    | {"nvbandwidth", "perftest"}
)
