"""`stand_in.py FOLDER TOOL ARGUMENTS…` runs one tool of the simulated server in FOLDER."""

import fcntl
import sys
from pathlib import Path

from tests.cluster import amd_tools, common_tools, nvidia_tools
from tests.cluster.installing import install
from tests.cluster.machine import Machine

TOOLS = {
    "gpu_burn": nvidia_tools.gpu_burn,
    "dcgmi": nvidia_tools.dcgmi,
    "nvbandwidth": nvidia_tools.nvbandwidth,
    "p2pBandwidthLatencyTest": nvidia_tools.p2p_bandwidth_latency,
    "rvs": amd_tools.rvs,
    "hip-stream": amd_tools.hip_stream,
    "rocblas-bench": amd_tools.rocblas_bench,
    "TransferBench": amd_tools.transfer_bench,
    "mpirun": common_tools.mpirun,
    "all_reduce_perf": common_tools.all_reduce_perf,
    "ib_write_bw": common_tools.ib_write_bw,
    "stream_c.exe": common_tools.stream,
    "fio": common_tools.fio,
    "vllm": common_tools.vllm,
    "train": common_tools.train,
}

if __name__ == "__main__":
    folder, tool, *arguments = sys.argv[1:]
    with Path(folder, "lock").open("w") as lock:  # a tool starts for each port at once
        fcntl.flock(lock, fcntl.LOCK_EX)
        machine = Machine(folder)
        if machine.strike(tool):
            install(machine)
    sys.exit(TOOLS[tool](machine, arguments))
