"""Readers of benchmark and workload output, one module for each tool."""

from evidence.formats.benchmarks import (
    gpu_burn,
    nccl_tests,
    p2p_bandwidth_latency,
)
from evidence.formats.reader import Format

FORMATS: tuple[Format, ...] = (
    gpu_burn.FORMAT,
    nccl_tests.FORMAT,
    p2p_bandwidth_latency.FORMAT,
)
