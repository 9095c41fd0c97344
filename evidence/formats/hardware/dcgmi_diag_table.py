"""Reads the table that `dcgmi diag` prints."""

import re

from evidence.formats.hardware.cells import report
from evidence.formats.hardware.dcgmi_results import (
    Message,
    Status,
    TestResult,
    publish,
    publish_devices,
)
from evidence.formats.hardware.endings import whole_lines
from evidence.formats.reader import Collector
from evidence.formats.text import Text
from evidence.outputs import Severity

_MESSAGE_WIDTH = 45
_VERSIONS = {"DCGM Version": "dcgm.version", "Driver Version Detected": "driver.version"}
_CATEGORY = re.compile(r"[+|] ?-{3,9} {1,3}(\w[\w ]{0,30}?) {1,3}-")
_BOTTOM = re.compile(r"\+-+\+-+\+")
_ITERATION = re.compile(r"Running iteration ([0-9]{1,9}) of ([0-9]{1,9})")
_MESSAGE = re.compile(r"(Warning|Error|Info)(?:: ([A-Za-z_]{1,12}) ?(\d{1,9}))?")
_STATUS = r"(?i:Pass|Fail|Warn|Skip|Not Run)"
_WHOLE_STATUS = re.compile(rf"({_STATUS})(?: - All)?")
_LISTED_STATUS = re.compile(rf"({_STATUS}) - GPUs?: ([\d, ]+)", re.ASCII)
_ENTITY_STATUS = re.compile(rf"([A-Za-z_]{{1,12}}) ?(\d{{1,9}}): ?({_STATUS}|)", re.ASCII)


def read(text: Text, found: Collector) -> None:
    table = _Table(text.command, found)
    tables_due = 0
    for number, line in whole_lines(text, found, _is_whole):
        row = line.strip()
        if _CATEGORY.match(row):
            table.end_test()
        elif _BOTTOM.fullmatch(row):
            # The same rule opens and closes a table. `--iterations` prints several tables.
            if table.has_tests:
                table.end()
                tables_due -= 1
                table = _Table(text.command, found)
        elif row.endswith("|") and row.count("|") > 1:
            # A logger's `time | ` prefix can take the left edge away with it.
            name, bar, result = row[:-1].removeprefix("|").partition("|")
            # Markdown tools drop an empty first cell.
            table.add_row(*((name.strip(), result) if bar else ("", name)), number)
        elif row.startswith("|"):
            problem = "the row does not reach the table's right edge, and is left out"
            found.problem(Severity.LEFT_OUT, problem, line=number)
        elif row.startswith(("Error", "Aborting the iterative runs")):
            report(found, "tool.error", row, number)
        elif iteration := _ITERATION.match(row):
            tables_due = int(iteration[2]) - int(iteration[1]) + 1
    if table.has_rows:
        table.cut_short()
    elif tables_due > 0:
        found.cut_off("The report stops before its last iteration.")


def _is_whole(line: str) -> bool:
    row = line.strip()
    if row.startswith("|"):
        return row.count("|") >= 3 and row.endswith("|")
    return not row.startswith("+") or bool(_BOTTOM.fullmatch(row))


class _Table:
    def __init__(self, command: str | None, found: Collector) -> None:
        self.has_rows = self.has_tests = False
        self._command, self._found = command, found
        self._test: TestResult | None = None
        self._message: Message | None = None
        self._row_name = ""
        self._device_ids: list[tuple[int, str]] = []
        self._named_gpus: set[str] = set()

    def add_row(self, name: str, cell: str, line: int) -> None:
        self.has_rows = True
        self._row_name = name or self._row_name
        result = cell.strip()
        if name in _VERSIONS:
            report(self._found, _VERSIONS[name], result, line)
        elif self._row_name == "GPU Device IDs Detected":
            self._device_ids += [(line, id) for id in result.replace(",", " ").split()]
        elif kind := _MESSAGE.fullmatch(name):
            self._message = Message(kind[1] != "Info", [], *_subject(kind[2], kind[3]))
            self._test = self._test or TestResult("")
            self._test.messages.append(self._message)
            self._continue_message(cell, line)
        elif name:
            self.end_test()
            if result != "Result" and not name.endswith(("Version", "Detected")):
                self.has_tests = True
                self._test = TestResult(name, _statuses(result, line) or [Status(result, line)])
        elif self._test and (statuses := _statuses(result, line)) and self._may_be_status(result):
            self._test.statuses += statuses
            self._message = None
        else:
            self._continue_message(cell, line)

    def _may_be_status(self, result: str) -> bool:
        """A message's last row can look like a status that names nothing, or has no result."""
        return not self._message or not (_WHOLE_STATUS.fullmatch(result) or result.endswith(":"))

    def _continue_message(self, cell: str, line: int) -> None:
        if self._message:
            piece = cell.removeprefix(" ").rstrip().ljust(_MESSAGE_WIDTH)
            self._message.pieces.append((line, piece))

    def end_test(self) -> None:
        if self._test:
            self._named_gpus.update(status.gpu for status in self._test.statuses if status.gpu)
            publish(self._test, self._found)
        self._test = self._message = None

    def end(self) -> None:
        self.end_test()
        publish_devices(self._device_ids, self._named_gpus, self._command, self._found)

    def cut_short(self) -> None:
        """The last test may have gone on to a card that it skipped, or to an error."""
        self._found.cut_off("The table stops before its bottom edge, so tests may be missing.")
        if test := self._test:
            lost_warning = self._message is not None and self._message.is_warning
            if self._message:
                test.messages.pop()
            test.statuses = [
                status
                for status in test.statuses
                if status.value != "pass" or (status.gpu and not lost_warning)
            ]
        self.end()


def _statuses(result: str, line: int) -> list[Status]:
    if whole := _WHOLE_STATUS.fullmatch(result):
        return [Status(whole[1], line)]
    if listed := _LISTED_STATUS.fullmatch(result):
        return [Status(listed[1], line, gpu) for gpu in re.findall(r"\d{1,9}", listed[2])]
    if entity := _ENTITY_STATUS.fullmatch(result):
        return [Status(entity[3], line, *_subject(entity[1], entity[2]))]
    return []


def _subject(group: str | None, index: str | None) -> tuple[str | None, str | None]:
    """The `gpu` and `entity` of `GPU3` or `CPU0`."""
    if group is None:
        return None, None
    return (index, None) if group == "GPU" else (None, f"{group}{index}")
