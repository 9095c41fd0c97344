"""What `nvidia-smi -q` says, in text or in XML: one report under two sets of names."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from evidence.formats.hardware import nvidia_smi_faults
from evidence.formats.hardware.cells import Labels, bus_id, ctime, report, value_of
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.reader import Collector
from evidence.outputs import Severity

_LINK, _XML_LINK = "pci/gpu_link_info", "pci/pci_gpu_link_info"
_ROWS, _PAGES = "remapped_rows", "retired_pages"
_CORRECTABLE, _UNCORRECTABLE = {"cause": "correctable"}, {"cause": "uncorrectable"}

#: Each metric with the paths that may hold it, in text and in XML. The first one present is read.
_PATHS: dict[str, tuple[str, ...]] = {
    "gpu.model": ("product_name",),
    "gpu.uuid": ("gpu_uuid", "uuid"),
    "gpu.serial": ("serial_number", "serial"),
    "gpu.vbios": ("vbios_version",),
    "gpu.mig_enabled": ("mig_mode/current", "mig_mode/current_mig"),
    "pcie.max_generation": (f"{_LINK}/pcie_generation/max", f"{_XML_LINK}/pcie_gen/max_link_gen"),
    "pcie.generation": (
        f"{_LINK}/pcie_generation/current",
        f"{_XML_LINK}/pcie_gen/current_link_gen",
    ),
    "pcie.max_width": (f"{_LINK}/link_width/max", f"{_XML_LINK}/link_widths/max_link_width"),
    "pcie.width": (f"{_LINK}/link_width/current", f"{_XML_LINK}/link_widths/current_link_width"),
    "pcie.replays": ("pci/replays_since_reset", "pci/replay_counter"),
    "gpu.fan_speed": ("fan_speed",),
    "gpu.memory_total": ("fb_memory_usage/total", "memory_usage/total"),
    "gpu.utilization": ("utilization/gpu", "utilization/gpu_util"),
    "ecc.enabled": ("ecc_mode/current", "ecc_mode/current_ecc"),
    "ecc.sram_threshold_exceeded": ("ecc_errors/aggregate/sram_threshold_exceeded",),
    "ecc.retirement_pending": (
        f"{_PAGES}/pending_page_blacklist",
        f"{_PAGES}/pending_blacklist",
        f"{_PAGES}/pending_retirement",
        f"{_PAGES}/pending",
    ),
    "ecc.remap_pending": (f"{_ROWS}/pending", f"{_ROWS}/remapped_row_pending", _ROWS),
    "ecc.remap_failure": (
        f"{_ROWS}/remapping_failure_occurred",
        f"{_ROWS}/remapped_row_failure",
        _ROWS,
    ),
    "ecc.exhausted_banks": (
        f"{_ROWS}/bank_remap_availability_histogram/none",
        f"{_ROWS}/row_remapper_histogram/row_remapper_histogram_none",
    ),
    "gpu.temperature": ("temperature/gpu_current_temp", "temperature/gpu_temp", "temperature/gpu"),
    "gpu.thermal_margin": ("temperature/gpu_t_limit_temp", "temperature/gpu_temp_tlimit"),
    "gpu.slowdown_temperature": (
        "temperature/gpu_slowdown_temp",
        "temperature/gpu_temp_slow_threshold",
    ),
    "gpu.slowdown_margin": (
        "temperature/gpu_slowdown_t_limit_temp",
        "temperature/gpu_temp_slow_tlimit_threshold",
    ),
    "gpu.memory_temperature": ("temperature/memory_current_temp", "temperature/memory_temp"),
    "gpu.power": (
        "gpu_power_readings/average_power_draw",
        "gpu_power_readings/power_draw",
        "power_readings/power_draw",
    ),
    "gpu.power_instant": (
        "gpu_power_readings/instantaneous_power_draw",
        "gpu_power_readings/instant_power_draw",
    ),
    "gpu.power_limit": (
        "gpu_power_readings/current_power_limit",
        "power_readings/enforced_power_limit",
    ),
    "gpu.fabric_state": ("fabric/state",),
    "gpu.fabric_status": ("fabric/status",),
    "gpu.fabric_clique": ("fabric/cliqueid", "fabric/clique_id"),
    "gpu.recovery_action": ("gpu_recovery_action",),
    "gpu.reset_required": ("gpu_reset_status/reset_required",),
    "gpu.application_clock": ("applications_clocks/graphics", "applications_clocks/graphics_clock"),
    "gpu.sm_clock": ("clocks/sm", "clocks/sm_clock"),
    "gpu.memory_clock": ("clocks/memory", "clocks/mem_clock"),
}
_LABELLED_PATHS: tuple[tuple[str, Labels, tuple[str, ...]], ...] = (
    (
        "ecc.remapped_rows",
        _CORRECTABLE,
        (f"{_ROWS}/correctable_error", f"{_ROWS}/remapped_row_corr", _ROWS),
    ),
    (
        "ecc.remapped_rows",
        _UNCORRECTABLE,
        (f"{_ROWS}/uncorrectable_error", f"{_ROWS}/remapped_row_unc", _ROWS),
    ),
    (
        "ecc.retired_pages",
        _CORRECTABLE,
        (f"{_PAGES}/single_bit_ecc", f"{_PAGES}/multiple_single_bit_retirement/retired_count"),
    ),
    (
        "ecc.retired_pages",
        _UNCORRECTABLE,
        (f"{_PAGES}/double_bit_ecc", f"{_PAGES}/double_bit_retirement/retired_count"),
    ),
)
#: The sets of counters that add up to a total, in the layouts of successive GPU generations.
_ECC_LAYOUTS = {
    "ecc.corrected": (("single_bit/total",), ("sram_correctable", "dram_correctable")),
    "ecc.uncorrected": (
        ("double_bit/total",),
        ("sram_uncorrectable", "dram_uncorrectable"),
        ("sram_uncorrectable_parity", "sram_uncorrectable_sec_ded", "dram_uncorrectable"),
        ("sram_uncorrectable_parity", "sram_uncorrectable_secded", "dram_uncorrectable"),
    ),
}
_CLOCK_EVENT = re.compile(
    r"clocks_(?:event|throttle)_reasons/(?:hw_slowdown/)?(?:clocks_(?:event|throttle)_reason_)?(\w+)"
)
_REASONS = {
    "gpu_idle": "idle",
    "hw_thermal_slowdown": "hw_thermal",
    "sw_thermal_slowdown": "sw_thermal",
    "hw_power_brake_slowdown": "hw_power_brake",
    "display_clocks_setting": "display_clock_setting",
}
_LOST = ("gpu is lost", "gpu requires reset")

METRICS = metric_names(
    *_PATHS,
    *(metric for metric, _, _ in _LABELLED_PATHS),
    *_ECC_LAYOUTS,
    "gpu.clock_event",
    "gpu.attached",
    "driver.version",
    "tool.error",
)


@dataclass
class Report:
    """One printing of the report. `--loop` puts many in a file."""

    header: Fields = field(default_factory=dict)
    #: Each GPU's bus address as printed, and its fields.
    gpus: list[tuple[str, Fields]] = field(default_factory=list)


def publish(printed: Report, positions: dict[str, int], found: Collector) -> list[Labels]:
    """Record a report, and return its cards.

    `positions` numbers the cards of a file in the order they first appear.
    """
    header = printed.header
    time = ctime(header["timestamp"].printed) if "timestamp" in header else None
    for metric, key in (("driver.version", "driver_version"), ("gpu.attached", "attached_gpus")):
        if key in header:
            report(found, metric, *header[key], time=time)
    cards: list[Labels] = []
    for address, fields in printed.gpus:
        uuid = _first(fields, _PATHS["gpu.uuid"])
        labels = {
            "gpu": positions.setdefault(address, len(positions)),
            "uuid": uuid.printed if uuid and uuid.printed.startswith("GPU-") else None,
            "bus_id": bus_id(address),
        }
        _publish_gpu(fields, labels, time, found)
        cards.append(labels)
    attached = header.get("attached_gpus", Field("", 0)).printed
    if re.fullmatch("[0-9]{1,4}", attached) and int(attached) > len(printed.gpus):
        found.warn(
            f"The report counts {attached} GPUs but describes {len(printed.gpus)}. They are "
            "numbered by their place in the file, which may not be their index on the node."
        )
        return [{**card, "gpu": None} for card in cards]
    return cards


def _publish_gpu(fields: Fields, card: Labels, time: datetime | None, found: Collector) -> None:
    cells: list[tuple[str, Labels, Field | None]] = [
        *((metric, {}, _first(fields, paths)) for metric, paths in _PATHS.items()),
        *((metric, labels, _first(fields, paths)) for metric, labels, paths in _LABELLED_PATHS),
    ]
    # The oldest drivers print no enforced limit. A later line shows that it was not just cut off.
    if "power_readings/min_power_limit" in fields and not _first(fields, _PATHS["gpu.power_limit"]):
        cells.append(("gpu.power_limit", {}, fields.get("power_readings/power_limit")))
    for path, cell in fields.items():
        if path.startswith("clocks_") and (event := _CLOCK_EVENT.fullmatch(path)):
            cells.append(("gpu.clock_event", {"reason": _REASONS.get(event[1], event[1])}, cell))
    for metric, labels, present in cells:
        if present:
            report(found, metric, *present, {**card, **labels}, time)
    for scope in ("volatile", "aggregate"):
        _publish_ecc(fields, f"ecc_errors/{scope}/", {**card, "scope": scope}, time, found)
    _publish_fault(fields, card, found)


def _publish_fault(fields: Fields, card: Labels, found: Collector) -> None:
    """The first field that calls the card unusable. Those after it tell of the same fault."""
    for printed, line in fields.values():
        if printed.strip("[]").lower() in _LOST:
            report(found, "tool.error", f"nvidia-smi reports: {printed}", line, card)
            return
    for path in nvidia_smi_faults.PATHS:
        if path in fields and (message := nvidia_smi_faults.fault(path, fields[path].printed)):
            report(found, "tool.error", message, fields[path].line, card)
            return


def _publish_ecc(
    fields: Fields, section: str, labels: Labels, time: datetime | None, found: Collector
) -> None:
    for metric, layouts in _ECC_LAYOUTS.items():
        # Part of a sum is not the sum, so a layout counts only if all its counters are there.
        names = next((x for x in layouts if all(section + name in fields for name in x)), None)
        if names is None:
            if some := _first(fields, tuple(section + name for x in layouts for name in x)):
                text = f"some counters that make up {metric} are missing, so it is left out"
                found.problem(
                    Severity.LEFT_OUT, text, line=some.line, metrics=[metric], labels=labels
                )
            continue
        parts = [fields[section + name] for name in names]
        counts = [value_of(metric, part.printed, found, part.line, labels) for part in parts]
        known = [count for count in counts if isinstance(count, float)]
        unread = any(n is None and p.printed != "N/A" for n, p in zip(counts, parts, strict=True))
        # A counter that could not be read may hide errors, so the others cannot show a zero.
        total = sum(known) if any(known) or (known and not unread) else None
        line = next((p.line for n, p in zip(counts, parts, strict=True) if n), parts[0].line)
        found.add(metric, total, line=line, labels=labels, time=time)


def _first(fields: Fields, paths: tuple[str, ...]) -> Field | None:
    return next(filter(None, map(fields.get, paths)), None)
