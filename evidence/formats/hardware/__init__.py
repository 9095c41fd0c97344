"""Readers of hardware output."""

from evidence.formats.hardware import (
    dcgmi_diag,
    kernel_log,
    nvidia_smi_list,
    nvidia_smi_query,
    nvidia_smi_topo,
    nvidia_smi_xml,
)
from evidence.formats.reader import Format

FORMATS: tuple[Format, ...] = (
    nvidia_smi_list.FORMAT,
    nvidia_smi_query.FORMAT,
    nvidia_smi_xml.FORMAT,
    nvidia_smi_topo.FORMAT,
    dcgmi_diag.FORMAT,
    kernel_log.FORMAT,
)
