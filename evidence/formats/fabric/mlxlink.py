"""Reads `mlxlink` and `mstlink`, as text or JSON."""

import re
from collections.abc import Iterator, Sequence

from evidence.formats import commands
from evidence.formats.benchmarks.scanning import add_error, left_out
from evidence.formats.cleaning import contains
from evidence.formats.fabric.counters import report_counter
from evidence.formats.fabric.failures import (
    report_failure,
    require_results,
)
from evidence.formats.fabric.ports import ETHERNET, INFINIBAND, port_rate
from evidence.formats.hardware.cells import Labels, report
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.hardware.outline import Field, Fields
from evidence.formats.hardware.vocabulary import metric_names
from evidence.formats.json_lines import documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.outputs import Coverage, OutputKind

_TOOL = "mlxlink|mstlink"
_VALUED = ("-d", "--device", "-p", "--port", "--port_type")
_OPERATION, _COUNTERS, _MODULE = "Operational Info", "Physical Counters and BER Info", "Module Info"
#: A field near the end of each section, which shows that it is whole.
_LAST_FIELDS = {
    _OPERATION: "Recommendation",
    _COUNTERS: "Raw Physical BER",
    _MODULE: "Tx Power Current [dBm]",
}
_OPENING = re.compile(rf"(?:{'|'.join(_LAST_FIELDS)})[-\s]{{1,200}}\w[^:\n]{{1,60}} : ")
_JSON = re.compile(rf'"(?:{"|".join(_LAST_FIELDS)})"\s*:|"status"\s*:\s*\{{\s*"code"')
_FAILURE = re.compile(r"-E- |.{1,80} raised the following exception")

_BIT_ERROR_RATES = {
    "Raw Physical BER": "raw",
    "Effective Physical BER": "effective",
    "Symbol BER": "symbol",
}
_ERRORS = {
    "Symbol Errors": "symbol",
    "Effective Physical Errors": "effective_physical",
    "Link Down Counter": "link_downed",
    "Link Error Recovery Counter": "link_recovery",
}
_OPTICS = {"Temperature [C]": "optic.temperature", "Voltage [mV]": "optic.voltage"}
_RECEIVED, _NUMBER = "Rx Power Current [dBm]", r"-?[0-9]{1,6}(?:\.[0-9]{1,6})?"
_WITH_LIMITS = re.compile(rf"({_NUMBER}(?:,{_NUMBER})*) \[({_NUMBER})\.\.({_NUMBER})\]")
_LANES = {
    "Bias Current [mA]": "optic.bias",
    _RECEIVED: "optic.rx_power",
    "Tx Power Current [dBm]": "optic.tx_power",
}
#: mlxlink's `State` as ibstat's two. Any other is a step in bringing the link up.
_STATES = {
    "Active": ("Active", "LinkUp"),
    "Physical LinkUp": ("Initializing", "LinkUp"),
    "Polling": ("Down", "Polling"),
    "Disable": ("Down", "Disabled"),
    "Sleep": ("Down", "Sleep"),
}
#: Nothing is wrong, and nothing is known.
_HARMLESS_OPCODES = ("0", "1023", "N/A")


def recognise(head: str) -> Match:
    if not any(contains(head, title) for title in _LAST_FIELDS):
        return Match.NO
    is_json = '"output"' in head and _JSON.search(head)
    return Match.CERTAIN if is_json or _OPENING.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    given = commands.arguments(text.command, _TOOL, _VALUED)
    device = given.value("-d", "--device")
    port = given.value("-p", "--port") if given.has("-p", "--port") else device and "1"
    labels = {"device": device and device.rpartition("/")[2], "port": port}
    is_json = bool(_JSON.search(text.head))
    asked = [_COUNTERS] if given.has("-c", "--show_counters") else []
    asked += [_MODULE] if given.has("-m", "--show_module") else []
    for fields in (_json_reports if is_json else _text_reports)(text, found, labels):
        if fields.keys() & _LAST_FIELDS.keys():
            _report(fields, {**labels, "link_layer": _link_layer(fields)}, found)
            _require_whole(fields, asked, found)
    require_results(text, found, labels)
    return coverage(found, has_closing=is_json, cards=())


def _text_reports(text: Text, found: Collector, labels: Labels) -> Iterator[Fields]:
    """Each port's fields by name. A section's title is a field with no value."""
    fields: Fields = {}
    for number, raw in whole_lines(text, found, _is_safe):
        line = raw.strip()
        key, colon, value = line.partition(" :")
        if _FAILURE.match(line):
            report_failure(found, line, number, labels)
        elif colon or line in _LAST_FIELDS:
            if line == _OPERATION or (line in _LAST_FIELDS and line in fields):
                yield fields
                fields = {}
            key = key.strip()
            if key in fields and key in ("State", *_ERRORS, *_BIT_ERROR_RATES, *_LANES):
                left_out(found, number, "a second port follows without its heading")
            fields.setdefault(key, Field(value.strip(), number))
    yield fields


def _is_safe(line: str) -> bool:
    return line.rstrip().endswith((": 0", "N/A", "E-255", "observed", "observed.", ")"))


def _json_reports(text: Text, found: Collector, labels: Labels) -> Iterator[Fields]:
    for document in documents(text, found):
        status = document["status"]
        if status["code"].value not in (None, 0, "0"):
            message = status["message"].text or "mlxlink failed"
            report_failure(found, message, status.line, labels)
        fields: Fields = {}
        for title, section in document["result"]["output"].items():
            fields[title] = Field("", section.line)
            for key, node in section.items():
                values = node.within("values")
                cells = list(values) if isinstance(values.value, list) else [values]
                if node.complete:
                    printed = ",".join(cell.text or str(cell.value) for cell in cells)
                    fields.setdefault(key, Field(printed.strip(), node.line))
        yield fields


