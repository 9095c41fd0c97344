"""The table of readers."""

from evidence.formats import benchmarks, fabric, hardware
from evidence.formats.reader import Format
from evidence.formats.tables import measurements
from evidence.metrics import METRICS

_TOOLS = (*hardware.FORMATS, *fabric.FORMATS, *benchmarks.FORMATS)

#: Of two readers that are equally sure of a text, the earlier gets it.
FORMATS: dict[str, Format] = {
    format.id: format for format in (*_TOOLS, measurements.format_knowing(METRICS))
}

#: All the ranks of a job write one report between them. Other tools' ranks each write their own.
ONE_REPORT_PER_JOB = frozenset(
    {"hpl", "imb", "ior", "mdtest", "mlperf-log", "nccl-tests", "osu", "training-log"}
    | {"nvbandwidth", "perftest"}
)

#: Their readers account for every line under the header.
TABLES = frozenset({"measurements", "nvidia-smi-csv"})

#: Other tools open with these lines, so only a text of their own is an output.
QUOTED_BY_OTHERS = frozenset({"nvidia-smi-list"})

#: They measure another machine than the one that they run on.
CLIENTS = frozenset({"k6", "locust", "vllm-bench"})

#: A host that is named above one of these may be either end of the test.
BETWEEN_HOSTS = CLIENTS | {"perftest", "iperf3", "osu", "imb"}

#: They describe a whole machine and not one part of it, as a list of several cards does.
OF_A_MACHINE = frozenset(
    {"kernel-log", "ipmi-sel", "ipmi-sensors", "lscpu", "dmidecode", "lspci", "ibstat"}
)
