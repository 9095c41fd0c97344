"""DCGM's fields, by the exporter's names and by the short tags of `dcgmi dmon`."""

import re
from functools import partial

from evidence.formats.hardware.cells import Meaning

#: NVML's clock event reasons, from the lowest bit up.
_REASONS = (
    "idle",
    "applications_clocks_setting",
    "sw_power_cap",
    "hw_slowdown",
    "sync_boost",
    "sw_thermal",
    "hw_thermal",
    "hw_power_brake",
    "display_clock_setting",
)


def _bit(position: int, mask: str) -> str:
    """One bit of a mask. A mask too long to be real is a sentinel."""
    if not re.fullmatch(r"[0-9]{1,9}|0x0{0,16}[0-9a-fA-F]{1,7}", mask):
        return "N/A"
    return str(int(mask, 16 if "x" in mask else 10) >> position & 1)


def _unless_blank(flag: str) -> str:
    return "N/A" if len(flag) > 9 and flag[0].isdigit() else flag


def _plain(metric: str, **labels: str) -> list[Meaning]:
    return [Meaning(metric, labels)]


def _flag(metric: str) -> list[Meaning]:
    return [Meaning(metric, extract=_unless_blank)]


_CLOCK_EVENTS = [
    Meaning("gpu.clock_event", {"reason": reason}, partial(_bit, position))
    for position, reason in enumerate(_REASONS)
]
_FIELDS: tuple[tuple[str, str | None, list[Meaning]], ...] = (
    ("DEV_SM_CLOCK", "SMCLK", _plain("gpu.sm_clock")),
    ("DEV_MEM_CLOCK", "MMCLK", _plain("gpu.memory_clock")),
    ("DEV_CLOCK_THROTTLE_REASONS", "DVCCTR", _CLOCK_EVENTS),
    ("DEV_CLOCKS_EVENT_REASONS", None, _CLOCK_EVENTS),
    ("DEV_MEMORY_TEMP", "MMTMP", _plain("gpu.memory_temperature")),
    ("DEV_GPU_TEMP", "TMPTR", _plain("gpu.temperature")),
    ("DEV_SLOWDOWN_TEMP", "SDTMP", _plain("gpu.slowdown_temperature")),
    ("DEV_POWER_USAGE", "POWER", _plain("gpu.power")),
    ("DEV_POWER_USAGE_INSTANT", "POWINST", _plain("gpu.power_instant")),
    ("DEV_POWER_MGMT_LIMIT", "PMLMT", _plain("gpu.power_limit")),
    ("DEV_ENFORCED_POWER_LIMIT", "EPLMT", _plain("gpu.power_limit")),
    ("DEV_FAN_SPEED", "FANSP", _plain("gpu.fan_speed")),
    ("DEV_GPU_UTIL", "GPUTL", _plain("gpu.utilization")),
    ("DEV_XID_ERRORS", "XIDER", _plain("gpu.last_xid")),
    ("DEV_FB_TOTAL", None, _plain("gpu.memory_total")),
    ("DEV_PCIE_REPLAY_COUNTER", "RPCTR", _plain("pcie.replays")),
    ("DEV_PCIE_MAX_LINK_GEN", "PCIMG", _plain("pcie.max_generation")),
    ("DEV_PCIE_MAX_LINK_WIDTH", "PCIMW", _plain("pcie.max_width")),
    ("DEV_PCIE_LINK_GEN", "PCILG", _plain("pcie.generation")),
    ("DEV_PCIE_LINK_WIDTH", "PCILW", _plain("pcie.width")),
    ("DEV_ECC_SBE_VOL_TOTAL", "ESVTL", _plain("ecc.corrected", scope="volatile")),
    ("DEV_ECC_DBE_VOL_TOTAL", "EDVTL", _plain("ecc.uncorrected", scope="volatile")),
    ("DEV_ECC_SBE_AGG_TOTAL", "ESATL", _plain("ecc.corrected", scope="aggregate")),
    ("DEV_ECC_DBE_AGG_TOTAL", "EDATL", _plain("ecc.uncorrected", scope="aggregate")),
    ("DEV_RETIRED_SBE", "RPSBE", _plain("ecc.retired_pages", cause="correctable")),
    ("DEV_RETIRED_DBE", "RPDBE", _plain("ecc.retired_pages", cause="uncorrectable")),
    ("DEV_CORRECTABLE_REMAPPED_ROWS", "CRMPS", _plain("ecc.remapped_rows", cause="correctable")),
    (
        "DEV_UNCORRECTABLE_REMAPPED_ROWS",
        "URMPS",
        _plain("ecc.remapped_rows", cause="uncorrectable"),
    ),
    ("DEV_ROW_REMAP_FAILURE", "RRF", _flag("ecc.remap_failure")),
    ("DEV_ROW_REMAP_PENDING", "RRP", _flag("ecc.remap_pending")),
    ("DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL", "NFELT", _plain("nvlink.errors", kind="crc")),
    ("DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL", "NDELT", _plain("nvlink.errors", kind="data_crc")),
    ("DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", "NRELT", _plain("nvlink.errors", kind="replay")),
    ("DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL", "NRCLT", _plain("nvlink.errors", kind="recovery")),
    ("PROF_GR_ENGINE_ACTIVE", "GRACT", _plain("gpu.engine_active")),
    ("PROF_PCIE_TX_BYTES", "PCITX", _plain("pcie.tx_rate")),
    ("PROF_PCIE_RX_BYTES", "PCIRX", _plain("pcie.rx_rate")),
    ("PROF_NVLINK_TX_BYTES", "NVLTX", _plain("nvlink.tx_rate")),
    ("PROF_NVLINK_RX_BYTES", "NVLRX", _plain("nvlink.rx_rate")),
)

BY_NAME = {f"DCGM_FI_{name}": meanings for name, _, meanings in _FIELDS}
BY_TAG = {tag: meanings for _, tag, meanings in _FIELDS if tag}
