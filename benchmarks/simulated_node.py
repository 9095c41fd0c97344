"""A simulated 8-GPU node under load, with one fault planted, in the agent's own tables."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

CARDS, LIMIT, POWER_LIMIT, UPTIME = 8, 89, 700, 50_000
START = datetime(2026, 3, 2, 10, tzinfo=UTC)
FAULTS = (
    *("sawtooth", "slow_decline", "shared_dip", "single_dip", "power_cap", "hardware_slowdown"),
    *("power_brake", "pcie_replays", "kernel_pause", "starved"),
)
PLAN = {
    "title": "Simulated load",
    "system": {"nodes": "n1", "gpus_per_node": CARDS},
    "stages": {"load": {}},
    "requirements": [
        {"id": "H", "stage": "load", "metric": "gpu.sm_clock", "each": "gpu", "statistic": "p5"}
        | {"at_least": "1700 MHz", "source": "specification"}
    ],
}
BOOT = "[    0.000000] Linux version 6.8.0-simulated\n"


class Node:
    def __init__(self, seed, fault=None, *, seconds=None, interval=None):
        self.dice = dice = np.random.default_rng(seed)
        self.length = seconds or int(dice.uniform(600, 3600))
        self.t = t = np.arange(0, self.length, interval or dice.choice([1, 1, 2, 5]))
        self.card, self.size = int(dice.integers(CARDS)), dice.uniform(0.1, 0.35)
        self.noise, self.log = dice.uniform(0.002, 0.012), ""
        shape = (CARDS, len(t))
        self.warming = 1 - np.exp(-t / dice.uniform(60, 240))
        self.heat = 34 + (dice.uniform(62, 76, (CARDS, 1)) - 34) * self.warming
        # Healthy cards differ a little, and lose a little clock as they warm.
        own = dice.uniform(1790, 1980) * dice.uniform(0.99, 1.01, (CARDS, 1))
        self.clock = own * (1 - dice.uniform(0, 0.015) * self.warming)
        self.use, self.power = np.full(shape, 99.0), np.full(shape, dice.uniform(500, 650))
        self.cpu = np.full(len(t), dice.choice([15.0, 40.0, 95.0]))
        self.replays = np.cumsum(dice.random(shape) < dice.choice([0, 0.001]), axis=1) + 4.0
        names = ("sw_power_cap", "sw_thermal", "hw_slowdown", "hw_thermal", "hw_power_brake")
        self.reasons = {name: np.zeros(shape, bool) for name in names}
        self._idle(slice(None), (t < dice.uniform(0, 20)) | (t > self.length - dice.uniform(0, 20)))
        if dice.random() < 0.3:  # checkpoints
            self._idle(slice(None), t % 400 > 400 - dice.uniform(5, 25))
        if fault:
            getattr(self, f"_{fault}")()

    def _idle(self, cards, during):
        self.use[cards, during], self.power[cards, during] = 0, 110

    def _spells(self, most=3):
        during = np.zeros(len(self.t), bool)
        for _ in range(self.dice.integers(1, most + 1)):
            start = self.dice.uniform(0.25, 0.8) * self.length
            during |= (self.t >= start) & (self.t < start + self.dice.uniform(20, 90))
        return during

    def _sawtooth(self):
        phase = (self.t / self.dice.uniform(20, 70)) % 1
        hot = self.t > 0.3 * self.length
        rising = np.minimum(34 + (LIMIT - 36) * self.t / (0.3 * self.length), LIMIT)
        self.heat[self.card] = np.where(hot, LIMIT - 4 + 3 * phase, rising)
        self.clock[self.card, hot] *= 1 - self.size * (1 - phase[hot])
        if self.dice.random() < 0.7:
            self.reasons["sw_thermal"][self.card] = hot & (phase < 0.5)

    def _slow_decline(self):
        cards = self.card if self.dice.random() < 0.5 else slice(None)
        creep = (self.t / self.length) ** self.dice.uniform(0.7, 1.5)
        self.heat[cards] += 12 * creep
        self.clock[cards] *= 1 - 0.6 * self.size * creep

    def _shared_dip(self):
        self.clock[:, self._spells()] *= 1 - self.size

    def _single_dip(self):
        self.clock[self.card, self._spells()] *= 1 - self.size

    def _power_cap(self):
        self.power[self.use > 0] = POWER_LIMIT - 2
        self.clock *= 1 - 0.02 * self.warming
        self.reasons["sw_power_cap"] = (self.use > 0) & (self.dice.random() < 0.7)

    def _protected(self, cards, reason):
        during = self._spells()
        self.clock[cards, during] *= 0.5
        for name in ("hw_slowdown", reason):
            self.reasons[name][cards, during] = True

    def _hardware_slowdown(self):
        self._protected(self.card, "hw_thermal")

    def _power_brake(self):
        self._protected(slice(None), "hw_power_brake")

    def _pcie_replays(self):
        during = self._spells()
        self.use[self.card, during] *= 0.8 - self.size
        self.replays[self.card] += np.cumsum(during * self.dice.integers(1, 30))

    def _kernel_pause(self):
        during = self._spells(1)
        self._idle(slice(None), during)
        at = UPTIME + self.t[during][0] + self.dice.uniform(-10, 15)
        self.log = f"[{at:.6f}] NVRM: Xid (PCI:0000:18:00): 119, pid=1, Timeout waiting for RPC\n"

    def _starved(self):
        loaded = self.use > 0
        self.use[loaded] = np.clip(self.dice.normal(75 - 100 * self.size, 15, loaded.sum()), 0, 99)
        self.cpu[:] = 98

    def files(self):
        def jitter(values, spread):
            return values + self.dice.normal(0, spread, np.shape(values))

        times = [(START + timedelta(seconds=int(second))).isoformat() for second in self.t]
        columns = {
            "gpu.temperature (degC)": jitter(self.heat, 0.4).round(),
            "gpu.sm_clock (MHz)": 15
            * (self.clock * jitter(np.ones_like(self.clock), self.noise) / 15).round(),
            "gpu.power (W)": jitter(self.power, 4).round(1),
            "gpu.power_limit (W)": np.full_like(self.power, POWER_LIMIT),
            "gpu.utilization (%)": np.clip(jitter(self.use, 1).round(), 0, 100),
            "gpu.memory_used (MiB)": np.full_like(self.use, 72_000),
            "pcie.width": np.full_like(self.use, 16),
            "pcie.generation": np.where(self.use > 0, 5, 1),
            "pcie.replays": self.replays,
            **{f"gpu.clock_event{{reason={name}}}": held for name, held in self.reasons.items()},
        }
        gpus = {"time": np.repeat(times, CARDS), "gpu": np.tile(range(CARDS), len(times))}
        cpu = np.clip(jitter(self.cpu, 2).round(1), 0, 100)
        facts = [("gpu.slowdown_temperature", LIMIT, "degC"), ("gpu.memory_total", 80_000, "MiB")]
        rows = "".join(f"{m},{v},{u},{card}\n" for m, v, u in facts for card in range(CARDS))
        return {
            "gpu.csv": pd.DataFrame(gpus | {n: v.T.ravel() for n, v in columns.items()}).to_csv(
                index=False
            ),
            "host.csv": pd.DataFrame({"time": times, "host.cpu_utilization (%)": cpu}).to_csv(
                index=False
            ),
            "uptime.csv": f"metric,value,unit\nhost.uptime,{UPTIME},s\n",
            "before/gpus.csv": f"metric,value,unit,gpu\n{rows}",
            "before/kernel.log": BOOT,
            "after/kernel.log": BOOT + self.log,
        }

    def write(self, folder: Path):
        ended = (START + timedelta(seconds=self.length)).isoformat()
        run = {
            "id": "r1",
            "stage": "load",
            "node": "n1",
            "started": START.isoformat(),
            "ended": ended,
        }
        for name, text in (self.files() | {"run.yaml": json.dumps(run)}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
