"""The JSON report of nccl-tests, and the vocabulary that it shares with the printed table."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from evidence.cards import Card, named_card
from evidence.formats.benchmarks.scanning import Labels, add_error, left_out, printed_time
from evidence.formats.json_lines import Node
from evidence.formats.reader import Collector
from evidence.observations import BY_DESIGN
from evidence.outputs import NamedCard, Severity

NO_CLOSING_CHECK = "A run stops before its closing check of the values."
COLUMNS = {
    "time": ("nccl.time", "us"),
    "cputime": ("nccl.cpu_time", "us"),
    "algbw": ("nccl.algbw", "GB/s"),
    "busbw": ("nccl.busbw", "GB/s"),
    "#wrong": ("nccl.wrong", None),
    "error": ("nccl.max_error", None),
    "res": ("nccl.max_error", None),
}
_JSON_KEYS = {
    "time": "time",
    "cpu_time": "cputime",
    "alg_bw": "algbw",
    "bus_bw": "busbw",
    "nwrong": "#wrong",
}
_MAX_CARDS = 256
PLACEMENTS = ("out_of_place", "in_place")
CHECKS = ("nccl.wrong", "nccl.max_error")
_NEVER_IN_PLACE = ("alltoall", "alltoallv", "sendrecv")


class Rank(NamedTuple):
    number: str
    group: str
    host: str | None
    device: str | None
    #: As printed: `0000:17:00`, or only `0x17` in older releases.
    bus: str | None


@dataclass
class Job:
    """Where and when the runs of one file took place."""

    hosts: dict[str, None] = field(default_factory=dict)
    cards: dict[NamedCard, None] = field(default_factory=dict)
    times: list[datetime] = field(default_factory=list)

    def add_ranks(self, ranks: list[Rank], found: Collector, line: int, labels: Labels) -> None:
        by_host: dict[str | None, list[Rank]] = defaultdict(list)
        groups: dict[str, set[str | None]] = defaultdict(set)
        for rank in ranks:
            by_host[rank.host].append(rank)
            groups[rank.group].add(rank.host)
        self.hosts |= dict.fromkeys(filter(None, by_host))
        for host, local in by_host.items():
            self.cards |= dict.fromkeys(NamedCard(host, card) for card in _cards(local))
        if len({rank.number for rank in ranks}) < len(ranks):
            text = "ranks are listed twice: these are separate jobs, as from a build without MPI"
            found.problem(Severity.FAILED, text, line=line)
        elif len(by_host) > 1 and any(len(hosts) == 1 for hosts in groups.values()):
            text = "the ranks were split into groups that stay inside one host"
            found.problem(Severity.FAILED, text, line=line, labels=labels)
        if len(groups) > 1:
            found.warn(f"The ranks ran as {len(groups)} separate groups, not as one collective.")


def _cards(ranks: list[Rank]) -> list[Card]:
    """The cards of one host's ranks. NCCL refuses to put two ranks on one card."""
    named = [named_card(rank.bus or "") for rank in ranks]
    buses = [card.bus_id if card else None for card in named]
    devices = [rank.device for rank in ranks]
    if None not in devices and len(set(devices)) == len(ranks):
        return [Card(index=index, bus_id=bus) for index, bus in zip(devices, buses, strict=True)]
    # A launcher that shows each task only its own card makes every one device 0.
    if None not in buses and len(set(buses)) == len(ranks):
        return [Card(bus_id=bus) for bus in buses]
    return [Card(index=str(index)) for index in range(len(ranks))]


def doubt_unchecked(found: Collector, line: int, labels: Labels) -> None:
    """The tool says OK of values that it never compared. Its rates stand."""
    text = "no values were checked, so the closing OK says nothing; run it with `-c 1`"
    metrics = ("nccl.status", *CHECKS)
    found.problem(Severity.SKIPPED, text, line=line, metrics=metrics, labels=labels)


def placed(metric: str, value: float | None, placement: str | None, labels: Labels) -> Labels:
    """Some collectives never check in place. Older releases do not name theirs."""
    is_unchecked = metric in CHECKS and value is None and placement == "in_place"
    by_design = is_unchecked and labels.get("collective") in (None, *_NEVER_IN_PLACE)
    return {**labels, "placement": placement, BY_DESIGN: "true" if by_design else None}


def collective_of(program: str) -> str | None:
    name, suffix, _ = program.rpartition("/")[2].partition("_perf")
    return name if suffix else None


def _ranks(device: Node, per_process: int) -> list[Rank]:
    """The report lists only the first card of each process."""
    number, index = int(device["rank"].number or 0), device["device"].number
    group, host = str(device["group"].number), device["hostname"].text
    return [
        Rank(
            str(number + offset),
            group,
            host,
            None if index is None else str(int(index) + offset),
            None if offset else device["device_hex"].text,
        )
        for offset in range(per_process)
    ]


def read_report(report: Node, found: Collector, job: Job) -> None:
    config = report["config"]
    groups = len({device["group"].number for device in config["devices"] if device.complete})
    labels = {
        "collective": collective_of(report["args"][0].text or ""),
        "groups": groups if groups > 1 else None,
    }
    times = (printed_time(report[key].text or "") for key in ("start_time", "end_time"))
    job.times += filter(None, times)

    def add(metric: str, node: Node, unit: str | None = None, **more: str | int | None) -> None:
        if node.present:
            found.add(metric, node.number, unit, line=node.line, labels=labels | more)

    add("nccl.validation", config["validation"])
    per_process = int((config["nthreads"].number or 1) * (config["ngpus"].number or 1))
    if config["devices"].value and config["devices"].complete and 1 <= per_process <= _MAX_CARDS:
        processes: dict[tuple[float, str | None], Node] = {}
        for device in config["devices"]:
            key = (device["rank"].number or 0) // per_process, device["hostname"].text
            processes.setdefault(key, device)
        ranks = [rank for device in processes.values() for rank in _ranks(device, per_process)]
        count = len({rank.number for rank in ranks})
        found.add("nccl.ranks", count, line=config.line, labels=labels)
        job.add_ranks(ranks, found, config.line, labels)
    is_checked = False
    for result in report["results"]:
        if (size := result["size"].number) is None:
            left_out(found, result.line, "the result has no size")
            continue
        is_checked |= any(result[name]["nwrong"].number is not None for name in PLACEMENTS)
        row = {**labels, "size": int(size), "datatype": result["type"].text}
        row["redop"] = result["redop"].text or None
        for placement in PLACEMENTS:
            for name, column in _JSON_KEYS.items():
                metric, unit = COLUMNS[column]
                node = result[placement][name]
                add(metric, node, unit, **placed(metric, node.number, placement, row))
    # The first releases with JSON misspelt these keys.
    average = report.first("average_bus_bandwidth", "average_bus_bandwidith")
    add("nccl.avg_busbw", average.first("bandwidth", "bandwidith"), "GB/s")
    wrong = report["out_of_bounds"]["count"]
    if wrong.present:
        status = "pass" if wrong.number == 0 else "fail"
        found.add("nccl.status", status, line=wrong.line, labels=labels)
        if status == "pass" and (not is_checked or config["validation"].number == 0):
            doubt_unchecked(found, wrong.line, labels)
    elif "nccl_version" in report:
        found.cut_off(NO_CLOSING_CHECK)
    for error in report["errors"]:
        if error.text:
            add_error(found, error.text, error.line, labels)
    if average["okay"].value in (False, "false"):
        found.add("nccl.status", "fail", line=average["okay"].line, labels=labels)
