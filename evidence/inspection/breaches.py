"""Puts into words what broke a requirement: one finding for each part."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evidence.cards import Card
from evidence.doubts import Reason, Source
from evidence.hosts import name_some
from evidence.inspection.answer import Status
from evidence.inspection.checks import Wording
from evidence.inspection.examining import Examination, compares_counts
from evidence.inspection.hardware import Hardware
from evidence.inspection.planning import Chosen, compares
from evidence.inspection.stages import ACROSS_NODES
from evidence.judging.evaluation import RequirementResult, Row, Shown
from evidence.measuring import card_count
from evidence.measuring.counted import Counted
from evidence.metrics import Kind, metric_named, xid
from evidence.plan.requirement import Requirement
from evidence.units import show_value, unit_of

_SWITCHED = {"true": "on", "false": "off"}
_LARGER_UNITS = {
    "Gflop/s": "TFLOP/s",
    "MB/s": "GB/s",
    "KiB/s": "MB/s",
    "MiB": "GiB",
    "Mb/s": "Gb/s",
}
#: A count from such a file falls short because of the file.
_UNSOUND = (Reason.CUT_OFF, Reason.DAMAGED_FILE, Reason.LEFT_OUT, Reason.ANOTHER_NODE)


@dataclass(frozen=True, eq=False)
class Finding:
    node: str
    severity: Status
    topic: str
    #: With `{part}` still in it, so that like findings on several parts can be said at once.
    text: str
    request: str
    #: What stands for it in the text, and whether that names a particular part.
    part: str = ""
    is_named: bool = False
    serial: str = ""
    #: With no run, the file's path is the delivered one.
    run: str | None = None
    source: Source | None = None
    requirement: str = ""

    @property
    def file(self) -> str | None:
        return self.source.path if self.source else None


def breaches(examination: Examination) -> Iterator[Finding]:
    for chosen, rule, result in examination.results():
        if result.failed:
            yield from _Breaches(examination, chosen, rule, result).findings()


class _Breaches:
    def __init__(
        self, examination: Examination, chosen: Chosen, rule: Requirement, result: RequirementResult
    ) -> None:
        self._examination, self._chosen, self._rule, self._result = (
            examination,
            chosen,
            rule,
            result,
        )
        self._stage_of = {row.run: row.stage for row in result.failed}
        self._values: dict[Any, list[Row]] = defaultdict(list)
        for row in result.values if rule.same else ():
            self._values[self._compared_within(row)].append(row)

    def findings(self) -> Iterator[Finding]:
        rows = [row for row in self._result.failed if not self._is_the_files_fault(row)]
        if self._rule.statistic == "count" and not compares_counts(self._rule):
            for row in rows:
                yield from self._of_a_count(row)
            return
        blamed, slow_ends = _common_ends(rows), _ends_with_no_good_pair(self._result)
        for row in sorted(rows, key=_mildness):
            if (usual := self._usual(row)) is None:
                continue
            # A spread is charged to all its nodes, but points at the lowest.
            nodes = (row.node,) if row.node and row.kind == "spread" else row.nodes
            if self._rule.each == "node_pair":
                nodes = slow_ends[id(row)]
            fields = row.labels | self._amounts(row, usual)
            # No one line shows that a count or a sum falls short.
            line = None if self._rule.statistic in ("count", "sum") else row.line
            source = Source(row.file, line, row.member) if row.file else None
            for card in blamed.get(id(row), [row.gpu or row.labels.get("gpu")]):
                yield from self._worded(nodes, card, fields, row.run, source, _others(row))

    def _is_the_files_fault(self, row: Row) -> bool:
        if not (compares(self._chosen.requirement) or self._rule.needs_some):
            return False
        return self._rule.statistic in ("count", "sum") and any(
            doubt.reason in _UNSOUND and doubt.source and doubt.source.file == row.file
            for doubt in self._examination.doubts[row.run or ""]
            if row.node in doubt.nodes
        )

    def _of_a_count(self, row: Row) -> Iterator[Finding]:
        wanted = {name: row.labels.get(name, "") for name in self._rule.by}
        for one in self._examination.counted[self._chosen.draft_id, row.run or ""]:
            labels = one.labels | {"bus_id": (one.card or Card()).bus_id or ""}
            if one.nodes == row.nodes and all(labels.get(k, "") == v for k, v in wanted.items()):
                fields = labels | {"value": str(one.value)}
                card = (one.card.bus_id or one.card.key) if one.card else None
                yield from self._worded(
                    one.nodes, card, fields, row.run, one.source, self._times(one)
                )

    def _times(self, counted: Counted) -> str:
        is_an_event = metric_named(self._rule.metric).kind is Kind.EVENT
        repeats = is_an_event and counted.times > 2 and self._rule.metric != "tool.error"
        return f" The log shows it {counted.times:,} times." if repeats else ""

    def _compared_within(self, row: Row) -> tuple[Any, ...]:
        hardware = self._examination.hardware_of.get(row.node or "")
        return hardware, row.stage, *(row.labels.get(name) for name in self._rule.by)

    def _usual(self, row: Row) -> str | None:
        """What the value should have been. None if, of an even split, it is the newer or larger."""
        rule = self._rule
        if row.reference:
            return _shown(*row.reference)
        if not rule.same:
            return str(rule.equals or rule.at_least or rule.at_most)
        peers = self._values[self._compared_within(row)]
        if agreeing := next((one for one in peers if one.within), None):
            return _shown(agreeing.value, agreeing.unit)
        other = max((one for one in peers if one.value != row.value), key=_rank, default=row)
        if str(row.value)[:1].isdecimal() and _rank(other) < _rank(row):
            return None
        return _shown(other.value, other.unit)

    def _amounts(self, row: Row, usual: str) -> dict[str, str]:
        value = _shown(row.value, row.unit)
        fields = {"value": value, "own": value, "usual": usual}
        if row.reference and (share := share_of(row)) is not None:
            reference, unit = row.reference
            fields["own"] = _shown(float(reference or 0) * share, unit, like=reference)
            fields["shortfall"] = f"{100 * (1 - share):.0f} %"
        return fields

    def _worded(
        self,
        nodes: Sequence[str],
        card_name: str | None,
        fields: dict[str, str],
        run: str | None,
        source: Source | None,
        addition: str,
    ) -> Iterator[Finding]:
        fields = fields | {
            "test": fields.get("test", "").replace("_", " "),
            # ipmitool gives a sensor's number where it does not know its name.
            "sensor": re.sub(r" #0x[0-9a-f]{2}$", "", fields.get("sensor", "")),
        }
        wording = self._chosen.check.sign.of_case(f"{fields['value']} {fields['test']}".strip())
        severity, lead = wording.severity, ""
        is_nobodys = len(nodes) > 1 and self._stage_of[run] not in ACROSS_NODES
        if is_nobodys:
            # A file of several servers has an output that names none.
            nodes = nodes[:1]
        elif len(nodes) > 1:
            # A test that spans servers does not show which of them is at fault.
            severity = max(severity, Status.SUSPECT, key=lambda status: status.rank)
            lead = f"In a test across {len(nodes):,} servers: "
        for node in (node for node in nodes if node in self._examination.hardware_of):
            hardware = self._examination.hardware_of[node]
            identity = self._identity(hardware, node, card_name, fields)
            known = Fields(fields | ({"card": card_name or ""} if is_nobodys else identity))
            if self._rule.metric == card_count.METRIC and (lost := hardware.lost_cards(node)):
                known["lost"] = f" None answers at {name_some(lost)}."
            if self._rule.metric.endswith("xid"):
                known["meaning"] = xid.explain(fields["value"]).partition(": ")[2]
            part, is_named = named_part(wording, known)
            yield Finding(
                "" if is_nobodys else node,
                severity,
                wording.topic or self._chosen.check.requirement["id"],
                lead + wording.text.format_map(known).replace("  ", " ") + addition,
                wording.request,
                part,
                is_named,
                known.get("serial", "") if is_named else "",
                run,
                source,
                self._rule.id,
            )

    def _identity(
        self, hardware: Hardware, node: str, name: str | None, fields: dict[str, str]
    ) -> dict[str, str]:
        """A card's number and serial. An address that is no card's stays an address."""
        survey = hardware.surveys[node]
        card, number = survey.card(name) if name else None, hardware.card_numbers.get(name or "")
        # A lost card has no number of its own, and the one that it had may have passed to another.
        if number and not (card and card.index) and not survey.card(number):
            return {"card": number}
        if card:
            return {"card": card.index or card.bus_id or card.key, "serial": survey.serial_of(card)}
        if not name:
            disks = survey.noted.get("disk.model", ())
            serials = (one.labels[1] for one in disks if one.labels[0] == fields.get("device", ""))
            return {"serial": fields.get("serial") or next(filter(None, serials), "")}
        is_a_cards = ":" not in name or name in {*survey.on_the_bus, *hardware.card_numbers}
        if is_a_cards or "Device {bus_id}" not in self._chosen.check.sign.part:
            return {"card": name, "bus_id": name}
        return {"bus_id": name}


class Fields(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return "{part}" if name == "part" else ""


def named_part(wording: Wording, fields: Fields) -> tuple[str, bool]:
    for template in wording.part:
        names = re.findall(r"\{(\w+)\}", template)
        if all(fields[name] for name in names):
            return template.format_map(fields), bool(names)
    return "", False


def share_of(row: Row) -> float | None:
    """Of its reference, as a fraction."""
    if not isinstance(row.value, int | float):
        return None
    return 1 - row.value / 100 if row.kind == "spread" else row.value / 100


def _mildness(row: Row) -> float:
    return share_of(row) or 0 if row.reference else 0


def _rank(row: Row) -> list[tuple[int, str]]:
    """Puts versions and numbers in order."""
    return [(len(part), part) for part in re.findall(r"0*([0-9a-z]+)", str(row.value).lower())]


def _others(row: Row) -> str:
    """An evaluation lists a node's worst part, and names the rest in passing."""
    others = re.search(r"(?:^|; )also ([^;]+)", row.detail)
    return f" See also {others[1]}." if others and not (row.gpu or "gpu" in row.labels) else ""


