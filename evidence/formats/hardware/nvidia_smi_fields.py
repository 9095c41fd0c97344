"""The fields of `nvidia-smi --query-gpu`: which metric each column is, and what its cells say."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evidence.formats.hardware import nvidia_smi_faults
from evidence.formats.hardware.vocabulary import ValueType, metric_names, type_of, unit_of
from evidence.formats.tables import cells
from evidence.formats.tables.grid import split
from evidence.observations import Value

Labels = tuple[tuple[str, str], ...]

_CORRECTABLE, _UNCORRECTABLE = (("cause", "correctable"),), (("cause", "uncorrectable"),)
#: Each metric's fields, the preferred first. Headers use the first spelling of a field; people
#: type the others.
_FIELDS: dict[tuple[str, Labels], str] = {
    ("driver.version", ()): "driver_version",
    ("gpu.attached", ()): "count",
    ("gpu.model", ()): "name gpu_name",
    ("gpu.serial", ()): "serial gpu_serial",
    ("gpu.uuid", ()): "uuid gpu_uuid",
    ("gpu.vbios", ()): "vbios_version",
    ("gpu.mig_enabled", ()): "mig.mode.current",
    ("gpu.memory_total", ()): "memory.total",
    ("gpu.memory_used", ()): "memory.used",
    ("gpu.temperature", ()): "temperature.gpu",
    ("gpu.thermal_margin", ()): "temperature.gpu.tlimit",
    ("gpu.memory_temperature", ()): "temperature.memory",
    ("gpu.power", ()): "power.draw power.draw.average",
    ("gpu.power_instant", ()): "power.draw.instant",
    ("gpu.power_limit", ()): "enforced.power.limit power.limit",
    ("gpu.sm_clock", ()): "clocks.current.sm clocks.sm",
    ("gpu.application_clock", ()): "clocks.applications.graphics clocks.applications.gr",
    ("gpu.memory_clock", ()): "clocks.current.memory clocks.mem",
    ("gpu.utilization", ()): "utilization.gpu",
    ("gpu.fan_speed", ()): "fan.speed",
    ("pcie.generation", ()): "pcie.link.gen.gpucurrent pcie.link.gen.current",
    ("pcie.max_generation", ()): "pcie.link.gen.max",
    ("pcie.width", ()): "pcie.link.width.current",
    ("pcie.max_width", ()): "pcie.link.width.max",
    ("ecc.enabled", ()): "ecc.mode.current",
    ("ecc.sram_threshold_exceeded", ()): "ecc.errors.uncorrected.aggregate.sram.thresholdexceeded",
    ("ecc.remapped_rows", _CORRECTABLE): "remapped_rows.correctable remapped_rows.sbe",
    ("ecc.remapped_rows", _UNCORRECTABLE): "remapped_rows.uncorrectable remapped_rows.dbe",
    ("ecc.remap_pending", ()): "remapped_rows.pending",
    ("ecc.remap_failure", ()): "remapped_rows.failure",
    ("ecc.retired_pages", _CORRECTABLE): "retired_pages.single_bit_ecc.count retired_pages.sbe",
    ("ecc.retired_pages", _UNCORRECTABLE): "retired_pages.double_bit.count retired_pages.dbe",
    ("ecc.retirement_pending", ()): "retired_pages.pending",
}
_IDENTITIES = {"gpu": "index", "uuid": "uuid gpu_uuid", "bus_id": "pci.bus_id gpu_bus_id"}
#: Each reason's field, and its bit in `clocks_event_reasons.active` as NVML defines it.
_REASONS = {
    "idle": ("gpu_idle", 0x1),
    "applications_clocks_setting": ("applications_clocks_setting", 0x2),
    "sw_power_cap": ("sw_power_cap", 0x4),
    "hw_slowdown": ("hw_slowdown", 0x8),
    "sync_boost": ("sync_boost", 0x10),
    "sw_thermal": ("sw_thermal_slowdown", 0x20),
    "hw_thermal": ("hw_thermal_slowdown", 0x40),
    "hw_power_brake": ("hw_power_brake_slowdown", 0x80),
}
#: Names that only nvidia-smi uses, whether or not they are reported.
_OWN_NAME = re.compile(
    r"(?:pci|pcie\.link|ecc\.errors|ecc\.mode|utilization|temperature|clocks|clocks_event_reasons"
    r"|clocks_event_reasons_counters|remapped_rows|retired_pages|mig\.mode|inforom|fabric)\.[\w.]+"
    r"|gpu_recovery_action|reset_status\.\w+"
    r"|(?:enforced\.)?power\.(?:draw|\w*limit)[\w.]*|memory\.(?:total|used|free|reserved)"
    r"|fan\.speed|(?:driver|vbios)_version|pstate|gpu_(?:bus_id|uuid)|persistence_mode|compute_cap"
)
_COMMON_NAMES = {"timestamp", "index", "name", "serial", "uuid", "count", "hostname"}
_HEADING = re.compile(r"([a-z][\w.]*) ?(?:[\[(]([^\[\]()]{1,9})[\])])?", re.IGNORECASE | re.ASCII)
_QUERY = re.compile(r"nvidia-smi\b.*--query-(?:gpu|remapped-rows)[= ][\"']?([\w.,]+)")
_FLAGS = {
    **dict.fromkeys(("active", "yes", "enabled", "true", "1"), True),
    **dict.fromkeys(("not active", "no", "disabled", "false", "0"), False),
}
_MASK = re.compile(r"0x[0-9a-f]{16}", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?![\d.,])")

METRICS = metric_names(
    *{metric for metric, _ in _FIELDS},
    *("ecc.corrected", "ecc.uncorrected", "gpu.clock_event", "tool.error"),
)


@dataclass(frozen=True)
class Field:
    """A metric, and the columns that add up to it: one, except for ECC counters."""

    metric: str
    labels: Labels
    columns: tuple[int, ...]
    unit: str | None = None
    #: The metric is this bit of the cell.
    bit: int = 0

    @property
    def kind(self) -> ValueType:
        return type_of(self.metric)

    def value(self, cell: str) -> Value:
        """Raises Unclear for a cell that is neither a value nor "unavailable"."""
        text = available(cell)
        if text is None or self.kind is ValueType.TEXT:
            return text
        if self.bit:
            if not _MASK.fullmatch(text):
                raise cells.Unclear(f"{text[:60]!r} is not a mask of 16 hexadecimal digits.")
            return bool(int(text, 16) & self.bit)
        if self.kind is ValueType.FLAG:
            if text.lower() not in _FLAGS:
                raise cells.Unclear(f"{text[:60]!r} is neither on nor off.")
            return _FLAGS[text.lower()]
        # Only power has decimals, so elsewhere three more digits are a spreadsheet's thousands.
        mark: cells.DecimalMark | None = None
        if self.unit != "W" and (grouped := _THOUSANDS.match(text)):
            mark = "." if grouped[1] == "," else ","
        value, _ = cells.cell_value(text, self.metric, self.unit, mark)
        if isinstance(value, str | bool):
            raise cells.Unclear(f"{text[:60]!r} is not a number.")
        return value


@dataclass(frozen=True)
class Layout:
    """What the columns under one header hold."""

    names: tuple[str, ...]
    delimiter: str
    fields: tuple[Field, ...]
    #: Each label that identifies a card, and its column.
    identities: tuple[tuple[str, int], ...]
    node: int | None
    time: int | None
    #: Each column in which a card may call itself unusable, by its path in `nvidia-smi -q`.
    health: tuple[tuple[str, int], ...]

    @property
    def wanted(self) -> list[int]:
        """The columns worth reading; never none, so that rows can still be counted."""
        columns = {at for field in self.fields for at in field.columns}
        columns |= {at for _, at in (*self.identities, *self.health)}
        return sorted(columns | {at for at in (self.node, self.time) if at is not None}) or [0]


def available(cell: str) -> str | None:
    """None for `N/A` and for whatever nvidia-smi puts in brackets instead of a reading."""
    cell = cell.strip()
    unavailable = cell.lower() in ("", "n/a", "nan", "#n/a", "err!", "-") or cell.startswith("[")
    return None if unavailable else cell


def header_layout(line: str) -> Layout | None:
    """The layout, if the line is one of nvidia-smi's headers as it or a spreadsheet saves them."""
    delimiter = max(",;\t|", key=line.count)
    names = split(line.removeprefix("#"), delimiter)
    keys = []
    for name in filter(None, names):
        if not (heading := _HEADING.fullmatch(name)):
            return None
        keys.append(_key(heading[1]))
    if not keys:
        return None
    own = sum(bool(_OWN_NAME.fullmatch(key)) for key in keys)
    common = sum(key in _COMMON_NAMES for key in keys)
    # Any table may have a name and a serial, but few put a space after each comma.
    is_plain_query = common == len(keys) and ", " in line and line.islower()
    if (own and 3 * (own + common) >= len(keys)) or is_plain_query:
        return _layout(names, delimiter)
    return None


