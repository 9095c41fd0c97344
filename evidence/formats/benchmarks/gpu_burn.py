"""gpu-burn: a progress line with a column per card, then OK or FAULTY for each."""

import math
import re
from array import array
from collections.abc import Sequence

import numpy as np
import pandas as pd

from evidence.formats.benchmarks.scanning import TOOL_ERROR, add_error, left_out, reading, scan
from evidence.formats.reader import Collector, Format, Match
from evidence.formats.text import Text
from evidence.observations import Batch, LabelColumn

_PROGRESS = re.compile(r"(?<![0-9.])([0-9]{1,3}\.[0-9])% +proc'd: ")
_WORK = re.compile(r"(?<![\w.(-])(-?[0-9][0-9.]*+[KMG]?)(?: \(([^ ()]++) Gflop/s\))?")
_ERROR_COUNT = re.compile(r"(-?[0-9]++) *+(\(DIED!\))?")
_TEMPERATURE = re.compile(r"(?<![0-9])([0-9]++) C|--")
_LISTED = re.compile(r"GPU ([0-9]{1,4}): [^(]*+(?:\((?!UUID)[^(]*+)*+\(UUID: ([^ )]+)\)")
_INITIALISED = re.compile(r"Initialized device ([0-9]{1,4}) with")
_TESTED = re.compile(r"Tested ([0-9]{1,4}) GPUs:")
_VERDICT = re.compile(r"GPU ([0-9]{1,4}): (OK|FAULTY)\b")
_ERRORS = re.compile(
    r"Couldn't init|Failure during compute|No clients are alive|No CUDA (?:devices|capable)"
    r"|Error in \"|couldn't find compare kernel"
)


def recognise(head: str) -> Match:
    if "proc'd: " in head and _PROGRESS.search(head):
        return Match.CERTAIN
    if "Couldn't init a GPU test" in head or re.search(r"Burning for [0-9]+ seconds", head):
        return Match.CERTAIN
    return Match.LIKELY if _TESTED.search(head) and _VERDICT.search(head) else Match.NO


def read(text: Text, found: Collector) -> None:
    # Patterns are searched for: where redrawn lines lack a time stamp, the others keep theirs.
    run = _Run(found)
    for number, raw in scan(text, found, _ERRORS):
        line = raw.strip()
        if progress := _PROGRESS.search(line):
            if run.verdicts or (run.progress and float(progress[1]) < float(run.progress[-1])):
                run = run.close()
            run.take_progress(progress[1], line[progress.end() :], number)
        elif verdict := _VERDICT.search(line):
            run.verdicts.append((int(verdict[1]), verdict[2], number))
        elif listed := _LISTED.search(line[:400]):
            if run.verdicts or run.progress:
                run = run.close()
            run.uuids[int(listed[1])] = listed[2]
        elif initialised := _INITIALISED.search(line):
            run.initialised.add(int(initialised[1]))
        elif tested := _TESTED.search(line):
            if run.verdicts:
                run = run.close()
            run.cards = run.cards or int(tested[1])
    run.close()


class _Series:
    """One metric's readings. A day's burn prints millions, so they are kept in arrays."""

    def __init__(self, metric: str, unit: str | None) -> None:
        self.metric, self.unit = metric, unit
        self.values, self.rows = array("d"), array("q")

    def append(self, row: int, values: Sequence[float | None]) -> None:
        self.rows.append(row)
        self.values.extend([math.nan if v is None or math.isinf(v) else v for v in values])


