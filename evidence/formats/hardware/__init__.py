"""Readers of hardware output."""

from evidence.formats.hardware import (
    amd_smi,
    dcgm_exporter,
    dcgmi_diag,
    dcgmi_discovery,
    dcgmi_dmon,
    dmidecode,
    ipmi_sensors,
    kernel_log,
    lscpu,
    lspci,
    nvidia_smi_csv,
    nvidia_smi_dmon,
    nvidia_smi_list,
    nvidia_smi_nvlink,
    nvidia_smi_query,
    nvidia_smi_topo,
    nvidia_smi_xml,
    rocm_smi,
)
from evidence.formats.reader import Format

FORMATS: tuple[Format, ...] = (
    nvidia_smi_list.FORMAT,
    nvidia_smi_query.FORMAT,
    nvidia_smi_xml.FORMAT,
    nvidia_smi_topo.FORMAT,
    nvidia_smi_nvlink.FORMAT,
    nvidia_smi_dmon.FORMAT,
    dcgmi_diag.FORMAT,
    dcgmi_discovery.FORMAT,
    dcgmi_dmon.FORMAT,
    dcgm_exporter.FORMAT,
    amd_smi.FORMAT,
    rocm_smi.FORMAT,
    kernel_log.FORMAT,
    lspci.FORMAT,
    lscpu.FORMAT,
    dmidecode.FORMAT,
    ipmi_sensors.FORMAT,
    nvidia_smi_csv.FORMAT,
)
