"""One burn of gpu-burn: its progress lines, and the card behind each column."""

import math
import re
from array import array
from collections import Counter
from datetime import datetime

import numpy as np

from evidence.formats.benchmarks.gpu_burn_fading import fading
from evidence.formats.benchmarks.gpu_burn_stalls import Stall, stalls
from evidence.formats.benchmarks.scanning import (
    add_error,
    add_setting,
    left_out,
    reading,
)
from evidence.formats.reader import Collector
from evidence.observations import Batch, LabelColumn, label_column
from evidence.outputs import Severity

_WORK = re.compile(r"(?<![\w.(-])(-?[0-9][0-9.]*+[KMG]?)(?: \(([^ ()]++) Gflop/s\))?")
_ERROR_COUNT = re.compile(r"(-?[0-9]++) *+(\(DIED!\))?")
_TEMPERATURE = re.compile(r"(?<![0-9])([0-9]++) C|--")
_INITIALISED = re.compile(r"Initialized device ([0-9]{1,4}) with")
_BATCH = re.compile(r"thus performing ([0-9]{1,9}) iterations")
# With tensor cores, FLOATS is TF32 or FP16, depending on the card and the build.
_PRECISION = re.compile(r"using (DOUBLES|FLOATS(?!, using Tensor))")
#: The tool keeps a line for every tenth of a burn, so a log with less has lost some.
_LAST_PERCENT, _HOLE_PERCENT, _HOLE_SECONDS = 89, 50, 120


def _whole(printed: str) -> float:
    """NaN for anything but a whole number: a dead card's -1, a rounded 12K, inf or a blank."""
    return float(printed) if printed.isdecimal() and len(printed) < 16 else math.nan


def _rate(printed: str) -> float:
    if printed.isdecimal():
        return _whole(printed)
    rate = reading(printed)  # some forks print decimals
    return math.nan if rate is None or math.isinf(rate) else rate


class Totals:
    """What the burns in one file add up to."""

    def __init__(self) -> None:
        self.times: list[datetime] = []
        #: For each card: burning eight in turn for a minute is no burn of eight minutes.
        self.seconds: Counter[str | None] = Counter()
        self.has_results = False


class _Series:
    """One metric's readings. A day's burn prints millions, so they are kept in arrays."""

    def __init__(self, metric: str, unit: str | None) -> None:
        self.metric, self.unit = metric, unit
        self.values, self.rows = array("d"), array("q")

    def append(self, row: int, values: list[float]) -> None:
        self.rows.append(row)
        self.values.fromlist(values)


