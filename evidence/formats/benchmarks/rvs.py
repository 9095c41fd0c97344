"""The ROCm Validation Suite: the lines of its modules, and its summary."""

import re
from collections import Counter
from dataclasses import dataclass, field

from evidence.cards import printed_card
from evidence.formats.benchmarks.rvs_summary import TITLE, Summary, summary_of
from evidence.formats.benchmarks.scanning import (
    CUT,
    Labels,
    add_cell,
    left_out,
    or_crash,
    scan,
)
from evidence.formats.cleaning import contains
from evidence.formats.reader import Collector, Format, Match, snake_case
from evidence.formats.text import Text
from evidence.metrics import TOOL_ERROR
from evidence.outputs import Coverage, NamedCard, OutputKind, Severity, Span

_LOGGED = re.compile(r"\[(RESULT|ERROR |INFO  )\] \[ *([0-9]{1,10})\.[0-9 ]{1,9}\] (.*)")
_ACTION = re.compile(r"\[([^\]]{1,200})\] +(.*)")
# Old releases name the module before a card's id, and print no summary.
_ON_CARD = re.compile(r"(?:\[GPU:: *([0-9]{1,10})\]|(gst|iet) ([0-9]{1,10})) +(.*)")
_END = r"\[GPU:: *[0-9]+ - +([0-9]{1,10}) - ([0-9a-f:.]{12})\]"
_RATE = r"(?:(\S+) GBps|\((?:not measured|pending)\))"
_HOST_COPY = re.compile(
    rf"\[CPU:: *([0-9]+)\] {_END} +h2d:: ?(true|false) +d2h:: ?(true|false) +{_RATE}"
)
_PEER_COPY = re.compile(rf"{_END} {_END} +bidirectional: (true|false) +{_RATE}")
_CLOSING_RATE = re.compile(r"GFLOPS (\S+) Target (?:GFLOPS|stress) ?: (\S+) +met ?: ?(TRUE|FALSE)$")
_SAMPLE = re.compile(r"(GFLOPS|Power\(W\)) (\S+)$")
_VERDICT = re.compile(r"pass: (TRUE|FALSE)$", re.IGNORECASE)
_MEMORY_STATUS = re.compile(r"mem Test ([0-9]{1,3}) ?: (PASS|FAIL)")
_MEMORY_RATE = re.compile(r"mem Test ([0-9]{1,3}): elapsedtime = \S+ bandwidth = (\S+?) ?GB/s")
#: A card computed a wrong result. RVS says so, and passes it all the same.
_WRONG = r"(?:self|accu)\S*[- ]check error"
_FAILURES = rf"RVS-ERROR|\[ERROR \] \[|ERROR: the last : |\] {_WRONG}"
_ERRORS = re.compile(_FAILURES)
_COPIES = {
    ("true", "false"): "host_to_device",
    ("false", "true"): "device_to_host",
    ("true", "true"): "bidirectional",
}
_STATUSES = {"PASS": "pass", "TRUE": "pass", "SKIP": "skip", "SKIPPED": "skip"}


@dataclass
class _Action:
    module: str | None = None
    #: Driver ids: of the cards that it ran on, and of those that have a verdict of their own.
    cards: set[str] = field(default_factory=set)
    judged: set[str] = field(default_factory=set)
    ramping: set[str] = field(default_factory=set)
    samples: Counter[str] = field(default_factory=Counter)
    memory_tests: Counter[str] = field(default_factory=Counter)


def recognise(head: str) -> Match:
    if contains(head, TITLE):
        return Match.CERTAIN
    return Match.CERTAIN if contains(head, "[RESULT] [") and _LOGGED.search(head) else Match.NO


def read(text: Text, found: Collector) -> Coverage:
    log = _Log(found, summary_of(text.lines()))
    for number, line in scan(text, found, _ERRORS):
        if logged := _LOGGED.search(line):
            log.seconds.append(int(logged[2]))
            if logged[1] == "RESULT":
                log.take(logged[3].strip(), number)
        elif line.strip() in ("...", "…"):
            left_out(found, number, "the log is abridged here")
    log.report_overview()
    log.report_results()
    log.check_ending()
    lasted = max(log.seconds, default=0) - min(log.seconds, default=0)
    return Coverage(
        hosts=(),
        cards=log.cards(),
        span=Span(seconds=lasted + 1) if lasted else None,
        ending=found.ending(has_closing=not log.is_old),
        problems=found.problems(),
    )


