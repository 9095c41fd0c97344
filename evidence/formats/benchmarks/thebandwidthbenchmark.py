"""TheBandwidthBenchmark: STREAM's table with more kernels and a column of flop rates."""

import re

from evidence.formats.benchmarks import stream
from evidence.formats.reader import Format, Match

_HEADER = re.compile(r"Function +Rate\([MG]B/s\) +Rate\([MG]Flop/s\)")


def recognise(head: str) -> Match:
    return Match.CERTAIN if _HEADER.search(head) else Match.NO


FORMAT = Format(
    id="thebandwidthbenchmark",
    title="TheBandwidthBenchmark",
    command="likwid-pin -c N ./bwbench-GCC",
    metrics={
        **stream.FORMAT.metrics,
        "stream.bandwidth": "Each kernel's rate in its best iteration (MB/s or GB/s, as printed)",
        "stream.flop_rate": "Each kernel's arithmetic rate (MFlop/s or GFlop/s, as printed)",
    },
    recognise=recognise,
    read=stream.read,
)
