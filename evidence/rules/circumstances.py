"""What a run was made on, and how warm it was."""

from collections.abc import Iterator, Sequence

import numpy as np

from evidence.plan.requirement import Requirement
from evidence.plan.units import unit_of
from evidence.rules.cards import Identities
from evidence.rules.outputs import Output
from evidence.rules.reduction import by_identity
from evidence.rules.series import Series, gather
from evidence.rules.summary import Fact, Trace
from evidence.rules.timing import is_numeric
from evidence.runs.description import RunDescription

FACTS = {
    "gpu.model": "Model",
    "gpu.serial": "Serial",
    "gpu.vbios": "VBIOS",
    "system.model": "Server",
    "system.serial": "Serial",
    "cpu.model": "CPU",
    "host.tenancy": "Tenancy",
}
VERSIONS = {
    "driver.version": "driver",
    "cuda.version": "CUDA",
    "rocm.version": "ROCm",
    "dcgm.version": "DCGM",
    "nccl.version": "NCCL",
    "nccl.library_version": "system NCCL",
    "host.kernel_version": "kernel",
    "bios.version": "BIOS",
    "bmc.version": "BMC",
}
TEMPERATURES = ("gpu.temperature", "burn.temperature")
INLET = "host.inlet_temperature"
#: Each traced metric's unit.
TRACED = {**dict.fromkeys((*TEMPERATURES, INLET), "degC"), "gpu.sm_clock": "MHz", "gpu.power": "W"}
_STRETCHES = 120


def _series(
    metric: str, run: RunDescription, outputs: Sequence[Output], ids: Identities
) -> list[Series]:
    anything = Requirement(id=metric, stage=("all",), metric=metric, informational=True)
    return gather(anything, run, outputs, ids)


def facts(run: RunDescription, outputs: Sequence[Output], ids: Identities) -> Iterator[Fact]:
    for metric in (*FACTS, *VERSIONS):
        yield from dict.fromkeys(
            Fact(metric, one.node, None if metric in VERSIONS else one.card, str(value)[:200])
            for one in _series(metric, run, outputs, ids)
            if one.node
            for value in dict.fromkeys(one.readings.values[one.readings.known].tolist())
        )


def traces(run: RunDescription, outputs: Sequence[Output], ids: Identities) -> Iterator[Trace]:
    length = run.seconds or 0
    stretches = min(_STRETCHES, max(int(length), 1))
    step = max(length, 1) / stretches
    during = [output for output in outputs if output.snapshot is None]
    for metric, unit in TRACED.items():
        for same in by_identity(filter(is_numeric, _series(metric, run, during, ids))):
            lows, highs = np.full(stretches, np.nan), np.full(stretches, np.nan)
            # Readings with no place in time stand for the whole run.
            summaries: list[float] = []
            for readings in (one.readings for one in same if one.readings.values.dtype != object):
                fits = np.array([unit_of(own) == unit_of(unit) for _, own in readings.origins])
                inside = (readings.seconds >= 0) & (readings.seconds <= length)
                kept = readings[inside & fits[readings.origin_of]]
                places = np.minimum((kept.seconds / step).astype(int), stretches - 1)
                np.fmin.at(lows, places, kept.values)
                np.fmax.at(highs, places, kept.values)
                summaries += readings.values[
                    np.isnan(readings.seconds) & readings.known & fits[readings.origin_of]
                ].tolist()
            if same[0].node and np.isnan(highs).all() and summaries:
                whole = ((min(summaries),), (max(summaries),))
                yield Trace(metric, same[0].node, same[0].card, max(length, 1), *whole)
            elif same[0].node and not np.isnan(highs).all():
                low, high = (
                    tuple(None if np.isnan(value) else value for value in column.tolist())
                    for column in (lows, highs)
                )
                yield Trace(metric, same[0].node, same[0].card, step, low, high)