class _Run:
    """One burn. It is reported at its end, because only then is it clear which cards it used."""

    def __init__(self, found: Collector) -> None:
        self.found = found
        self.cards = 0
        self.uuids: dict[int, str] = {}
        self.initialised: set[int] = set()
        self.progress: list[str] = []
        self.lines = array("q")
        self.rates = _Series("burn.rate", "Gflop/s")
        self.errors = _Series("burn.errors", None)
        self.temperatures = _Series("burn.temperature", "degC")
        self.idle: list[int] = []
        self.broken: dict[int, tuple[str, int]] = {}
        self.verdicts: list[tuple[int, str, int]] = []

    def take_progress(self, percent: str, figures: str, number: int) -> None:
        work_part, has_errors, rest = figures.partition("errors:")
        errors_part, has_temperatures, temperatures_part = rest.partition("temps:")
        work, counts = _WORK.findall(work_part), _ERROR_COUNT.findall(errors_part)
        if not work or not has_errors or len(work) != (self.cards or len(work)):
            left_out(self.found, number, "the progress line is incomplete")
            return
        self.cards, row = len(work), len(self.progress)
        self.progress.append(percent)
        self.lines.append(number)
        self.idle = [column for column, (done, _) in enumerate(work) if done == "0"]
        # A card that died keeps showing its last rate, and a count of -1 or 0 errors.
        broken = {column for column, (done, _) in enumerate(work) if done == "-1"}
        if any(rate for _, rate in work):
            self.rates.append(row, [None if n in ("0", "-1") else reading(r) for n, r in work])
        if has_temperatures and len(counts) == self.cards:
            broken |= {column for column, (n, died) in enumerate(counts) if died or n[0] == "-"}
            errors = [
                None if column in broken else float(n) for column, (n, _) in enumerate(counts)
            ]
            self.errors.append(row, errors)
        else:
            left_out(self.found, number, "its error counts are incomplete")
        temperatures = _TEMPERATURE.findall(temperatures_part.partition("power:")[0])
        if len(temperatures) == self.cards:
            self.temperatures.append(row, [reading(degrees) for degrees in temperatures])
        for column in broken - self.broken.keys():
            self.broken[column] = (f"{percent}%  proc'd: {figures}", number)

    def close(self) -> "_Run":
        """Report this run, and return an empty one for what follows."""
        self._add(self.rates)
        self._add(self.errors)
        if 0 < self.cards < len(self.uuids):
            # gpu-burn deals the temperatures of all the node's cards out over its columns.
            self.found.warn(
                f"gpu-burn used {self.cards} of the {len(self.uuids)} cards that it lists, so its "
                "columns cannot be tied to UUIDs and its temperatures were left out."
            )
        else:
            self._add(self.temperatures)
        for column, (message, number) in self.broken.items():
            add_error(self.found, message, number, self._identity(column))
        for column, word, number in self.verdicts:
            labels = self._identity(column)
            status = "pass" if word == "OK" else "fail"
            self.found.add("burn.status", status, line=number, labels=labels)
            if column in self.idle:
                message = f"GPU {column}: {word}, but it processed nothing"
                add_error(self.found, message, number, labels)
        if len(self.verdicts) < max(self.cards, 1):
            self.found.cut_off("The burn stops before it has said OK or FAULTY of every card.")
        return _Run(self.found)

    def _identity(self, column: int) -> dict[str, str | None]:
        if self.cards == 1 and len(self.initialised) == 1:
            # With `-i 2` the only column is called GPU 0, but it is device 2.
            (device,) = self.initialised
            is_listed_order = device > 0 or len(self.uuids) == 1
            return {"gpu": str(device), "uuid": self.uuids.get(device) if is_listed_order else None}
        if self.cards == 1 and len(self.uuids) > 1:
            return {"gpu": None, "uuid": None}
        uuid = self.uuids.get(column) if self.cards == len(self.uuids) else None
        return {"gpu": str(column), "uuid": uuid}

    def _add(self, series: _Series) -> None:
        if not series.rows:
            return
        rows = np.repeat(np.array(series.rows), self.cards)
        columns = np.tile(np.arange(self.cards), len(series.rows))
        identities = [self._identity(column) for column in range(self.cards)]
        labels: dict[str, LabelColumn] = {
            name: pd.Categorical([identity[name] for identity in identities])[columns]
            for name in ("gpu", "uuid")
            if any(identity[name] for identity in identities)
        }
        labels["progress"] = pd.Categorical(np.array(self.progress, object))[rows]
        lines = np.array(self.lines, np.int64)[rows]
        self.found.add_batch(
            Batch(series.metric, series.unit, np.array(series.values), lines, labels)
        )


FORMAT = Format(
    id="gpu-burn",
    title="gpu-burn",
    command="gpu_burn 3600",
    metrics={
        "burn.rate": "Each card's rate at each progress line (Gflop/s)",
        "burn.errors": "Wrong results since the last summary; the last is not the total",
        "burn.temperature": "Each card's temperature at each progress line (degC)",
        "burn.status": "The tool's OK or FAULTY for each card",
        **TOOL_ERROR,
    },
    recognise=recognise,
    read=read,
)