class _Log:
    def __init__(self, found: Collector, summary: Summary) -> None:
        self.seconds: list[int] = []
        self.is_old = False
        self._found, self._summary = found, summary
        self._addresses = {gpu_id: device.bus_id for gpu_id, device in summary.devices.items()}
        self._actions: dict[str, _Action] = {}
        self._announced = _Action()
        self._last_start = 0

    def take(self, message: str, line: int) -> None:
        key, _, value = message.partition(":")
        if key == "Action name ":
            self._announced = self._actions.setdefault(value.strip(), _Action())
            self._last_start = line
        elif key == "Module name ":
            self._announced.module = snake_case(value)
        elif named := _ACTION.match(message):
            self._take_result(named[1], named[2], line)

    def _take_result(self, name: str, message: str, line: int) -> None:
        found, action = self._found, self._actions.get(name)
        if on_card := _ON_CARD.match(message):
            action = self._actions.setdefault(name, _Action(on_card[2]))
            self.is_old |= bool(on_card[2])
            self._take_cards(name, action, on_card[1] or on_card[3], on_card[4], line)
        elif copy := _HOST_COPY.search(message):
            card = self._ran_on(name, copy[2], copy[3])
            labels = {**card, "test": _COPIES.get((copy[4], copy[5])), "numa": copy[1]}
            add_cell(found, "copy.bandwidth", copy[6] or "N/A", "GB/s", line=line, labels=labels)
        elif copy := _PEER_COPY.search(message):
            self._ran_on(name, copy[1], copy[2])
            self._ran_on(name, copy[3], copy[4])
            way = "bidirectional" if copy[5] == "true" else "unidirectional"
            pair = {"test": "pbqt", "name": name, "src": copy[2], "dst": copy[4], "direction": way}
            add_cell(found, "p2p.bandwidth", copy[6] or "N/A", "GB/s", line=line, labels=pair)
        elif test := _MEMORY_STATUS.match(message):
            self._actions.setdefault(name, _Action("mem")).memory_tests[test[1]] += 1
            labels = {"name": name, "pattern": test[1]}
            found.add("rvs.memory_status", test[2].lower(), line=line, labels=labels)
        elif test := _MEMORY_RATE.match(message):
            labels = {"name": name, "pattern": test[1]}
            add_cell(found, "rvs.memory_bandwidth", test[2], "GB/s", line=line, labels=labels)
        elif "GBps" in message:
            left_out(found, line, "the line's layout is not known")

    def _take_cards(self, name: str, action: _Action, gpu_id: str, message: str, line: int) -> None:
        found, labels = self._found, {"test": action.module, **self._ran_on(name, gpu_id)}
        if message == "Start of GPU ramp up":
            action.ramping.add(gpu_id)
            action.judged.discard(gpu_id)
        elif message == "End of GPU ramp up":
            action.ramping.discard(gpu_id)
        elif re.match(_WRONG, message):
            found.add("rvs.status", "fail", line=line, labels=labels)
        elif closing := _CLOSING_RATE.match(message):
            peak = {**labels, "stat": "peak"}
            add_cell(found, "gemm.rate", closing[1], "Gflop/s", line=line, labels=peak)
            add_cell(found, "gemm.target", closing[2], "Gflop/s", line=line, labels=labels)
            self._judge(action, gpu_id, closing[3], line, labels)
        elif verdict := _VERDICT.search(message):
            self._judge(action, gpu_id, verdict[1], line, labels)
        elif sample := _SAMPLE.match(message):
            labels["sample"] = action.samples[gpu_id]
            action.samples[gpu_id] += 1
            if sample[1] == "GFLOPS":
                labels["phase"] = "ramp" if gpu_id in action.ramping else "stress"
                add_cell(found, "gemm.rate", sample[2], "Gflop/s", line=line, labels=labels)
            else:
                add_cell(found, "gpu.power", sample[2], "W", line=line, labels=labels)
        elif message.startswith(("GFLOPS", "Power(W)")) and CUT not in message:
            left_out(found, line, "the line is mixed with another message")

    def _judge(self, action: _Action, gpu_id: str, word: str, line: int, labels: Labels) -> None:
        action.judged.add(gpu_id)
        self._found.add("rvs.status", _STATUSES.get(word.upper(), "fail"), line=line, labels=labels)

    def _ran_on(self, name: str, gpu_id: str, address: str | None = None) -> Labels:
        self._actions.setdefault(name, _Action()).cards.add(gpu_id)
        if address:
            self._addresses[gpu_id] = address
        return {"name": name, "gpu_id": gpu_id, "bus_id": address or self._addresses.get(gpu_id)}

    def _tested(self) -> set[str]:
        return set().union(*(action.cards for action in self._actions.values()))

    def cards(self) -> tuple[NamedCard, ...]:
        cards = []
        for gpu_id in sorted(self._tested() or self._summary.devices):
            device = self._summary.devices.get(gpu_id)
            labels = {"gpu_id": gpu_id, "bus_id": self._addresses.get(gpu_id, "")}
            cards.append(printed_card(labels | ({"gpu": device.gpu} if device else {})))
        return tuple(NamedCard(None, card) for card in cards if card)

    def report_overview(self) -> None:
        for cells, line in self._summary.overview:
            if cells[0] == "GPUs":
                add_cell(self._found, "gpu.attached", cells[-1], line=line)
            elif cells[0] == "amdgpu version" and cells[-1][:1].isdecimal():
                self._found.add("driver.version", cells[-1], line=line)
        for gpu_id, device in self._summary.devices.items():
            labels = {"gpu": device.gpu, "bus_id": device.bus_id, "gpu_id": gpu_id}
            self._found.add("gpu.model", device.model, line=device.line, labels=labels)

    def report_results(self) -> None:
        found, tested = self._found, self._tested()
        for (printed, module, result), line in self._summary.results:
            name = self._whole_name(printed)
            action, status = self._actions.get(name, _Action()), _STATUSES.get(result, "fail")
            # With `entity`, the action's result is not taken for every card's.
            is_apart = action.judged or (action.cards and action.cards != tested)
            labels = {"test": snake_case(module), "name": name}
            entity = {"entity": "action"} if is_apart else {}
            found.add("rvs.status", status, line=line, labels=labels | entity)
            if status == "fail":
                found.problem(Severity.FAILED, f"{name} failed", line=line, labels={"name": name})
            passes = min(action.memory_tests.values(), default=None)
            if passes is not None and passes < len(tested or self._summary.devices):
                text = f"{name} shows a memory test for only {passes} of the cards"
                found.problem(Severity.SKIPPED, text, line=line, metrics=["rvs"], labels=labels)
        for line in self._summary.broken:
            left_out(found, line, "the row is not whole")

    def _whole_name(self, printed: str) -> str:
        """The summary's column may be too narrow for an action's name."""
        longer = [name for name in self._actions if name.startswith(printed.rstrip("."))]
        return longer[0] if printed not in self._actions and len(longer) == 1 else printed

    def check_ending(self) -> None:
        summary = self._summary
        last = max([self._last_start, *(row.line for row in summary.results)])
        if not self.is_old and not (summary.results and max(summary.closings, default=0) > last):
            self._found.cut_off("The output stops before the end of its summary.")
        listed = {self._whole_name(row.cells[0]) for row in summary.results}
        for name, action in self._actions.items():
            if summary.results and name not in listed:
                self._found.cut_off(f"No summary has a result for {name[:80]}.")
            if (action.samples.keys() | action.ramping) - action.judged:
                self._found.cut_off(f"{name[:80]} stops before each card has its verdict.")


FORMAT = Format(
    id="rvs",
    title="ROCm Validation Suite",
    command="rvs -c CONFIG",
    kind=OutputKind.BENCHMARK,
    metrics=(
        "rvs.status",
        "rvs.memory_status",
        "rvs.memory_bandwidth",
        "gemm.rate",
        "gemm.target",
        "gpu.power",
        "copy.bandwidth",
        "p2p.bandwidth",
        "gpu.attached",
        "gpu.model",
        "driver.version",
        TOOL_ERROR,
    ),
    notes={
        "gemm.rate": "Each interval, by `phase`: ramp or stress. `stat` peak is the best interval",
        "gpu.power": "Each interval of `iet`; the first is taken before the load",
    },
    failure_lines=or_crash(_FAILURES),
    recognise=recognise,
    read=read,
)
