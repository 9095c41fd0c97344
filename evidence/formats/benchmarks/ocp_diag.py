"""The OCP Test & Validation output of a diagnostic, before and from schema 2.0."""

from collections.abc import Iterator
from datetime import datetime

from evidence.formats.benchmarks.scanning import add_error, unit_spelling
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text

_RESULTS = {"PASS": "pass", "FAIL": "fail", "NOT_APPLICABLE": "skip"}
_ENDINGS = {"ERROR": "fail", "SKIP": "skip", "SKIPPED": "skip"}
_VALIDATORS = {
    "GREATER_THAN": ("ocp.limit_min",),
    "GREATER_THAN_OR_EQUAL": ("ocp.limit_min",),
    "LESS_THAN": ("ocp.limit_max",),
    "LESS_THAN_OR_EQUAL": ("ocp.limit_max",),
    "EQUAL": ("ocp.limit_min", "ocp.limit_max"),
}


def recognise(head: str) -> Match:
    is_artifact = '"testRunArtifact"' in head or '"testStepArtifact"' in head
    return Match.CERTAIN if is_artifact else Match.NO


def read(text: Text, found: Collector) -> None:
    series: dict[str | None, Node] = {}
    has_ended = False
    for record in documents(text, found):
        for kind, body in record.first("testRunArtifact", "testStepArtifact").items():
            if not body.complete:
                continue
            if kind == "testRunStart":
                series, has_ended = {}, False
            elif kind == "testRunEnd":
                has_ended = True
                _add_status(body, found)
            elif kind == "measurementSeriesStart":
                series[body["measurementSeriesId"].text] = body
            elif kind in ("measurementElement", "measurementSeriesElement"):
                start = series.get(body["measurementSeriesId"].text, body["info"])
                _add_measurement(start, body, found, _time(body.first("timestamp", "dutTimestamp")))
            elif kind == "measurement":
                _add_measurement(body, body.within("element"), found)
            elif kind == "diagnosis":
                _add_diagnosis(body, found)
            elif kind == "error":
                words = (body["symptom"].text, body.first("message", "msg").text)
                add_error(found, ": ".join(filter(None, words)) or "error", body.line)
            elif kind == "testStepEnd" and body["status"].text == "ERROR":
                add_error(found, "A step ended with status ERROR", body.line)
    if not has_ended:
        found.cut_off("The output stops before the end of the test run.")


def _add_status(end: Node, found: Collector) -> None:
    result = _RESULTS.get(end["result"].text or "")
    status = "fail" if result == "fail" else _ENDINGS.get(end["status"].text or "", result)
    found.add("ocp.status", status, line=end["result"].line)


def _add_diagnosis(diagnosis: Node, found: Collector) -> None:
    hardware = diagnosis["hardwareInfoId"]
    labels = {
        "name": diagnosis.first("verdict", "symptom").text,
        "hardware_id": hardware.text or ",".join(part.text or "" for part in hardware) or None,
    }
    status = _RESULTS.get(diagnosis["type"].text or "")
    found.add("ocp.diagnosis", status, line=diagnosis["type"].line, labels=labels)


def _add_measurement(
    described: Node, element: Node, found: Collector, time: datetime | None = None
) -> None:
    info = described.within("info")
    unit = unit_spelling(info["unit"].text or "")
    labels = {"name": info["name"].text, "hardware_id": info["hardwareInfoId"].text or None}
    value = element["value"]
    if isinstance(value.value, bool) or value.text not in (None, "NaN", "Infinity", "-Infinity"):
        word = value.value if value.text is None else value.text
        labels["kind"] = "text"
        found.add("ocp.measurement", word, unit, line=value.line, time=time, labels=labels)
        return
    found.add("ocp.measurement", value.number, unit, line=value.line, time=time, labels=labels)
    for metric, limit in _limits(described, element):
        found.add(metric, limit.number, unit, line=limit.line, time=time, labels=labels)
        if value.number is None or limit.number is None:
            continue
        if (
            value.number < limit.number
            if metric == "ocp.limit_min"
            else value.number > limit.number
        ):
            found.warn("Some readings lie outside their own limits, whatever the run's result.")


def _limits(described: Node, element: Node) -> Iterator[tuple[str, Node]]:
    for key, metric in (("minimum", "ocp.limit_min"), ("maximum", "ocp.limit_max")):
        if key in element["range"]:
            yield metric, element["range"][key]
    for validator in described["validators"]:
        for metric in _VALIDATORS.get(validator["type"].text or "", ()):
            yield metric, validator["value"]


def _time(stamp: Node) -> datetime | None:
    try:
        time = datetime.fromisoformat(stamp.text or "")
    except ValueError:
        return None
    # A clock that was never set stands at 1970.
    return time if 1970 < time.year < 2200 else None


FORMAT = Format(
    id="ocp-diag",
    title="OCP Test & Validation diagnostics",
    command="DIAGNOSTIC > results.jsonl",
    metrics={
        "ocp.measurement": "Each reading, by name and hardware_id (unit as printed)",
        "ocp.limit_min": "The reading's own lower limit",
        "ocp.limit_max": "The reading's own upper limit",
        "ocp.diagnosis": "Each diagnosis, named by its verdict or symptom",
        "ocp.status": "The run's result, which can be pass with readings outside their limits",
        "tool.error": "An error artifact, or a step that ended in error",
    },
    recognise=recognise,
    read=read,
)
