"""Puts a large table's plain cells into a grid. All others are measured one by one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.hosts import name_some
from evidence.observations import Batch
from evidence.rules.cards import CARD_LABELS
from evidence.rules.figures import Gap, Reason, Split
from evidence.rules.grid import Grid
from evidence.rules.metrics import PART_FACTS, RATIOS, is_watched
from evidence.rules.outputs import Output, RunFiles
from evidence.rules.percentiles import LATENCY
from evidence.rules.reduction import wanted_dimension
from evidence.rules.series import ORDINALS, same_label
from evidence.rules.statistics import ranks
from evidence.rules.subjects import Subjects
from evidence.rules.tool_failure import complaints_about
from evidence.units import unit_of

#: A smaller table is quick either way.
FEWEST_ROWS = 200
_CHUNK = 250_000
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Gridded:
    grid: Grid
    #: The run's files without the rows that the grid holds.
    files: RunFiles
    #: Values that `where` lists and a node lacks.
    gaps: list[Gap]


def gridded(subjects: Subjects, files: RunFiles) -> Gridded | None:
    """None where anything but a plain comparison of each node's numbers is asked."""
    metric = subjects.requirement.metric
    found = [(o, batch) for o in files.outputs if o.snapshot is None for batch in o.batches(metric)]
    if len(found) != 1 or not _is_plain(subjects, found[0][1]):
        return None
    output, batch = found[0]
    builder = _Builder(subjects, output, batch, files.outputs)
    if (grid := builder.grid()) is None:
        return None
    rest = batch.take(np.concatenate(builder.left))
    batches = tuple(rest if one is batch else one for one in output.section.batches)
    thinned = Output(output.file, replace(output.section, batches=batches))
    outputs = [thinned if one is output else one for one in files.outputs]
    return Gridded(grid, replace(files, outputs=outputs), list(builder.missing_labels()))


def _is_plain(subjects: Subjects, batch: Batch) -> bool:
    rule, plan = subjects.requirement, subjects.plan
    named = {*rule.by, *rule.where}
    return (
        len(batch) >= FEWEST_ROWS
        and batch.times is None
        and batch.values.dtype == np.float64
        and batch.labels.keys().isdisjoint((*ORDINALS, *CARD_LABELS, "src", "dst", "percentile"))
        and named <= batch.labels.keys() - {"node", *subjects.ids.run_labels}
        and "node" not in subjects.ids.run_labels
        and all(len(own) == 1 or name in rule.by or not rule.by for name, own in rule.where.items())
        and rule.each == "node"
        and rule.statistic not in ("count", "increase")
        and bool(rule.bounds)
        and not (rule.spread or rule.across or rule.max_gap or rule.substitute)
        and rule.relative_to in (None, "peers", *plan.references)
        and plan.stages[subjects.stage].per is None
        and wanted_dimension(rule) in (None, unit_of(batch.unit).dimension)
        and rule.metric not in (*PART_FACTS, *RATIOS, LATENCY)
        and not (rule.metric.startswith("gpu.") or is_watched(rule.metric))
    )


def _coded(batch: Batch, name: str) -> tuple[NDArray[Any], list[str]]:
    """A code for each row, and each code's text. The code -1, for none, finds an empty text."""
    column = batch.labels.get(name)
    if column is None or isinstance(column, str):
        return np.broadcast_to(np.int8(0), len(batch)), [column or ""]
    own = column if isinstance(column, pd.Categorical) else pd.Categorical(column)
    return own.codes, [*map(str, own.categories), ""]


