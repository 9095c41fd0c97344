"""`nvidia-smi --query-gpu=… --format=csv`: inventory, and telemetry by the day."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.errors import UnreadableOutput
from evidence.formats import limits
from evidence.formats.hardware import nvidia_smi_faults
from evidence.formats.hardware.cells import bus_id
from evidence.formats.hardware.coverage import coverage
from evidence.formats.hardware.endings import report_misfit
from evidence.formats.hardware.nvidia_smi import FAILURE
from evidence.formats.hardware.nvidia_smi_fields import (
    METRICS,
    Field,
    Layout,
    available,
    header_layout,
    query_layout,
)
from evidence.formats.hardware.vocabulary import ValueType
from evidence.formats.reader import Collector, Format, Match, cut_message
from evidence.formats.tables.cells import Unclear, label_text
from evidence.formats.tables.columns import Times, plain_numbers, time_column
from evidence.formats.tables.grid import Grid, read_grid, split
from evidence.formats.tables.header import first_rows
from evidence.formats.text import Block, Text
from evidence.observations import Batch, LabelColumn
from evidence.outputs import Coverage, OutputKind

# Passes over nearly every row, which starts with a digit or with the card's name.
_MAYBE_HEADER = re.compile(r'\n(?=[^\d\n])(?!GPU-|NVIDIA |Tesla )[ #",;\t]*+[A-Za-z].{0,20000}')
_FAILURE = re.compile(
    rf"{FAILURE.pattern}|^(?:Unable to|Failed to|Error occurred|Field .{{1,99}} is not a valid)"
    r"|Reboot the system to recover"
)
_LOST = re.compile(r"\[(?:GPU is lost|GPU requires reset|Unknown Error)\]|ERR!", re.IGNORECASE)
_TWO_TIMES = re.compile(r"\d:\d\d:\d\d.*\d:\d\d:\d\d")

#: Rows so far, by node and card.
Samples = Counter[tuple[str | None, ...]]


def _recognise(head: str) -> Match:
    return Match.CERTAIN if any(header_layout(line) for _, line in first_rows(head)) else Match.NO


def _read(text: Text, found: Collector) -> Coverage:
    unfinished = None if text.terminated else text.tail(20)
    samples: Samples = Counter()
    has_table = False
    for layout, pieces in groupby(_pieces(text), key=itemgetter(0)):
        blocks: Iterator[Block] = (block for _, block in pieces)
        if layout is None:
            for number, line in (line for block in blocks for line in block.lines()):
                if _FAILURE.search(line):
                    found.add("tool.error", line.strip()[:500], line=number)
            continue
        has_table = True
        if unfinished and _is_cut([line for _, line in unfinished], layout):
            blocks = _before(unfinished[-1][0], blocks, found)
        varied = [] if layout.time is None or len(layout.wanted) == 1 else [layout.time]
        grid = read_grid(blocks, layout.delimiter, len(layout.names), layout.wanted, varied=varied)
        grid = _only_rows(grid, layout, found)
        if len(grid.lines):
            _Table(layout, grid, found).collect(samples)
    if not has_table and not found.batches():
        raise UnreadableOutput(
            "No header names the columns. Run nvidia-smi without noheader, or keep the command "
            "line above its output."
        )
    return coverage(found, has_closing=False)


def _pieces(text: Text) -> Iterator[tuple[Layout | None, Block]]:
    """Runs of lines, each with the header that it stands under."""
    layout = query_layout(text.command)
    header = None
    changes = 0
    for block in text.blocks():
        start = row = 0
        for match in _MAYBE_HEADER.finditer("\n" + block.text):
            # A shell loop repeats the header; those rows are dropped later, in bulk.
            if match[0] != header and (new := header_layout(match[0][1:])):
                end = row + block.text.count("\n", start, match.start())
                yield layout, Block(block.text[start : match.start()], block.numbers[row:end])
                layout, header, row = new, match[0], end + 1
                start = block.text.index("\n", match.start()) + 1
                limits.require(changes := changes + 1, limits.TABLE_CHANGES, "changes of header")
        yield layout, Block(block.text[start:], block.numbers[row:])


def _is_cut(tail: list[str], layout: Layout) -> bool:
    """Whether the last row, which has no newline, may have lost some of what it reports."""
    *above, row = (split(line, layout.delimiter) for line in tail)
    width, cell = len(layout.names), row[-1]
    if len(row) != width or tail[-1].count('"') % 2:
        return any(row)
    if width - 1 not in layout.wanted or tail[-1].endswith(("]", '"', "N/A")):
        return False
    field = next((field for field in layout.fields if width - 1 in field.columns), None)
    if field and field.kind is ValueType.NUMBER:
        return not (cell.endswith(f" {field.unit}") or (cell == "0" and field.unit != "W"))
    if field and field.kind is ValueType.FLAG:
        is_half_of_not_active = cell == "No" and field.metric == "gpu.clock_event"
        try:
            return field.value(cell) is None or is_half_of_not_active
        except Unclear:
            return True
    column = {other[-1] for other in above if len(other) == width} - {layout.names[-1]}
    return cell.isdigit() or not 0 < max(map(len, column), default=0) <= len(cell)


def _before(number: int, blocks: Iterator[Block], found: Collector) -> Iterator[Block]:
    for block in blocks:
        if block.numbers and block.numbers[-1] == number:
            found.cut_off(cut_message(number))
            block = Block.of(list(block.lines())[:-1])
        yield block


def _only_rows(grid: Grid, layout: Layout, found: Collector) -> Grid:
    """The rows without repeated headers. Other lines are reported."""
    width = len(layout.names)
    for number, row in grid.ragged.items():
        line = layout.delimiter.join(row).strip()
        if _FAILURE.search(line):
            found.add("tool.error", line[:500], line=number)
        # Two times are two rows: a logger was killed in mid-row, and the next one appended.
        elif len(row) > width and not _TWO_TIMES.search(line[:2000]):
            raise UnreadableOutput(
                f"Line {number} has {len(row)} cells, but the header has {width}."
            )
        else:
            report_misfit(found, number)
    at = next((at for at in layout.wanted if at != layout.time), layout.wanted[0])
    column = grid.columns[at]
    keep = ~column.where(lambda text: text.strip() == layout.names[at])
    if (blank := column.where(lambda text: not text.strip())).any():
        filled = [
            other.take(blank).where(lambda text: text.strip()) for other in grid.columns.values()
        ]
        keep[blank] = np.any(filled, axis=0)
    if width == 1:  # then a message has as many cells as a row
        failed = keep & column.where(lambda text: "[" not in text and _FAILURE.search(text))
        for code, number in zip(column.codes[failed], grid.lines[failed].tolist(), strict=True):
            found.add("tool.error", column.texts[code][:500], line=number)
        keep &= ~failed
    return grid.take(keep)


def _is_unread(cell: str) -> bool:
    return available(cell) is None and cell.strip(" []") not in ("N/A", "Not Supported")


@dataclass
class _Table:
    layout: Layout
    grid: Grid
    found: Collector

    def collect(self, samples: Samples) -> None:
        cards = self._cards()
        labels: dict[str, LabelColumn] = {**cards, **self._sample_numbers(cards, samples)}
        times, zoned = self._times()
        for field in self.layout.fields:
            values = self._values(field, field.columns[0])
            for at in field.columns[1:]:
                more = self._values(field, at)
                values = np.where(np.isnan(values), more, values + np.nan_to_num(more))
            for at in field.columns if len(field.columns) > 1 else ():
                # A counter that could not be read may hide errors, so the others show no zero.
                values[(values == 0) & self.grid.columns[at].where(_is_unread)] = np.nan
            own = {**labels, **dict(field.labels)}
            self.found.add_batch(
                Batch(field.metric, field.unit, values, self.grid.lines, own, times, zoned)
            )
        self._report_unusable_cards(cards)

    def _cards(self) -> dict[str, pd.Categorical]:
        spellings = {
            "gpu": lambda cell: label_text("gpu", available(cell) or ""),
            "uuid": available,
            "bus_id": lambda cell: bus_id(cell) or available(cell),
        }
        columns = self.grid.columns
        cards = {name: columns[at].labels(spellings[name]) for name, at in self.layout.identities}
        if self.layout.node is not None:
            cards["node"] = columns[self.layout.node].labels(available)
        return cards

    def _sample_numbers(
        self, cards: dict[str, pd.Categorical], samples: Samples
    ) -> dict[str, NDArray[np.int32]]:
        if not self.layout.identities:
            self.found.warn(
                "The rows cannot be tied to GPUs. Add index or uuid to nvidia-smi's --query-gpu."
            )
            return {}
        card = next(iter(cards.values()))
        node = cards.get("node", card)
        series, _ = pd.factorize(node.codes.astype(np.int64) << 32 | (card.codes.astype(int) + 1))
        numbers = pd.Series(series).groupby(series).cumcount().to_numpy(np.int32)
        starts = np.flatnonzero(numbers == 0)
        keys = list(zip(node[starts].astype(str), card[starts].astype(str), strict=True))
        before = np.array([samples[key] for key in keys], np.int32)
        samples.update(dict(zip(keys, np.bincount(series).tolist(), strict=True)))
        return {"sample": numbers + before[series]}

    def _times(self) -> tuple[Times | None, bool]:
        if self.layout.time is None:
            return None, False
        times, zoned = time_column(self.grid.columns[self.layout.time], self.grid.lines)
        if zoned.any() and (without := ~zoned & ~np.isnat(times)).any():
            line = self.grid.first_line(without)
            raise UnreadableOutput(f"Line {line}: the time has no zone, but others have one.")
        return times, bool(zoned.any())

    def _values(self, field: Field, at: int) -> NDArray[Any]:
        codes, texts = self.grid.columns[at]
        values: NDArray[Any] = np.full(len(texts), None, object)
        if field.kind is ValueType.NUMBER:
            values = plain_numbers(texts, suffix=f" {field.unit}", max_decimals=2)
        for code in np.flatnonzero(pd.isna(values)).tolist():
            try:
                values[code] = field.value(texts[code])
            except Unclear as doubt:
                line = self.grid.first_line(codes == code)
                raise UnreadableOutput(f"Line {line}, {self.layout.names[at]}: {doubt}") from None
        return values.take(codes)

    def _report_unusable_cards(self, cards: dict[str, pd.Categorical]) -> None:
        """A card that fell off the bus still gets its row, with the cause in place of readings."""
        causes: dict[int, str] = {}
        for at in sorted({at for field in self.layout.fields for at in field.columns}):
            codes, texts = self.grid.columns[at]
            if _LOST.search("\n".join(texts)):
                rows = np.flatnonzero(self.grid.columns[at].where(_LOST.match))
                for row, cause in zip(rows.tolist(), texts[codes[rows]], strict=True):
                    causes[row] = f"nvidia-smi reports: {cause.strip()}"
        for path, at in self.layout.health:
            codes, texts = self.grid.columns[at]
            faults = np.array([nvidia_smi_faults.fault(path, text) for text in texts], object)
            for row in np.flatnonzero(pd.notna(faults)[codes]).tolist():
                causes.setdefault(row, faults[codes[row]])
        reported = set()
        for row, cause in sorted(causes.items()):
            if (card := tuple(column.codes[row] for column in cards.values())) not in reported:
                reported.add(card)
                labels = {name: available(str(column[row])) for name, column in cards.items()}
                self.found.add("tool.error", cause, line=int(self.grid.lines[row]), labels=labels)


FORMAT = Format(
    id="nvidia-smi-csv",
    title="NVIDIA telemetry and inventory as CSV",
    command=(
        "nvidia-smi --query-gpu=timestamp,index,uuid,temperature.gpu,temperature.memory,"
        "power.draw,clocks.sm,clocks.mem,utilization.gpu,clocks_event_reasons.active "
        "--format=csv -l 1"
    ),
    metrics=METRICS,
    kind=OutputKind.MONITOR,
    recognise=_recognise,
    read=_read,
    recognise_command=lambda command: query_layout(command) is not None,
)
