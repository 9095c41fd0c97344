"""What an output holds, in few enough rows for a person to look over."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evidence.formats.tables.columns import groups
from evidence.observations import Batch, Value, plain
from evidence.outputs import ToolOutput

#: A batch with more observations than this is summarised, in at most as many rows.
LISTED = 16
#: Labels that number the values of a series, or repeat what others say.
_NOT_SUBJECTS = ("sample", "step", "progress", "uptime", "message")
_LONGEST_TEXT = 100


@dataclass(frozen=True)
class Row:
    """One observation or a summary of many, as text."""

    metric: str
    labels: str
    values: str
    unit: str | None
    lines: str


def overview(output: ToolOutput) -> Iterator[Row]:
    for batch in sorted(output.batches, key=lambda batch: batch.metric):
        if len(batch):
            labels = {name: batch.label(name) for name in _shown_labels(batch)}
            for rows in _series(batch, labels):
                yield Row(
                    batch.metric,
                    " ".join(filter(None, (_label(n, texts[rows]) for n, texts in labels.items()))),
                    _values(batch.values[rows]),
                    batch.unit,
                    _span(batch.lines[rows]),
                )


def _shown_labels(batch: Batch) -> list[str]:
    """One identity is enough to tell a card, and a long series needs no numbering."""
    identities = [name for name in ("gpu", "bus_id", "uuid") if name in batch.labels]
    hidden = {*identities[1:], *(_NOT_SUBJECTS if len(batch) > LISTED else ["message"])}
    return [name for name in batch.labels if name not in hidden]


def _series(batch: Batch, labels: dict[str, NDArray[np.object_]]) -> list[NDArray[np.intp]]:
    """Rows split by as many labels as fit, those with the fewest values first."""
    if len(batch) <= LISTED:
        return list(np.arange(len(batch)).reshape(-1, 1))
    series = np.zeros(len(batch), np.intp)
    coded = (pd.factorize(texts, use_na_sentinel=False)[0] for texts in labels.values())
    for codes in sorted(coded, key=np.max):
        finer, distinct = pd.factorize(series * (codes.max() + 1) + codes)
        if len(distinct) <= LISTED:
            series = finer
    return groups(series)


def _label(name: str, texts: NDArray[np.object_]) -> str:
    distinct = [text for text in pd.unique(texts) if text is not None]
    if len(distinct) > 1:
        return f"{name}=({len(distinct):,} values)"
    return f"{name}={_text(distinct[0])}" if distinct else ""


def _values(values: NDArray[Any]) -> str:
    if len(values) == 1:
        return _text(plain(values[0]))
    present = values[~pd.isna(values)]
    parts = []
    if present.dtype in (object, bool):
        counts = pd.Series(present).value_counts()
        parts = [f"{_text(plain(value))} ×{count:,}" for value, count in counts.items()][:4]
        parts += [f"{len(counts) - 4:,} others"] if len(counts) > 4 else []
    elif len(present):
        low, high = (_text(plain(value)) for value in (present.min(), present.max()))
        spread = f"{low} to {high}, median {np.median(present):.6g},"
        parts = [f"{low} ×{len(present):,}" if low == high else f"{spread} of {len(present):,}"]
    if len(present) < len(values):
        parts.append(f"unavailable ×{len(values) - len(present):,}")
    return ", ".join(parts)


def _text(value: Value) -> str:
    if value is None:
        return "unavailable"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _span(lines: NDArray[np.integer[Any]]) -> str:
    first, last = lines.min(), lines.max()
    return "" if not last else str(first) if first == last else f"{first}-{last}"
