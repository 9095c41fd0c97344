"""Samples the cards and the host while a run lasts."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from rackproof_agent import tools
from rackproof_agent.cards import Cards
from rackproof_agent.host import HostLoad, Inlet
from rackproof_agent.keeper import Keeper
from rackproof_agent.tables import Fact, TimedTable, Value

_SHOWN_LIVE = ("gpu.temperature", "gpu.power", "gpu.sm_clock", "gpu.utilization")


class RunClock:
    """Wall time that cannot jump, so that setting the node's clock lengthens no run."""

    def __init__(self) -> None:
        self.origin = time.monotonic()
        self.start = datetime.now(timezone.utc).astimezone()

    def iso(self, monotonic: float | None = None) -> str:
        since = (time.monotonic() if monotonic is None else monotonic) - self.origin
        return (self.start + timedelta(seconds=since)).isoformat(timespec="milliseconds")


def _by_metric(columns: Sequence[str], row: Sequence[Value]) -> dict[str, Value]:
    return {column.split()[0].partition("{")[0]: value for column, value in zip(columns, row)}


def idle_baseline(cards: Cards, seconds: float) -> list[Fact]:
    """What else the node is doing just before the workload starts."""
    load = HostLoad()
    time.sleep(seconds)
    host = _by_metric(load.columns, load.sample()[0])
    facts = [
        Fact("idle.cpu_utilization", host["host.cpu_utilization"], "%"),
        Fact("idle.disk_read", host["host.disk_read"], "B/s"),
        Fact("idle.disk_write", host["host.disk_write"], "B/s"),
    ]
    seen = tools.within(120, lambda: (cards.sample(), list(map(cards.processes, cards.all))))
    for card, row, processes in zip(cards.all, *(seen or ((), ()))):
        values = _by_metric(cards.columns, row)
        facts += [
            Fact("idle.gpu_processes", processes, "", card.labels),
            Fact("idle.gpu_utilization", values["gpu.utilization"], "%", card.labels),
            Fact("idle.gpu_memory_used", values["gpu.memory_used"], "MiB", card.labels),
            Fact("idle.gpu_temperature", values["gpu.temperature"], "degC", card.labels),
        ]
    return facts


class Telemetry:
    """Each source has a thread, so that a slow one leaves no hole in the others."""

    def __init__(self, keeper: Keeper, cards: Cards, clock: RunClock, inlet: Inlet | None) -> None:
        self._keeper, self._cards, self._clock = keeper, cards, clock
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._latest: list[list[Value]] = []
        load = HostLoad()
        self._follow("host", load.columns, load.sample, 1, wait_first=True)
        if cards.all:
            self._follow("gpu", ("gpu", "uuid", *cards.columns), self._sample_cards, 1)
        if inlet:
            self._follow("inlet", inlet.columns, inlet.sample, inlet.interval)

    def latest(self) -> list[dict[str, Any]]:
        """Each card's newest readings, for the portal's live view. Each is given once."""
        rows, self._latest = self._latest, []
        named = (_by_metric(self._cards.columns, row) for row in rows)
        return [
            {"gpu": card.number, **{name[4:]: values[name] for name in _SHOWN_LIVE}}
            for card, values in zip(self._cards.all, named)
        ]

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join(30)
            if thread.is_alive():
                self._keeper.problem(f"The {thread.name} readings stopped answering.")

    def _sample_cards(self) -> list[list[Value]]:
        self._latest = rows = self._cards.sample()
        return [[c.number, c.uuid or "", *row] for c, row in zip(self._cards.all, rows)]

    def _follow(
        self,
        name: str,
        columns: Sequence[str],
        sample: Callable[[], list[list[Value]]],
        interval: float,
        *,
        wait_first: bool = False,
    ) -> None:
        table = TimedTable(self._keeper.folder / "telemetry", name, columns)

        def follow() -> None:
            try:
                due = time.monotonic() + interval * wait_first
                while not self._stop.wait(max(due - time.monotonic(), 0)):
                    table.add(self._clock.iso(), sample())
                    due = max(due + interval, time.monotonic())
                table.close()
            except Exception as error:
                self._keeper.problem(f"The {name} telemetry broke off: {error}.")

        self._threads.append(threading.Thread(target=follow, name=name, daemon=True))
        self._threads[-1].start()
