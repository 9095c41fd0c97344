"""The OCP Test & Validation output of a diagnostic, before and from schema 2.0."""

import operator
from collections.abc import Iterator
from datetime import datetime

from evidence.formats.benchmarks.periods import Period, joint_span
from evidence.formats.benchmarks.scanning import add_error, unit_spelling
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, OutputKind, Severity

_RESULTS = {"PASS": "pass", "FAIL": "fail", "NOT_APPLICABLE": "skip"}
_ENDINGS = {"ERROR": "fail", "SKIP": "skip", "SKIPPED": "skip"}
_VALIDATORS = {
    "GREATER_THAN": ("ocp.limit_min",),
    "GREATER_THAN_OR_EQUAL": ("ocp.limit_min",),
    "LESS_THAN": ("ocp.limit_max",),
    "LESS_THAN_OR_EQUAL": ("ocp.limit_max",),
    "EQUAL": ("ocp.limit_min", "ocp.limit_max"),
}
_COMPARISONS = {
    "GREATER_THAN": operator.gt,
    "GREATER_THAN_OR_EQUAL": operator.ge,
    "LESS_THAN": operator.lt,
    "LESS_THAN_OR_EQUAL": operator.le,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
}


def recognise(head: str) -> Match:
    is_artifact = '"testRunArtifact"' in head or '"testStepArtifact"' in head
    return Match.CERTAIN if is_artifact else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    series: dict[str | None, Node] = {}
    hosts: list[str | None] = []
    periods: list[Period] = []
    numbers: set[float] = set()
    began = latest = None
    is_running = has_ended = False
    for record in documents(text, found):
        latest = _time(record["timestamp"]) or latest
        began = began or _time(record["timestamp"])
        if (number := record["sequenceNumber"].number) is not None:
            numbers.add(number)
        for kind, body in record.first("testRunArtifact", "testStepArtifact").items():
            if not body.complete:
                continue
            if kind == "testRunStart":
                if is_running:
                    found.cut_off("A test run starts before the one above it has ended.")
                series, is_running, has_ended = {}, True, False
                # Before schema 2.0 a run can list several devices under test.
                hosts += (
                    body["dutInfo"]["name"].text,
                    *(d["hostname"].text for d in body["dutInfo"]),
                )
            elif kind == "testRunEnd":
                _add_status(body, found)
                _check_numbering(numbers, body.line, found)
                periods.append(Period.between(began, latest))
                is_running, has_ended, began, numbers = False, True, None, set()
            elif kind == "log" and body["severity"].text in ("ERROR", "FATAL"):
                _add_log(body, found)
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
        periods.append(Period.between(began, latest))
    return Coverage(
        hosts=tuple(dict.fromkeys(filter(None, hosts))),
        cards=(),
        span=joint_span(periods),
        ending=found.ending(has_closing=True),
        problems=found.problems(),
    )


def _check_numbering(numbers: set[float], line: int, found: Collector) -> None:
    """A run numbers its records, though its threads may write them out of order."""
    if numbers and (missing := max(numbers) - min(numbers) + 1 - len(numbers)) >= 1:
        text = f"the run's numbering shows that {missing:,.0f} of its records are missing"
        found.problem(Severity.LEFT_OUT, text, line=line)


def _add_log(log: Node, found: Collector) -> None:
    message = log.first("message", "text").text or "no message"
    if log["severity"].text == "FATAL":
        add_error(found, message, log.line)
    else:
        found.problem(Severity.WARNED, f"it logs an error: {message[:200]}", line=log.line)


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
    if not _is_within_limits(described, element):
        text = "some readings lie outside their own limits, whatever the run's result"
        found.problem(Severity.FAILED, text, line=value.line, metrics=["ocp.status"])
    if isinstance(value.value, bool) or value.text not in (None, "NaN", "Infinity", "-Infinity"):
        word = value.value if value.text is None else value.text
        labels["kind"] = "text"
        found.add("ocp.measurement", word, unit, line=value.line, time=time, labels=labels)
        return
    found.add("ocp.measurement", value.number, unit, line=value.line, time=time, labels=labels)
    for metric, limit in _limits(described, element):
        found.add(metric, limit.number, unit, line=limit.line, time=time, labels=labels)


def _is_within_limits(described: Node, element: Node) -> bool:
    value, limits = element["value"], element["range"]
    checks = [(check["type"].text or "", check["value"]) for check in described["validators"]]
    checks += [
        ("GREATER_THAN_OR_EQUAL", limits["minimum"]),
        ("LESS_THAN_OR_EQUAL", limits["maximum"]),
    ]
    for name, limit in checks:
        if name in ("IN_SET", "NOT_IN_SET") and isinstance(limit.value, list):
            holds = (value.value in limit.value) == (name == "IN_SET")
        elif name in _COMPARISONS and value.number is not None and limit.number is not None:
            holds = _COMPARISONS[name](value.number, limit.number)
        elif name in ("EQUAL", "NOT_EQUAL") and type(value.value) is type(limit.value):
            holds = _COMPARISONS[name](value.value, limit.value)
        else:
            continue
        if not holds:
            return False
    return True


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
    kind=OutputKind.BENCHMARK,
    metrics=(
        "ocp.measurement",
        "ocp.limit_min",
        "ocp.limit_max",
        "ocp.diagnosis",
        "ocp.status",
        TOOL_ERROR,
    ),
    notes={
        "ocp.status": "It cannot pass beside a reading that is outside its own limits",
        "tool.error": "An error artifact, a fatal log entry, or a step that ended in error",
    },
    recognise=recognise,
    read=read,
)