class _Builder:
    def __init__(
        self, subjects: Subjects, output: Output, batch: Batch, outputs: Sequence[Output]
    ) -> None:
        self._rule, self._output, self._batch = subjects.requirement, output, batch
        names = {*self._rule.by, *self._rule.where, "node", "test"}
        self._labels = {name: _coded(batch, name) for name in names}
        hosts = [subjects.ids.node(output, text or None) for text in self._labels["node"][1]]
        self._nodes = list(dict.fromkeys(filter(None, hosts)))
        place: dict[str | None, int] = {node: row for row, node in enumerate(self._nodes)}
        self._row_of_code = np.array([place.get(host, -1) for host in hosts], np.int32)
        self._matches = {name: self._matching(name) for name in self._rule.where}
        self._shown = {
            name: np.zeros((len(self._nodes), len(self._labels[name][1])), bool)
            for name in self._rule.where
        }
        # By node and test: the tool complains of it. The last row is for strangers.
        tests = self._labels["test"][1]
        self._doubted = np.zeros((len(self._nodes) + 1, len(tests)), bool)
        self._doubted[-1] = True
        for one in complaints_about(self._rule.metric, outputs, subjects.ids):
            own = [not text or one.labels.get("test", text) == text for text in tests]
            self._doubted[place.get(one.node, -1) if one.node else slice(None)] |= own
        self._columns: dict[Split, int] = {}
        self.left: list[Rows] = []

    def _matching(self, name: str) -> NDArray[np.bool_]:
        """By code and wanted value."""
        wanted = self._rule.where[name]
        return np.array(
            [[bool(t) and same_label(t, one) for one in wanted] for t in self._labels[name][1]]
        )

    def _chunks(self) -> Iterator[tuple[Rows, Rows, Rows]]:
        """The rows that `where` chooses, each with its node and column, or -1 for none."""
        chosen = {name: own.sum(axis=1) > 0 for name, own in self._matches.items()}
        for start in range(0, len(self._batch), _CHUNK):
            keep = np.ones(min(_CHUNK, len(self._batch) - start), bool)
            for name, own in chosen.items():
                keep &= own[self._labels[name][0][start : start + _CHUNK]]
            rows = start + np.flatnonzero(keep)
            combined = np.zeros(len(rows), np.int64)
            for codes, texts in (self._labels[name] for name in self._rule.by):
                combined = pd.factorize(combined * (len(texts) + 1) + codes[rows] + 1)[0]
            firsts = np.zeros(combined.max(initial=-1) + 1, np.intp)
            firsts[combined[::-1]] = rows[::-1]
            columns = np.array([self._column(row) for row in firsts], np.intp)[combined]
            yield rows, self._row_of_code[self._labels["node"][0][rows]].astype(np.intp), columns

    def _column(self, row: int) -> int:
        split = tuple((n, self._labels[n][1][self._labels[n][0][row]]) for n in self._rule.by)
        if split and not any(text for _, text in split):
            return -1
        return self._columns.setdefault(split, len(self._columns))

    def grid(self) -> Grid | None:
        odd = self._survey()
        shape = (len(self._nodes), len(self._columns))
        # A table whose nodes share few of their labels would be mostly air.
        if not 0 < shape[0] * shape[1] <= 4 * len(self._batch):
            return None
        is_odd = np.zeros((shape[0] + 1, shape[1] + 1), bool)
        is_odd[-1] = is_odd[:, -1] = is_odd[odd] = True
        # First each cell's one row. If some have several, a second pass ranks them.
        chosen, count = np.full((1, *shape), -1, np.int32), 0
        for rows, nodes, columns in self._chunks():
            plain = ~is_odd[nodes, columns]
            self.left.append(rows[~plain])
            chosen[0, nodes[plain], columns[plain]] = rows[plain]
            count += int(plain.sum())
        if count > np.count_nonzero(chosen >= 0):
            if self._rule.statistic in ("mean", "sum", "last"):
                return None
            chosen = self._ranked(is_odd, shape)
        used = np.asarray((chosen[0] >= 0).any(axis=0))
        if not count:
            return None
        chosen = chosen if used.all() else chosen[:, :, used]
        values, lines = np.empty(chosen.shape), chosen
        for start in range(0, shape[0], step := max(_CHUNK // shape[1], 1)):
            part = chosen[:, start : start + step]
            values[:, start : start + step] = np.where(part < 0, np.nan, self._batch.values[part])
            lines[:, start : start + step] = self._batch.lines[part]
        splits = tuple(split for split, column in self._columns.items() if used[column])
        unit = self._batch.unit
        return Grid(tuple(self._nodes), splits, unit, self._output.source(), values, lines)

    def _survey(self) -> tuple[Rows, Rows]:
        """Finds the columns, and the cells with an unavailable value or a complaint."""
        odd_nodes, odd_columns = [], []
        for rows, nodes, columns in self._chunks():
            odd = self._doubted[nodes, self._labels["test"][0][rows]]
            odd |= np.isnan(self._batch.values[rows])
            odd_nodes.append(nodes[odd])
            odd_columns.append(columns[odd])
            tied = (nodes >= 0) & (columns >= 0)
            for name, shown in self._shown.items():
                shown[nodes[tied], self._labels[name][0][rows[tied]]] = True
        return np.concatenate(odd_nodes), np.concatenate(odd_columns)

    def _ranked(self, is_odd: NDArray[np.bool_], shape: tuple[int, int]) -> NDArray[np.int32]:
        pieces = []
        for rows, nodes, columns in self._chunks():
            plain = ~is_odd[nodes, columns]
            pieces.append(np.array([rows, nodes * shape[1] + columns], np.int32)[:, plain])
        statistic = self._rule.statistic
        chosen = np.full((4 if statistic == "every" else 2, shape[0] * shape[1]), -1, np.int32)
        step = max(chosen.shape[1] // len(pieces), 1)
        for low in range(0, chosen.shape[1], step):
            rows, cells = np.hstack([p[:, (p[1] >= low) & (p[1] < low + step)] for p in pieces])
            order = np.lexsort((self._batch.values[rows], cells))
            own, starts, counts = np.unique(cells[order], return_index=True, return_counts=True)
            for count in np.unique(counts).tolist():
                middle = ranks("median" if statistic == "every" else statistic, count)
                places, like = (middle[0], middle[-1], 0, count - 1), counts == count
                for plane in range(len(chosen)):
                    chosen[plane, own[like]] = rows[order[starts[like] + places[plane]]]
        return chosen.reshape(-1, *shape)

    def missing_labels(self) -> Iterator[Gap]:
        for name, shown in self._shown.items():
            has = shown.astype(np.float32) @ self._matches[name].astype(np.float32) > 0
            for row in np.flatnonzero(shown.any(axis=1) & ~has.all(axis=1)):
                absent = [self._rule.where[name][place] for place in np.flatnonzero(~has[row])]
                what = f"{self._nodes[row]}: no result for {name} {name_some(absent)}"
                yield Gap(Reason.MISSING_SUBJECT, what, (self._nodes[row],))
