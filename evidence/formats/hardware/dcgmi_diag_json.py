"""Reads the JSON of `dcgmi diag -j`, and of nvvs, the engine behind it."""

import re
from collections.abc import Iterator

from evidence.formats.hardware.cells import report
from evidence.formats.hardware.dcgmi_results import (
    Message,
    Status,
    TestResult,
    publish,
    publish_devices,
)
from evidence.formats.json_lines import Node, documents
from evidence.formats.reader import Collector
from evidence.formats.text import Text

ROOTS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_INDEX = re.compile(r"[0-9]{1,3}")


def read(text: Text, found: Collector) -> None:
    for document in documents(text, found):
        for run in (document, *document["iterations"]):
            _read_run(run, text.command, found)
        # `--iterations` stops at the first failure, and only this says that it did.
        overall = document.first("result", "Overall Result")
        if (overall.text or "").lower() == "fail":
            reason = document.first("warning", "Warning").text or "The iterations failed."
            report(found, "tool.error", reason, overall.line)


def _read_run(run: Node, command: str | None, found: Collector) -> None:
    body = run.first(*ROOTS)
    named: set[str] = set()
    for category in body["test_categories"]:
        for entry in category["tests"]:
            if name := entry["name"].text:
                test = _test(name, entry)
                named.update(status.gpu for status in test.statuses if status.gpu)
                publish(test, found)
    # Each version keeps these in another place.
    for holder in (body, run, run["metadata"]):
        _report_text(found, "tool.error", holder["runtime_error"])
        _report_text(found, "dcgm.version", holder["version"])
        _report_text(found, "driver.version", holder["Driver Version Detected"])
        for gpu, serial in holder["GPU Device Serials"].items():
            if _INDEX.fullmatch(gpu):
                named.add(gpu)
                _report_text(found, "gpu.serial", serial, gpu)
    for holder in (body, run):
        if (device_ids := holder["GPU Device IDs"]).complete:
            listed = [(node.line, node.text) for node in device_ids if node.text]
            publish_devices(listed, named, command, found)
    for group in run["entity_groups"]:
        if group["entity_group"].text == "GPU":
            for entity in group["entities"]:
                # Naming a card that has no result would put it under each whole test's Pass.
                for gpu in named.intersection(_indices(entity["entity_id"])):
                    _report_text(found, "gpu.serial", entity["serial_num"], gpu)
                    _report_text(found, "gpu.device_id", entity["device_id"], gpu)


def _report_text(found: Collector, metric: str, node: Node, gpu: str | None = None) -> None:
    if node.text:
        report(found, metric, node.text, node.line, {"gpu": gpu})


def _test(name: str, entry: Node) -> TestResult:
    test = TestResult(name)
    for result in (*entry["results"], entry["test_summary"]):
        subjects = _subjects(result)
        status = result["status"]
        if status.text is not None:
            statuses = [Status(status.text, status.line, *subject) for subject in subjects]
            # A cut result may have gone on to name its card, or to hold an error.
            test.statuses += [s for s in statuses if result.complete or s.value == "fail"]
        if result.complete:
            gpu, entity = subjects[0] if len(subjects) == 1 else (None, None)
            for key in ("warnings", "errors", "info"):
                for node in _messages(result[key]):
                    pieces = [(node.line, node.text or "")]
                    test.messages.append(Message(key != "info", pieces, gpu, entity))
    return test


def _subjects(result: Node) -> list[tuple[str | None, str | None]]:
    """The `gpu` and `entity` of all that a result is about; both None for the whole test."""
    gpus = _indices(result.first("entity_id", "gpu_id", "gpu_ids"))
    group = result["entity_group"].text or "GPU"
    if group != "GPU":
        return [(None, group + "".join(gpus))]
    return [(gpu, None) for gpu in gpus] or [(None, None)]


def _indices(node: Node) -> list[str]:
    """A number, a list, or a text such as "0,1". DCGM writes -1 or 2^32 - 1 for no card."""
    parts = node.value if isinstance(node.value, list) else str(node.value).split(",")
    return [index for part in parts if _INDEX.fullmatch(index := str(part).strip())]


def _messages(node: Node) -> Iterator[Node]:
    """A text, or a list of texts, or a list of objects that each hold one."""
    for entry in node if isinstance(node.value, list) else [node]:
        message = entry if entry.text is not None else entry.first("warning", "warnings", "error")
        if message.text and message.text.strip():
            yield message
