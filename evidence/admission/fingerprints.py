"""Tells a copy of a result by what it says, however it is named, packed or saved."""

import hashlib
import zlib
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from evidence.formats.patterns import FORMAT_ID as PATTERN
from evidence.metrics import Kind, family, metric_named
from evidence.metrics.spellings import plain_word
from evidence.observations import Batch, LabelColumn
from evidence.outputs import OutputKind, Severity, ToolOutput

#: So few measured values can come out the same by chance.
_FEW_VALUES = 16
_SAMPLED_ROWS = 4
_BAD = (Severity.FAILED, Severity.WARNED)
_known: WeakKeyDictionary[ToolOutput, str] = WeakKeyDictionary()


def fingerprint(output: ToolOutput) -> str:
    if output not in _known:
        digest = hashlib.sha256(output.format.encode())
        # A pasted copy may have lost its header, with the facts that stood there.
        batches = [batch for batch in output.batches if is_measured(batch)]
        is_told_by_values = output.kind is OutputKind.BENCHMARK and _has_many_values(output)
        for batch in sorted(
            batches if is_told_by_values else output.batches, key=lambda b: b.metric
        ):
            digest.update(repr(_sample(batch, is_prefixed=output.node is not None)).encode())
        # Two links may show one rate. The rest of the text, such as an address, tells them apart.
        # So does the rest of two logs in which a pattern finds the same events, or none.
        is_a_log = output.format == PATTERN and not batches
        if (is_a_log or output.kind is not OutputKind.TABLE) and not _has_many_values(output):
            digest.update(output.text_digest.encode())
        _known[output] = digest.hexdigest()
    return _known[output]


def heading(output: ToolOutput) -> tuple[str, str]:
    """Its hosts and its date, each empty if it gives none. Equal results differ if these do."""
    span = output.coverage.span
    return " ".join(sorted(output.coverage.hosts)), str(span.first or "") if span else ""


def faults(output: ToolOutput) -> str:
    """What a test reports as wrong. Its twin that is silent on that must not stand in for it."""
    if output.kind is not OutputKind.BENCHMARK:  # the fingerprint has all its values
        return ""
    found: set[tuple[str, ...]] = {
        (problem.text,) for problem in output.coverage.problems if problem.severity in _BAD
    }
    for batch in (one for one in output.batches if metric_named(one.metric).reports_faults):
        values = batch.values.tolist()
        for row, value in enumerate(values):
            # NaN is no reading, and the only value that differs from itself.
            if value and value == value and plain_word(value) != "pass":
                card = batch.labels.get("gpu", "")
                found.add(
                    (batch.metric, str(value), card if isinstance(card, str) else str(card[row]))
                )
    return repr(sorted(found))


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
    count = 0
    for batch in filter(is_measured, output.batches):
        if np.fmax.reduce(batch.values) > np.fmin.reduce(batch.values):
            count += len(batch)
        if count > _FEW_VALUES:
            return True
    return False


def _sample(batch: Batch, *, is_prefixed: bool) -> tuple[Any, ...]:
    """All its values, and the labels and times of some rows."""
    if batch.values.dtype == object:
        checksum = zlib.crc32(repr(batch.values.tolist()).encode())
    else:
        checksum = zlib.crc32(np.ascontiguousarray(batch.values).data)
    rows = sorted({len(batch) * n // _SAMPLED_ROWS for n in range(_SAMPLED_ROWS)} - {len(batch)})
    # clush folds equal outputs into one block, and each host then gets it under its own name.
    # nccl-tests names its collective only in the header.
    labels = [
        (name, _label_at(column, rows))
        for name, column in sorted(batch.labels.items())
        if not (is_prefixed and name == "node") and name != "collective"
    ]
    times = None if batch.times is None else batch.times[rows].tobytes()
    return batch.metric, batch.unit, checksum, labels, times


def _label_at(column: LabelColumn, rows: list[int]) -> str | list[str]:
    if isinstance(column, str):
        return column
    if isinstance(column, pd.Categorical):  # which is slow to give single cells
        texts, codes = column.categories.tolist(), column.codes[rows].tolist()
        return [str(texts[code]) if code >= 0 else "nan" for code in codes]
    return [str(column[row]) for row in rows]
