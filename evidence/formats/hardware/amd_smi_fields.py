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

_NESTED = {
    "asic/market_name": Meaning("gpu.model"),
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
    "fan/usage": Meaning("gpu.fan_speed"),
}
#: CSV keeps only the last part of a path, and these last parts belong to several keys.
_AMBIGUOUS = {"version", "node", "size", "speed", "usage", "mem", "socket_power"}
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
    "vram_total": _MEMORY_TOTAL,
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
    "PCIE_REPLAY": [_FLAT["pcie_replay"]],
}
_CLOCK = re.compile(r"(?:clock/)?((gfx|mem)(?:_[0-9]{1,2})?)[/_](?:cur_)?clk")

METRIC_NAMES = frozenset(meaning.metric for meaning in (*_NESTED.values(), *_FLAT.values()))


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
    if key == "mem" and "hotspot" in keys:
        return _MEMORY_TEMPERATURE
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
