"""One measure over the rounds: a row for each device, a column for each round."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evidence.fleet.context import MODEL
from evidence.fleet.results import Device
from evidence.fleet.sheets import Floats, Measure, Sheet
from evidence.plan.schema import Plan


@dataclass(frozen=True, eq=False)
class Roster:
    """The devices of one stage and kind, each as it was last seen."""

    devices: list[Device]
    partitions: NDArray[np.str_]
    #: False for a card that its node no longer has.
    present: NDArray[np.bool_]

    @cached_property
    def rows_of_node(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, device in enumerate(self.devices):
            for node in device.nodes:
                rows[node].append(row)
        return rows


@dataclass(frozen=True, eq=False)
class History:
    measure: Measure
    kind: str
    roster: Roster
    sheets: list[Sheet]
    values: Floats
    failed: NDArray[np.bool_]
    baseline: Floats
    #: For each sheet: each device's row in it or -1, and the measure's column.
    places: list[tuple[NDArray[np.intp], int]]

    @property
    def times(self) -> list[datetime]:
        return [sheet.at for sheet in self.sheets]

    @cached_property
    def last(self) -> NDArray[np.intp]:
        """Each device's latest round with a result or a failure, or -1."""
        return last_true(~np.isnan(self.values) | self.failed)

    @cached_property
    def latest(self) -> Floats:
        return picked(self.values, self.last)

    @cached_property
    def stable(self) -> Floats:
        """Each device's latest earlier result that broke no bound."""
        earlier = np.arange(len(self.sheets)) < self.last[:, None]
        return picked(self.values, last_true(~np.isnan(self.values) & ~self.failed & earlier))

    @cached_property
    def beside_latest(self) -> Floats:
        """By device: its spread between runs, temperature, power and clock."""
        found = np.full((len(self.last), 4), np.nan)
        for number in np.unique(self.last[self.last >= 0]).tolist():
            (rows, column), own = self.places[number], self.last == number
            found[own, 0] = self.sheets[number].spreads[rows[own], column]
            found[own, 1:] = self.sheets[number].conditions[rows[own]]
        return found


def last_true(marks: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.where(marks.any(axis=1), marks.shape[1] - 1 - marks[:, ::-1].argmax(axis=1), -1)


def picked(values: Floats, columns: NDArray[np.intp]) -> Floats:
    return np.where(columns >= 0, values[np.arange(len(values)), columns], np.nan)


def histories(plan: Plan, sheets: Sequence[Sheet], baseline: Sequence[Sheet]) -> Iterator[History]:
    """`sheets` are in order of time."""
    models = {
        device.nodes[0]: context[MODEL]
        for sheet in (*baseline, *sheets)
        for device, context in zip(sheet.devices, sheet.contexts, strict=True)
        if MODEL in context
    }
    groups: dict[tuple[str, str], list[Sheet]] = defaultdict(list)
    for sheet in sheets:
        groups[sheet.stage, sheet.kind].append(sheet)
    for (stage, kind), own in groups.items():
        roster = _roster(plan, own, models)
        accepted = [sheet for sheet in baseline if (sheet.stage, sheet.kind) == (stage, kind)]
        rows = {id(sheet): _rows_in(sheet, roster) for sheet in (*own, *accepted)}
        columns = {id(s): {m.key: n for n, m in enumerate(s.measures)} for s in (*own, *accepted)}
        for key, measure in {m.key: m for sheet in own for m in sheet.measures}.items():
            having = [sheet for sheet in own if key in columns[id(sheet)]]
            places = [(rows[id(sheet)], columns[id(sheet)][key]) for sheet in having]
            pairs = list(zip(having, places, strict=True))
            values = [np.where(r >= 0, sheet.values[r, c], np.nan) for sheet, (r, c) in pairs]
            failed = [(r >= 0) & sheet.failed[r, c] for sheet, (r, c) in pairs]
            base = np.full(len(roster.devices), np.nan)
            for sheet in (sheet for sheet in accepted if key in columns[id(sheet)]):
                there = rows[id(sheet)]
                base = np.where(there >= 0, sheet.values[there, columns[id(sheet)][key]], base)
            yield History(
                measure, kind, roster, having, np.array(values).T, np.array(failed).T, base, places
            )


def _rows_in(sheet: Sheet, roster: Roster) -> NDArray[np.intp]:
    own = {device.key: row for row, device in enumerate(sheet.devices)}
    return np.array([own.get(device.key, -1) for device in roster.devices], np.intp)


def _roster(plan: Plan, sheets: Sequence[Sheet], models: dict[str, str]) -> Roster:
    devices = {device.key: device for sheet in sheets for device in sheet.devices}
    # A name is a place, such as a node's card 3. Its latest holder is the one that is there now.
    numbered = [(device, turn) for turn, sheet in enumerate(sheets) for device in sheet.devices]
    filled, seen = {d.name: turn for d, turn in numbered}, {d.key: turn for d, turn in numbered}

    def partition(node: str) -> str:
        parts = (plan.system.partition_of.get(node), models.get(node))
        return ", ".join(filter(None, parts)) or ("Other nodes" if models else "All nodes")

    names = [" and ".join(sorted(set(map(partition, one.nodes)))) for one in devices.values()]
    present = [filled[device.name] == seen[key] for key, device in devices.items()]
    return Roster(list(devices.values()), np.array(names), np.array(present))