def query_layout(command: str | None) -> Layout | None:
    """The layout of an output that has no header, from the command that printed it."""
    query = _QUERY.search(command or "")
    if (
        query is None
        or "noheader" not in query.string
        or re.search(r"\| *(?!tee\b)\w", query.string)
    ):
        return None
    return _layout(query[1].split(","), ",")


def _key(name: str) -> str:
    return name.lower().replace("clocks_throttle_reasons", "clocks_event_reasons")


def _layout(names: Sequence[str], delimiter: str) -> Layout:
    columns: dict[str, int] = {}
    units: dict[int, str | None] = {}
    for at, name in enumerate(names):
        if heading := _HEADING.fullmatch(name):
            columns.setdefault(_key(heading[1]), at)
            units[at] = heading[2]

    def first(spellings: str) -> int | None:
        return next((columns[name] for name in spellings.split() if name in columns), None)

    fields = []
    for (metric, labels), spellings in _FIELDS.items():
        if (column := first(spellings)) is not None:
            fields.append(Field(metric, labels, (column,), _unit(metric, units[column])))
    for reason, (name, bit) in _REASONS.items():
        if (column := first(f"clocks_event_reasons.{name}")) is not None:
            fields.append(Field("gpu.clock_event", (("reason", reason),), (column,)))
        elif (column := first("clocks_event_reasons.active")) is not None:
            fields.append(Field("gpu.clock_event", (("reason", reason),), (column,), bit=bit))
    identities = [(label, first(spellings)) for label, spellings in _IDENTITIES.items()]
    health = [(path, first(path.replace("/", "."))) for path in nvidia_smi_faults.PATHS]
    return Layout(
        tuple(names),
        delimiter,
        (*fields, *_ecc_fields(columns)),
        tuple((label, at) for label, at in identities if at is not None),
        first("node host hostname"),
        first("timestamp time"),
        tuple((path, at) for path, at in health if at is not None),
    )


def _unit(metric: str, in_header: str | None) -> str | None:
    usual = unit_of(metric)
    given = cells.unit_spelling(in_header)
    return usual if not given or given.lower() in ("c", (usual or "").lower()) else given


def _ecc_fields(columns: dict[str, int]) -> list[Field]:
    """The total, or else SRAM plus DRAM. One of those alone is not the total, and is left out."""
    fields = []
    for severity in ("corrected", "uncorrected"):
        for scope in ("volatile", "aggregate"):
            for parts in (["total"], ["sram", "dram"]):
                names = [f"ecc.errors.{severity}.{scope}.{part}" for part in parts]
                if all(name in columns for name in names):
                    counters = tuple(columns[name] for name in names)
                    fields.append(Field(f"ecc.{severity}", (("scope", scope),), counters))
                    break
    return fields
