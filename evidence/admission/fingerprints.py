"""Tells a copy of a result by what it says, however it is named, packed or saved."""

import hashlib
import zlib
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.metrics import Kind, family, metric_named
from evidence.observations import Batch
from evidence.outputs import OutputKind, ToolOutput

#: So few measured values can come out the same by chance.
_FEW_VALUES = 16
#: Of a longer batch, so many evenly spaced rows tell it well enough.
_SAMPLED_ROWS = 512
_known: WeakKeyDictionary[ToolOutput, str] = WeakKeyDictionary()


def fingerprint(output: ToolOutput) -> str:
    if output not in _known:
        digest = hashlib.sha256(repr((output.format, sorted(output.coverage.hosts))).encode())
        if output.coverage.span:
            digest.update(repr(output.coverage.span.first).encode())
        for batch in sorted(output.batches, key=lambda batch: batch.metric):
            digest.update(repr(_sample(batch, is_prefixed=output.node is not None)).encode())
        # Two links may show one rate. The rest of the text, such as an address, tells them apart.
        if output.kind is not OutputKind.TABLE and not _has_many_values(output):
            digest.update(output.text_digest.encode())
        _known[output] = digest.hexdigest()
    return _known[output]


def may_repeat(output: ToolOutput) -> bool:
    """Whether another run or node could honestly have the same output."""
    if output.kind is OutputKind.BENCHMARK:
        return not any(map(is_measured, output.batches))
    return output.kind in (OutputKind.REPORT, OutputKind.LOG) or not _has_many_values(output)


def is_measured(batch: Batch) -> bool:
    is_gauge = metric_named(batch.metric).kind is Kind.GAUGE and family(batch.metric) != "idle"
    return is_gauge and len(batch) > 0 and batch.values.dtype == np.float64


def _has_many_values(output: ToolOutput) -> bool:
    """A series that never varies shows no more than one value does."""
    measured = (batch.values[:_SAMPLED_ROWS] for batch in output.batches if is_measured(batch))
    varying = (values for values in measured if len(np.unique(values)) > 1)
    return sum(map(len, varying)) > _FEW_VALUES


def _sample(batch: Batch, *, is_prefixed: bool) -> tuple[Any, ...]:
    some, total = batch, 0
    if len(batch) > _SAMPLED_ROWS:
        some = batch.take(np.linspace(0, len(batch) - 1, _SAMPLED_ROWS).astype(np.intp))
        # One value that differs anywhere makes it another result.
        total = zlib.crc32(np.ascontiguousarray(_as_numbers(batch)).data)
    # clush folds equal outputs into one block, and each host then gets it under its own name.
    names = sorted(batch.labels.keys() - ({"node"} if is_prefixed else set()))
    labels = [(name, some.label(name).tolist()) for name in names]
    times = None if some.times is None else some.times.tobytes()
    return batch.metric, batch.unit, len(batch), total, some.values.tolist(), labels, times


def _as_numbers(batch: Batch) -> NDArray[Any]:
    return pd.util.hash_array(batch.values) if batch.values.dtype == object else batch.values