def _printed(fields: Fields, key: str) -> str:
    return fields[key].printed if key in fields else ""


def _link_layer(fields: Fields) -> str | None:
    """A port that is down has no speed, but still lists those that it may take."""
    for key in ("Speed", "Enabled Link Speed", "Enabled Link Speed (Ext.)"):
        speeds = _printed(fields, key)
        if "NVLink" in speeds:
            return "NVLink"
        if re.search(r"\b[SDQFEHNX]DR", speeds):
            return INFINIBAND
        if re.search("[0-9]G", speeds):
            return ETHERNET
    return None


def _report(fields: Fields, labels: Labels, found: Collector) -> None:
    _report_link(fields, labels, found)
    _report_light(fields, labels, found)
    for key, (printed, line) in fields.items():
        # A reading's limits follow it in brackets.
        reading = printed.partition("[")[0]
        if key == "Link Down Counter" and labels["link_layer"] == INFINIBAND:
            report_counter(found, "LinkDownedCounter", printed, line, labels, is_extended=False)
        elif key in _ERRORS:
            report(found, "ib.errors", printed, line, {**labels, "kind": _ERRORS[key]})
        elif key in _BIT_ERROR_RATES:
            kind = _BIT_ERROR_RATES[key]
            report(found, "ib.bit_error_rate", printed, line, {**labels, "kind": kind})
        elif key == "Vendor Part Number":
            report(found, "optic.model", printed, line, labels)
        elif key in _OPTICS:
            report(found, _OPTICS[key], reading, line, labels)
        elif key in _LANES:
            for lane, cell in enumerate(reading.split(",")):
                report(found, _LANES[key], cell, line, {**labels, "lane": lane})


def _report_light(fields: Fields, labels: Labels, found: Collector) -> None:
    """Lanes that carry no link are dark, and rightly so."""
    width = _printed(fields, "Width").removesuffix("x")
    received = _WITH_LIMITS.fullmatch(_printed(fields, _RECEIVED))
    if _printed(fields, "State") != "Active" or not width.isdecimal() or not received:
        return
    for lane, cell in enumerate(received[1].split(",")[: int(width)]):
        status = "pass" if float(received[2]) <= float(cell) <= float(received[3]) else "fail"
        line = fields[_RECEIVED].line
        found.add("optic.status", status, line=line, labels={**labels, "lane": lane})


def _report_link(fields: Fields, labels: Labels, found: Collector) -> None:
    state, width = _printed(fields, "State"), _printed(fields, "Width").removesuffix("x")
    logical, physical = _STATES.get(state, ("Down", None))
    if state:
        printed = state if state == "N/A" else logical
        report(found, "ib.state", printed, fields["State"].line, labels)
    if printed_state := fields.get("Physical state"):
        # On Ethernet this is the state of autonegotiation, which a sound link need not finish.
        printed = physical or printed_state.printed
        report(found, "ib.physical_state", printed, printed_state.line, labels)
    if width:
        report(found, "ib.width", width, fields["Width"].line, labels)
    if speed := fields.get("Speed"):
        generation = re.fullmatch(r"(?:IB|NVLink)-(\w+)", speed.printed)
        if not generation:
            report(found, "ib.rate", re.sub("G(?:bE)?$", "", speed.printed), speed.line, labels)
        elif width:
            report(found, "ib.rate", port_rate(width, generation[1]), speed.line, labels)
    # An unused port has a complaint too: that its cable is unplugged.
    has_complaint = (_printed(fields, "Status Opcode") or "0") not in _HARMLESS_OPCODES
    if state == "Active" and has_complaint and (advice := fields.get("Recommendation")):
        add_error(found, advice.printed, advice.line, labels)


def _require_whole(fields: Fields, asked: Sequence[str], found: Collector) -> None:
    due = [last for title, last in _LAST_FIELDS.items() if title in fields or title in asked]
    # Not every release prints it, so its absence shows a cut only where nothing follows.
    sections = [key for key in fields if key in _LAST_FIELDS]
    if sections[-1] == _COUNTERS and _printed(fields, "Speed").startswith("IB-"):
        due.append("Link Error Recovery Counter")
    if absent := [key for key in due if key not in fields]:
        found.cut_off(f"The output is not whole: it lacks `{absent[0]}`.")


def _is_the_command(line: str) -> bool:
    """Only a look at a network port. With other options it may print none of these sections."""
    usual = {"-c", "--show_counters", "-m", "--show_module", "-e", "--show_eye", "--json"}
    options = commands.arguments(line, _TOOL, _VALUED).options.keys()
    return commands.runs_alone(line, _TOOL) and options <= {*usual, *_VALUED} - {"--port_type"}


FORMAT = Format(
    id="mlxlink",
    title="An NVIDIA port's link, bit errors and optics",
    command="sudo mlxlink -d mlx5_0 -c -m",
    metrics=metric_names(
        *("ib.state", "ib.physical_state", "ib.rate", "ib.width", "ib.errors", "optic.status"),
        *("ib.bit_error_rate", "optic.model", *_OPTICS.values(), *_LANES.values(), "tool.error"),
    ),
    kind=OutputKind.REPORT,
    notes={"tool.error": "Also its complaint about a link that is up, such as a bad signal"},
    recognise=recognise,
    recognise_command=_is_the_command,
    read=read,
)
