"""How to get each tool that the agent or a shipped plan uses."""

from __future__ import annotations

import re

COLLECTIVES = (
    r"(all_reduce|all_gather|reduce_scatter|alltoallv?|broadcast|reduce|scatter|gather|sendrecv"
    r"|hypercube)_perf(_mpi)?"
)


def _package(debian: str, red_hat: str = "", then: str = "") -> str:
    both = f"`apt install {debian}` (Debian, Ubuntu) or `dnf install {red_hat or debian}` (RHEL)"
    return f"{both}{then}"


def _build(repository: str, line: str) -> str:
    return f"build https://github.com/{repository} with `{line}`, and put it on the PATH"


_FROM_ROCM = ", from AMD's ROCm repository"
_NCCL_TESTS = _build("NVIDIA/nccl-tests", "make MPI=1 MPI_HOME=/path/to/mpi")
_RCCL_TESTS = _build(
    "ROCm/rccl-tests", "make MPI=1 MPI_HOME=/path/to/mpi HIP_HOME=/opt/rocm NCCL_HOME=/opt/rocm"
)
#: By a pattern for the program's name.
_WAYS = {
    "nvidia-smi": "install NVIDIA's data centre driver, which brings it",
    "dcgmi": _package(
        "datacenter-gpu-manager-4-cuda12",
        then=" from NVIDIA's CUDA repository (cuda13 for that driver), "
        "then `systemctl enable --now nvidia-dcgm`",
    ),
    "gpu[_-]burn": _build("wilicc/gpu-burn", "make") + ", with its compare kernel beside it",
    "nvbandwidth": _build("NVIDIA/nvbandwidth", "cmake . && make"),
    "p2pBandwidthLatencyTest": _build("NVIDIA/cuda-samples", "cmake -B build && make -C build"),
    "amd-smi": _package("amd-smi-lib", then=_FROM_ROCM),
    "rvs": _package("rocm-validation-suite", then=_FROM_ROCM),
    "TransferBench": _build("ROCm/TransferBench", "make"),
    "rocblas-bench": _build("ROCm/rocBLAS", "./install.sh -dc"),
    "hipblaslt-bench": _build("ROCm/hipBLASLt", "./install.sh -dc"),
    "hip-stream": _build(
        "UoB-HPC/BabelStream",
        "cmake -B build -DMODEL=hip -DCMAKE_CXX_COMPILER=hipcc && cmake --build build",
    ),
    r"stream(_c\.exe)?": _build(
        "jeffhammond/STREAM",
        "gcc -O3 -fopenmp -mcmodel=large -fno-pie -no-pie -DSTREAM_ARRAY_SIZE=400000000 "
        "stream.c -o {program}",
    ),
    "ib_(write|read|send|atomic)_(bw|lat)": _package(
        "perftest",
        then=". For --use_cuda, build https://github.com/linux-rdma/perftest with `./autogen.sh "
        "&& ./configure CUDA_H_PATH=/usr/local/cuda/include/cuda.h && make`",
    ),
    "ibstat|ibstatus|iblinkinfo|perfquery|ibnetdiscover|ibqueryerrors": _package(
        "infiniband-diags"
    ),
    "ibv_devinfo": _package("ibverbs-utils", "libibverbs-utils"),
    "ibdiagnet": _package("ibutils2", then=", from NVIDIA's DOCA repository"),
    "mlxlink": _package("mft", then=", from NVIDIA's DOCA repository"),
    "ip|rdma": _package("iproute2", "iproute"),
    "lldpctl|lldpcli": _package("lldpd", then=", then `systemctl enable --now lldpd`"),
    "smartctl": _package("smartmontools"),
    "nvme": _package("nvme-cli"),
    "lspci": _package("pciutils"),
    "lscpu|lsblk|findmnt": _package("util-linux"),
    "ethtool|ipmitool|dmidecode|fio|iperf3|numactl": _package("{program}"),
    "srun|sbatch|scontrol": _package("slurm-client", "slurm", ", in the cluster's version"),
    "mpirun|mpiexec": _package(
        "openmpi-bin libopenmpi-dev", "openmpi-devel", ", where `module load mpi` finds it"
    ),
    "vllm": "`pip install vllm`, in a virtual environment",
}


def how_to_get(program: str, vendor: str = "") -> str:
    """Empty for a program that the agent does not know."""
    if re.fullmatch(COLLECTIVES, program):
        by_vendor = {"NVIDIA": _NCCL_TESTS, "AMD": _RCCL_TESTS}
        return by_vendor.get(vendor, f"{_NCCL_TESTS}; for AMD, {_RCCL_TESTS}")
    ways = (way for pattern, way in _WAYS.items() if re.fullmatch(pattern, program))
    return next(ways, "").replace("{program}", program)
