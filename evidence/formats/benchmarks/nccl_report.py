"""The JSON report of nccl-tests, and the vocabulary that it shares with the printed table."""

from evidence.formats.benchmarks.scanning import add_error
from evidence.formats.json_lines import Node
from evidence.formats.reader import Collector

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
PLACEMENTS = ("out_of_place", "in_place")


def collective_of(program: str) -> str | None:
    name, suffix, _ = program.rpartition("/")[2].partition("_perf")
    return name if suffix else None


def warn_of_groups(found: Collector, groups: int) -> None:
    if groups > 1:
        found.warn(f"The ranks ran as {groups} separate groups, not as one collective.")


def read_report(report: Node, found: Collector) -> None:
    config = report["config"]
    groups = len({device["group"].number for device in config["devices"] if device.complete})
    labels = {
        "collective": collective_of(report["args"][0].text or ""),
        "groups": groups if groups > 1 else None,
    }
    warn_of_groups(found, groups)

    def add(metric: str, node: Node, unit: str | None = None, **more: str | int | None) -> None:
        if node.present:
            found.add(metric, node.number, unit, line=node.line, labels=labels | more)

    add("nccl.validation", config["validation"])
    # The report lists one device for each process, however many that process drives.
    per_process = (config["nthreads"].number or 1) * (config["ngpus"].number or 1)
    if config["devices"].value and config["devices"].complete and per_process >= 1:
        processes = {(device["rank"].number or 0) // per_process for device in config["devices"]}
        found.add("nccl.ranks", len(processes) * per_process, line=config.line, labels=labels)
    for result in report["results"]:
        if (size := result["size"].number) is None:
            continue
        row = {"datatype": result["type"].text, "redop": result["redop"].text or None}
        for placement in PLACEMENTS:
            for key, column in _JSON_KEYS.items():
                metric, unit = COLUMNS[column]
                add(
                    metric, result[placement][key], unit, size=int(size), placement=placement, **row
                )
    # The first releases with JSON misspelt these keys.
    average = report.first("average_bus_bandwidth", "average_bus_bandwidith")
    add("nccl.avg_busbw", average.first("bandwidth", "bandwidith"), "GB/s")
    wrong = report["out_of_bounds"]["count"]
    if wrong.present:
        status = "pass" if wrong.number == 0 else "fail"
        found.add("nccl.status", status, line=wrong.line, labels=labels)
    elif "nccl_version" in report:
        found.cut_off(NO_CLOSING_CHECK)
    for error in report["errors"]:
        if error.text:
            add_error(found, error.text, error.line, labels)
    if average["okay"].value in (False, "false"):
        found.add("nccl.status", "fail", line=average["okay"].line, labels=labels)