def _common_ends(rows: Sequence[Row]) -> dict[int, list[str | None]]:
    """For each pair of cards, the end that is in more of its node's broken pairs, or else both."""
    pairs = [row for row in rows if row.node and row.src and row.dst]
    counts = Counter((row.node, end) for row in pairs for end in (row.src, row.dst))
    blamed = {}
    for row in pairs:
        most = max(counts[row.node, row.src], counts[row.node, row.dst])
        blamed[id(row)] = [end for end in (row.src, row.dst) if counts[row.node, end] == most]
    return blamed


def _ends_with_no_good_pair(result: RequirementResult) -> dict[int, tuple[str, ...]]:
    """For each slow pair of nodes, the end that is slow with every partner, or else both."""
    pairs = [row for row in result.values if row.src and row.dst and not row.node]
    cleared = {
        (end, *row.labels.values()) for row in pairs if row.within for end in (row.src, row.dst)
    }
    blamed = {}
    for row in pairs:
        ends = (row.src or "", row.dst or "")
        own = tuple(end for end in ends if (end, *row.labels.values()) not in cleared)
        blamed[id(row)] = own or ends
    return blamed


def handier_unit(unit: str | None, size: float) -> tuple[float, str | None]:
    """The unit in which people read a figure of this size, and the factor that leads to it."""
    if unit not in _LARGER_UNITS or size < 10_000:
        return 1, unit
    return float(unit_of(unit).factor / unit_of(_LARGER_UNITS[unit]).factor), _LARGER_UNITS[unit]


def _shown(value: Shown, unit: str | None, like: Shown = None) -> str:
    """To three or four digits. A large figure, or one beside it, takes a larger unit."""
    if not isinstance(value, int | float):
        return _SWITCHED.get(str(value), str(value))
    factor, unit = handier_unit(unit, float(like or value))
    value *= factor
    if isinstance(value, float) and abs(value) >= 0.01:
        value = round(value) if abs(value) >= 100 else float(f"{value:.3g}")
    return show_value(int(value) if value == int(value) else value, unit)
