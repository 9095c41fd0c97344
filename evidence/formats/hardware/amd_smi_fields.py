"""What amd-smi's keys mean: nested in `static` and `metric`, flat in `monitor` and in CSV."""

import re
from collections.abc import Collection

from evidence.formats.hardware.cells import Meaning, bus_id, pcie_generation, unix_time
from evidence.formats.hardware.outline import Fields
from evidence.formats.hardware.partitions import Partitions
from evidence.formats.reader import Collector

_EDGE, _JUNCTION = {"sensor": "edge"}, {"sensor": "junction"}
# The driver's counters start again when it is loaded.
_CORRECTED = Meaning("ecc.corrected", {"scope": "volatile"})
_UNCORRECTED = Meaning("ecc.uncorrected", {"scope": "volatile"})
_POWER, _POWER_LIMIT = Meaning("gpu.power"), Meaning("gpu.power_limit")
_MEMORY_TOTAL = Meaning("gpu.memory_total")
_MEMORY_TEMPERATURE = Meaning("gpu.memory_temperature")
_MEMORY_UTILIZATION = Meaning("gpu.memory_utilization")
_VIDEO_ENGINES = {"ENC": "encoder", "DEC": "decoder"}
#: What each of the monitor's violations is a share of the time for.
_VIOLATIONS = {
    "tviol": "socket_thermal",
    "phot_tviol": "processor_hot",
    "vr_tviol": "regulator_thermal",
    "hbm_tviol": "memory_thermal",
    "gfx_clkviol": "clock_below_limit",
    "gfxclk_pviol": "clock_below_limit_power",
    "gfxclk_tviol": "clock_below_limit_thermal",
    "gfxclk_totalviol": "clock_below_limit_total",
    "low_utilviol": "low_utilization",
}


def _with_memory_unit(printed: str) -> str:
    """The monitor's CSV has no units: it gives whole MB, or by default GB with one decimal."""
    return f"{printed} GB" if re.fullmatch(r"[0-9]+\.[0-9]", printed.strip()) else printed


def _used_of_total(printed: str) -> str:
    """`9.5/64.0GB`. The total is too coarse to stand for the card's memory."""
    return re.sub(r"(?<=[0-9])/ *[0-9.]+", "", printed)


def _worst_partition(printed: str) -> str:
    """Some violations come as a list, with a value for each partition."""
    if not printed.startswith("["):
        return printed
    return max(re.findall(r"[0-9]+(?:\.[0-9]+)?", printed), key=float, default="N/A")


def _has_xgmi_errors(printed: str) -> str:
    status = printed.removeprefix("AMDSMI_XGMI_STATUS_")
    return {"NO_ERRORS": "no", "ERROR": "yes", "MULTIPLE_ERRORS": "yes", "2": "yes"}.get(
        status, status
    )