class Burn:
    """One burn. It is reported at its end, because only then is it clear which cards it used."""

    def __init__(self, found: Collector, totals: Totals) -> None:
        self.found, self.totals = found, totals
        self.stated_seconds: int | None = None
        self.batch_size: int | None = None
        self.summaries: list[tuple[float, datetime]] = []
        self.cards = 0
        self.uuids: dict[int, str] = {}
        self.initialised: set[int] = set()
        self.progress: list[str] = []
        self.lines = array("q")
        self.rates = _Series("burn.rate", "Gflop/s")
        self.counts = array("d")
        self.errors = _Series("burn.errors", None)
        self.temperatures = _Series("burn.temperature", "degC")
        self.idle: list[int] = []
        self.broken: dict[int, tuple[str, int]] = {}
        self.verdicts: list[tuple[int, str, int]] = []

    def take_start(self, line: str) -> None:
        if initialised := _INITIALISED.search(line):
            self.initialised.add(int(initialised[1]))
        if precision := _PRECISION.search(line):
            add_setting(self.found, "precision", "fp64" if precision[1] == "DOUBLES" else "fp32")
        if batch := _BATCH.search(line):
            self.batch_size = max(self.batch_size or 0, int(batch[1]))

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
            self.rates.append(row, [math.nan if n in ("0", "-1") else _rate(r) for n, r in work])
            self.counts.extend([_whole(done) for done, _ in work])
        if has_temperatures and len(counts) == self.cards:
            broken |= {column for column, (n, died) in enumerate(counts) if died or n[0] == "-"}
            errors = [
                math.nan if column in broken else _whole(n) for column, (n, _) in enumerate(counts)
            ]
            self.errors.append(row, errors)
        else:
            left_out(self.found, number, "its error counts are incomplete", "burn.errors")
        temperatures = _TEMPERATURE.findall(temperatures_part.partition("power:")[0])
        if len(temperatures) == self.cards:
            self.temperatures.append(row, [_whole(degrees) for degrees in temperatures])
        elif temperatures:
            left_out(self.found, number, "its temperatures are incomplete", "burn.temperature")
        for column in broken - self.broken.keys():
            self.broken[column] = (f"{percent}%  proc'd: {figures}", number)

    def close(self) -> "Burn":
        """Report this run, and return an empty one for what follows."""
        seconds = self.stated_seconds or self._dated_seconds()
        self._check_progress(seconds)
        self._check_rates(seconds)
        self._add(self.rates)
        self._add(self.errors)
        if 0 < self.cards < len(self.uuids):
            # gpu-burn deals the temperatures of all the node's cards out over its columns.
            why = f"a burn of {self.cards} of {len(self.uuids)} cards mixes up their temperatures"
            if self.temperatures.rows:
                left_out(self.found, self.lines[0], why, "burn.temperature")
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
        elif seconds:
            line = self.lines[-1] if self.lines else self.verdicts[0][2]
            self.found.add("burn.duration", seconds, "s", line=line)
        if seconds:
            share = float(self.progress[-1]) / 100 if self.progress and not self.verdicts else 1
            for gpu in {self._identity(column)["gpu"] for column in range(self.cards or 1)}:
                self.totals.seconds[gpu] += round(seconds * share)
        self.totals.has_results |= bool(self.progress or self.verdicts)
        return Burn(self.found, self.totals)

    def _dated_seconds(self) -> int | None:
        """The length of a burn that does not state it, from the dates of its summaries."""
        if len(self.summaries) < 2:
            return None
        (start, began), (end, ended) = self.summaries[0], self.summaries[-1]
        if end - start < 5 or ended <= began:
            return None
        # Percentages are rounded to a tenth, which must not make a whole burn look short.
        return round((ended - began).total_seconds() * 100 / (end - start - 0.1))

    def _check_progress(self, seconds: int | None) -> None:
        if self.verdicts and not self.progress:
            text = "no card is shown to finish a batch, so no results were compared"
            self.found.problem(Severity.FAILED, text, line=self.verdicts[0][2])
        elif self.verdicts and float(self.progress[-1]) < _LAST_PERCENT:
            self.found.cut_off(f"The progress lines stop at {self.progress[-1]} %.")
        elif self.progress and seconds:
            holes = np.diff(np.array(self.progress, np.float64), prepend=0)
            if holes.max() > max(_HOLE_PERCENT, _HOLE_SECONDS * 100 / seconds):
                self.found.problem(
                    Severity.LEFT_OUT,
                    f"the progress lines for {holes.max():.0f} % of the burn are missing",
                    line=self.lines[holes.argmax()],
                    metrics=("burn.rate", "burn.rate_kept", "burn.errors", "burn.temperature"),
                )

    def _check_rates(self, seconds: int | None) -> None:
        """Drops the rates of a card that stalled, and reports how steady the others were."""
        if not (rows := self.rates.rows):
            return
        percents = np.array(self.progress, np.float64)[np.array(rows)]
        counts = np.frombuffer(self.counts).reshape(-1, self.cards)
        rates = np.frombuffer(self.rates.values).reshape(-1, self.cards)
        for column in range(self.cards):
            labels = self._identity(column)
            stopped = list(stalls(percents, counts[:, column], seconds, self.batch_size))
            for first, last in stopped:
                rates[first + 1 : last + 1, column] = math.nan
            if len(zeros := np.flatnonzero(rates[:, column] == 0)):
                stopped.append(Stall(max(zeros[0] - 1, 0), zeros[-1]))
            for first, last in stopped:
                text = f"GPU {column} did no work from {percents[first]} % to {percents[last]} %"
                line = self.lines[rows[last]]
                self.found.problem(Severity.FAILED, text, line=line, labels=labels)
            is_finished = len(self.verdicts) >= self.cards
            if is_finished and (faded := fading(percents, rates[:, column])):
                line = self.lines[rows[faded.row]]
                self.found.add("burn.rate_kept", faded.kept_percent, "%", line=line, labels=labels)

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
            name: label_column([identity[name] for identity in identities], columns)
            for name in ("gpu", "uuid")
            if any(identity[name] for identity in identities)
        }
        labels["progress"] = label_column(self.progress, rows)
        lines = np.array(self.lines, np.int64)[rows]
        self.found.add_batch(
            Batch(series.metric, series.unit, np.array(series.values), lines, labels)
        )
