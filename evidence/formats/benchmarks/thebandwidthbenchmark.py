"""TheBandwidthBenchmark: STREAM's table with more kernels and a column of flop rates."""

import re

from evidence.formats.benchmarks import stream
from evidence.formats.reader import Format, Match
from evidence.outputs import OutputKind

_HEADER = re.compile(r"Function +Rate\([MG]B/s\) +Rate\([MG]Flop/s\)")


def recognise(head: str) -> Match:
    return Match.CERTAIN if "Flop/s)" in head and _HEADER.search(head) else Match.NO


FORMAT = Format(
    id="thebandwidthbenchmark",
    title="TheBandwidthBenchmark",
    command="likwid-pin -c N ./bwbench-GCC",
    kind=OutputKind.BENCHMARK,
    metrics=(*stream.FORMAT.metrics, "stream.flop_rate"),
    notes=stream.FORMAT.notes,
    failure_lines=stream.FORMAT.failure_lines,
    recognise=recognise,
    read=stream.read,
)