_NESTED = {
    "asic/market_name": Meaning("gpu.model"),
    "asic/device_id": Meaning("gpu.device_id"),
    "board/product_serial": Meaning("gpu.serial"),
    "bus/max_pcie_width": Meaning("pcie.max_width"),
    "bus/max_pcie_speed": Meaning("pcie.max_generation", extract=pcie_generation),
    "vbios/version": Meaning("gpu.vbios"),
    "ifwi/version": Meaning("gpu.vbios"),
    "driver/version": Meaning("driver.version"),
    "driver/driver_version": Meaning("driver.version"),
    "limit/socket_power": _POWER_LIMIT,
    "limit/ppt0/socket_power_limit": _POWER_LIMIT,
    "limit/slowdown_edge_temperature": Meaning("gpu.slowdown_temperature", _EDGE),
    "limit/slowdown_hotspot_temperature": Meaning("gpu.slowdown_temperature", _JUNCTION),
    "numa/node": Meaning("topology.numa_node"),
    "vram/size": _MEMORY_TOTAL,
    "mem_usage/total_vram": _MEMORY_TOTAL,
    "mem_usage/used_vram": Meaning("gpu.memory_used"),
    "usage/gfx_activity": Meaning("gpu.utilization"),
    "power/socket_power": _POWER,
    "power/average_socket_power": _POWER,
    "power/throttle_status": Meaning("gpu.throttled"),
    "temperature/edge": Meaning("gpu.temperature", _EDGE),
    "temperature/hotspot": Meaning("gpu.temperature", _JUNCTION),
    "temperature/mem": _MEMORY_TEMPERATURE,
    "pcie/width": Meaning("pcie.width"),
    "pcie/speed": Meaning("pcie.generation", extract=pcie_generation),
    "pcie/replay_count": Meaning("pcie.replays"),
    "ecc/total_correctable_count": _CORRECTED,
    "ecc/total_uncorrectable_count": _UNCORRECTED,
    "ecc/total_deferred_count": Meaning("ecc.deferred", {"scope": "volatile"}),
    **{
        f"ecc_blocks/xgmi_wafl/{kind}_count": Meaning("xgmi.errors", {"kind": kind})
        for kind in ("correctable", "uncorrectable")
    },
    "xgmi_err": Meaning("xgmi.error_seen", extract=_has_xgmi_errors),
    "fan/usage": Meaning("gpu.fan_speed"),
}
#: CSV keeps only the last part of a path, and these last parts belong to several keys.
_AMBIGUOUS = {
    *("version", "node", "size", "speed", "usage", "mem", "socket_power"),
    *("correctable_count", "uncorrectable_count"),
}
_FLAT = {
    **{
        leaf: meaning
        for path, meaning in _NESTED.items()
        if (leaf := path.rpartition("/")[2]) not in _AMBIGUOUS
    },
    "uuid": Meaning("gpu.uuid"),
    "gpu_uuid": Meaning("gpu.uuid"),
    "power_usage": _POWER,
    "hotspot_temperature": Meaning("gpu.temperature", _JUNCTION),
    "memory_temperature": _MEMORY_TEMPERATURE,
    "gfx": Meaning("gpu.utilization"),
    "gfx_clk": Meaning("gpu.sm_clock"),
    "gfx_clock": Meaning("gpu.sm_clock"),
    "mem_clock": Meaning("gpu.memory_clock"),
    "single_bit_ecc": _CORRECTED,
    "double_bit_ecc": _UNCORRECTED,
    "pcie_replay": Meaning("pcie.replays"),
    "vram_total": Meaning("gpu.memory_total", extract=_with_memory_unit),
    "vram_used": Meaning("gpu.memory_used", extract=_with_memory_unit),
    "vram_free": Meaning("gpu.memory_free"),
    "vram_percent": Meaning("gpu.memory_share"),
    "pcie_bw": Meaning("pcie.traffic"),
    **{e: Meaning("gpu.video_utilization", {"engine": e}) for e in _VIDEO_ENGINES.values()},
    **{
        key: Meaning("gpu.video_clock", {"engine": key})
        for key in ("vclock", "dclock", "encoder_clock", "decoder_clock")
    },
    "pviol": Meaning("gpu.power_violation"),
    "tviol_active": Meaning("gpu.thermal_violation"),
    **{
        key: Meaning("gpu.violation", {"reason": reason}, _worst_partition)
        for key, reason in _VIOLATIONS.items()
    },
    "kfd_id": Meaning("gpu.driver_id"),
    "node_id": Meaning("gpu.driver_node"),
    "hip_id": Meaning("gpu.hip_index"),
}
#: The columns of the `monitor` table, under their old and their shorter new headings.
MONITOR_COLUMNS = {
    "POWER": [_POWER],
    "PWR_CAP": [_POWER_LIMIT],
    **{name: [Meaning("gpu.temperature")] for name in ("GPU_TEMP", "GPU_T")},
    **{name: [_MEMORY_TEMPERATURE] for name in ("MEM_TEMP", "MEM_T")},
    **{name: [_FLAT["gfx"]] for name in ("GFX_UTIL", "GFX%")},
    **{name: [_FLAT["gfx_clk"]] for name in ("GFX_CLOCK", "GFX_CLK")},
    "MEM_CLOCK": [_FLAT["mem_clock"]],
    "THROTTLE": [_FLAT["throttle_status"]],
    "SINGLE_ECC": [_CORRECTED],
    "DOUBLE_ECC": [_UNCORRECTED],
    **{name: [_MEMORY_UTILIZATION] for name in ("MEM_UTIL", "MEM%")},
    **{
        short + ending: [_FLAT[key]]
        for short, engine in _VIDEO_ENGINES.items()
        for ending, key in (("%", engine), ("_UTIL", engine), ("_CLOCK", f"{engine}_clock"))
    },
    **{
        key.upper(): [_FLAT[key]]
        for key in ("pcie_replay", "pcie_bw", "vclock", "dclock", "pviol", "tviol_active")
    },
    **{key.upper(): [_FLAT[key]] for key in _VIOLATIONS},
    # An APU's memory is called GTT.
    **{
        memory + ending: [meaning]
        for memory in ("VRAM", "GTT")
        for ending, meaning in (
            ("_USED", _FLAT["vram_used"]),
            ("_FREE", _FLAT["vram_free"]),
            ("_TOTAL", _MEMORY_TOTAL),
            ("%", _FLAT["vram_percent"]),
            ("_USAGE", Meaning("gpu.memory_used", extract=_used_of_total)),
        )
    },
}
_CLOCK = re.compile(r"(?:clock/)?((gfx|mem)(?:_[0-9]{1,2})?)[/_](?:cur_)?clk")

METRIC_NAMES = frozenset(
    meaning.metric for meaning in (*_NESTED.values(), *_FLAT.values(), _MEMORY_UTILIZATION)
)


def meaning_of(key: str, keys: Collection[str]) -> Meaning | None:
    """What a key holds. For some flat ones that depends on the `keys` beside it."""
    if known := _NESTED.get(key) or _FLAT.get(key):
        return known
    if clock := _CLOCK.fullmatch(key):
        if clock[2] == "mem":
            return _FLAT["mem_clock"]
        return Meaning("gpu.sm_clock", {"engine": clock[1]} if clock[1] != "gfx" else {})
    if key == "socket_power":
        return _POWER_LIMIT if "max_power" in keys else _POWER
    if key == "max_power" and "power_usage" in keys:
        return _POWER_LIMIT
    # In `monitor`, the same key is the memory's utilization.
    if key == "mem":
        return _MEMORY_TEMPERATURE if "hotspot" in keys else _MEMORY_UTILIZATION
    return None


def publish(gpu: str, fields: Fields, partitions: Partitions, found: Collector) -> None:
    """Record one GPU's fields."""

    def printed(*keys: str) -> str:
        return next((fields[key].printed for key in keys if key in fields), "")

    uuid = printed("uuid", "gpu_uuid")
    address = bus_id(printed("bus/bdf", "bdf", "gpu_bdf"))
    place = partitions.place(gpu, printed("partition_id", "partition/partition_id", "xcp"), address)
    card = place.labels(
        {"uuid": uuid if re.fullmatch(r"[0-9a-fA-F-]{36}", uuid) else None, "bus_id": address}
    )
    time = unix_time(printed("timestamp"))
    for key, field in fields.items():
        if (meaning := meaning_of(key, fields)) and place.reports(meaning, field):
            meaning.report(found, *field, card, time)
