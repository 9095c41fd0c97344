"""Measures a step, and prints it as a row of Markdown."""

import time
from typing import NamedTuple

from benchmarks.order.installation import ROLES, Installation

_STEP_COLUMNS = (
    *("Step", "Wall", "CPU", "Web, verdicts, reports", "PostgreSQL's CPU"),
    *("Peak MiB of web, verdicts, reports", "Note"),
)


class Spent(NamedTuple):
    wall_seconds: float
    #: By role, as are the peaks.
    cpu_seconds: dict[str, float]
    database_seconds: float | None
    peaks_mib: dict[str, float]

    @property
    def cpu(self) -> float:
        return sum(self.cpu_seconds.values())


class Stopwatch:
    def __init__(self, installation: Installation) -> None:
        installation.forget_peaks()
        self._installation, self._database = installation, installation.database_cpu_seconds()
        self._cpu, self._start = installation.cpu_seconds(), time.monotonic()

    def read(self) -> Spent:
        wall, cpu = time.monotonic() - self._start, self._installation.cpu_seconds()
        database = self._installation.database_cpu_seconds()
        return Spent(
            wall,
            {role: cpu[role] - self._cpu[role] for role in ROLES},
            database and self._database and database - self._database,
            self._installation.peaks_mib(),
        )


class Tables:
    """Rows appear as they are measured, under a new heading whenever the columns change."""

    def __init__(self) -> None:
        self._columns: tuple[str, ...] = ()

    def row(self, columns: tuple[str, ...], *cells: str) -> None:
        if columns != self._columns:
            self._columns = columns
            print(f"\n| {' | '.join(columns)} |\n| --- |{' ---: |' * (len(columns) - 1)}")
        print(f"| {' | '.join(cells)} |", flush=True)

    def step(self, name: str, spent: Spent, note: str = "") -> None:
        self.row(
            _STEP_COLUMNS,
            name,
            f"{spent.wall_seconds:,.1f} s",
            f"{spent.cpu:,.1f} s",
            ", ".join(f"{spent.cpu_seconds[role]:.1f}" for role in ROLES),
            "" if spent.database_seconds is None else f"{spent.database_seconds:,.1f} s",
            ", ".join(f"{spent.peaks_mib[role]:.0f}" for role in ROLES),
            note,
        )

    def command(self, name: str, cpu: float, wall: float, largest_mib: float, note: str) -> None:
        times = f"{wall:,.1f} s", f"{cpu:,.1f} s"
        self.row(_STEP_COLUMNS, name, *times, "", "", f"{largest_mib:.0f}", note)
