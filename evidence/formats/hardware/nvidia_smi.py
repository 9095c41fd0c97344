"""Lines that several nvidia-smi commands print."""

import re

from evidence.formats.hardware.cells import BUS_ID, Labels, bus_id, report
from evidence.formats.reader import Collector

GPU_LINE = re.compile(r"GPU (\d{1,4}): (\S.{0,120}?) \(UUID: ([^()\s]{1,80})\)")
FAILURE = re.compile(
    r"Unable to determine the (?:device handle|number of)|Failed to initialize NVML"
    r"|NVIDIA-SMI has failed|NVIDIA-SMI couldn't find|No devices (?:were )?found"
    r"|WARNING: infoROM is corrupted|Failed to run topology matrix"
)
_FAILED_GPU = re.compile(rf"(?:for|at) (?:GPU|gpu) ?(?:(\d{{1,4}}): )?({BUS_ID})(?::|$)")


def report_gpu(found: Collector, gpu_line: re.Match[str], line: int) -> Labels:
    """Record a `GPU 0: … (UUID: …)` line, and return the labels of that card."""
    index, model, uuid = gpu_line.groups()
    labels = {"gpu": index, "uuid": uuid if uuid.startswith("GPU-") else None}
    report(found, "gpu.model", model, line, labels)
    report(found, "gpu.uuid", uuid, line, labels)
    return labels


def report_failure(found: Collector, text: str, line: int) -> bool:
    """Record the line if nvidia-smi reports a failure in it, and say whether it does."""
    if not FAILURE.match(text := text.strip()):
        return False
    card = _FAILED_GPU.search(text)
    labels = {"gpu": card[1], "bus_id": bus_id(card[2])} if card else None
    report(found, "tool.error", text, line, labels)
    return True
