"""The kinds of test into which a delivery is sorted. Their names are the stages of its plan."""

from typing import Any

from evidence.formats import FORMATS
from evidence.metrics import family
from evidence.outputs import ToolOutput

INVENTORY = "inventory"
#: Any benchmark that ran across several nodes. Each set of nodes is a run.
CLUSTER = "cluster"
#: A test of the network from one node to another. Its run has the labels `src` and `dst`.
NODE_PAIRS = "node_pairs"
NETWORK_SPEED = "network_speed"
#: Reports on the whole fabric, whose run spans the nodes that they name.
FABRIC = "fabric"
#: A run of any other stage has several nodes only because they share a file.
ACROSS_NODES = (CLUSTER, NODE_PAIRS, FABRIC)
#: Tables of figures that no tool reports.
MEASUREMENTS = "measurements"

_FORMATS_IN = {
    INVENTORY: (
        "nvidia-smi-list nvidia-smi-query nvidia-smi-xml nvidia-smi-topo nvidia-smi-nvlink "
        "nvidia-smi-dmon nvidia-smi-table nvidia-smi-csv dcgmi-discovery dcgmi-dmon dcgmi-nvlink "
        "dcgm-exporter amd-smi rocm-smi lspci lscpu dmidecode ipmi-sensors smartctl nvme-smart-log"
    ),
    "ports": "ibstat ibstatus ibv-devinfo rdma-link mlxlink perfquery ethtool ethtool-stats lldp",
    "kernel_log": "kernel-log",
    "bmc_log": "ipmi-sel ipmi-sel-info",
    "diagnostics": "dcgmi-diag dcgmi-health",
    "burn": "gpu-burn",
    "compute": "hipblaslt-bench rocblas-bench cublas-matmul-bench mamf-finder hpl",
    "memory": "babelstream likwid-bench stream thebandwidthbenchmark",
    "transfers": "cuda-bandwidth-test nvbandwidth p2p-bandwidth-latency transferbench",
    "collective": "nccl-tests",
    NETWORK_SPEED: "perftest iperf3 osu imb",
    "storage": "fio ior mdtest",
    "training": "training-log mlperf-log",
    "serving": "k6 locust vllm-bench",
    "suites": "rvs agfhc ocp-diag superbench reframe sacct",
    FABRIC: "ibqueryerrors ibnetdiscover iblinkinfo ibdiagnet",
    MEASUREMENTS: "measurements",
}
STAGE_OF_FORMAT = {id: stage for stage, ids in _FORMATS_IN.items() for id in ids.split()}

#: Each stage, in order, with the keys that its entry in the plan needs.
STAGES: dict[str, dict[str, Any]] = {name: {} for name in (*_FORMATS_IN, NODE_PAIRS, CLUSTER)}
# Machines start at different times, and an old fault is a fault.
STAGES |= {"kernel_log": {"whole_logs": True}, "bmc_log": {"whole_logs": True}}

_STAGE_OF_FAMILY = {
    family(metric): stage
    for id, stage in reversed(STAGE_OF_FORMAT.items())
    for metric in FORMATS[id].metrics
} | dict.fromkeys(("host", "idle", "bmc"), INVENTORY)


def stages_of(output: ToolOutput) -> set[str]:
    """A table goes where the tools go that report its metrics."""
    stage = STAGE_OF_FORMAT[output.format]
    if stage != MEASUREMENTS or not output.batches:
        return {stage}
    return {_STAGE_OF_FAMILY.get(family(batch.metric), stage) for batch in output.batches}
