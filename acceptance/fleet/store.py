"""Sheets into rows and back."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from django.db.models import QuerySet

from acceptance.common import clock
from acceptance.fleet.models import Context, StoredRow, StoredSheet
from acceptance.trials.models import Trial
from evidence.documents.canonical import digest
from evidence.fleet.drift import MOST_ROUNDS
from evidence.fleet.inventory import INVENTORY
from evidence.fleet.sheets import Device, Measure, Sheet
from evidence.fleet.survey import known

#: Older rounds stay in the history, but a survey reads no more values than this.
_MOST_VALUES = 10_000_000


def keep(trial: Trial, source: Trial | None, made_from: str, sheets: Sequence[Sheet]) -> None:
    """Call under the trial's lock."""
    trial.sheets.filter(source=source).delete()
    for sheet in sheets:
        stored = trial.sheets.create(
            source=source,
            made_from=made_from,
            stage=sheet.stage,
            kind=sheet.kind,
            at=sheet.at,
            measures=[asdict(measure) for measure in sheet.measures],
            size=sheet.values.size,
        )
        contexts = {id(facts): Context(digest(facts), facts) for facts in sheet.contexts}
        distinct = {context.digest: context for context in contexts.values()}
        Context.objects.bulk_create(distinct.values(), 500, ignore_conflicts=True)
        numbers = np.hstack([sheet.conditions, sheet.values, sheet.spreads, sheet.failed])
        rows = (
            StoredRow(
                sheet=stored,
                device=device.key[:420],
                name=device.name[:420],
                nodes=f" {' '.join(device.nodes)} ",
                run=sheet.runs[row],
                context_id=contexts[id(sheet.contexts[row])].digest,
                numbers=numbers[row].astype("<f8").tobytes(),
            )
            for row, device in enumerate(sheet.devices)
        )
        StoredRow.objects.bulk_create(rows, 500)


def measures_of(stored: StoredSheet) -> list[Measure]:
    return [Measure(**own | {"requirements": (*own["requirements"],)}) for own in stored.measures]


def recent(trial: Trial) -> tuple[list[Sheet], list[Sheet]]:
    """The latest rounds in order of time, and the baseline."""
    chosen, values = [], 0
    counts: dict[tuple[str, str], int] = {}
    for stored in trial.sheets.reverse():
        count = counts[stored.stage, stored.kind] = counts.get((stored.stage, stored.kind), 0) + 1
        if (
            not stored.source_id
            or count <= 2
            or (count <= 2 * MOST_ROUNDS and values < _MOST_VALUES)
        ):
            chosen.append(stored)
            values += stored.size
    contexts: dict[str, dict[str, str]] = {}
    loaded = [(one.source_id, sheet) for one in chosen[::-1] if (sheet := _load(one, contexts))]
    return [s for source, s in loaded if source], [s for source, s in loaded if not source]


def _load(stored: StoredSheet, contexts: dict[str, dict[str, str]]) -> Sheet | None:
    rows = stored.rows.order_by("id")
    found = list(rows.values_list("device", "name", "nodes", "run", "context", "numbers"))
    if not found:
        return None  # replaced meanwhile; its successor has a job of its own
    keys, names, nodes, runs, digests, packed = zip(*found, strict=True)
    contexts |= {d: c.facts for d, c in Context.objects.in_bulk({*digests} - {*contexts}).items()}
    numbers = np.frombuffer(b"".join(packed), "<f8").reshape(len(found), -1)
    values, spreads, failed = np.hsplit(numbers[:, 3:], 3)
    return Sheet(
        stored.stage,
        stored.kind,
        stored.at,
        measures_of(stored),
        [Device(*own[:2], tuple(own[2].split())) for own in zip(keys, names, nodes, strict=True)],
        values,
        spreads,
        failed > 0,
        numbers[:, :3],
        list(runs),
        [contexts[one] for one in digests],
    )


def rows_of(trial: Trial) -> QuerySet[StoredRow]:
    rows = StoredRow.objects.filter(sheet__trial=trial).exclude(sheet__kind=INVENTORY)
    return rows.select_related("context").prefetch_related("sheet").order_by("id")


def as_json(row: StoredRow) -> dict[str, Any]:
    numbers, sheet = np.frombuffer(row.numbers, "<f8"), row.sheet
    return {
        "at": clock.iso(sheet.at),
        "round": sheet.source_id and str(sheet.source_id),
        "baseline": sheet.source_id is None,
        "stage": sheet.stage,
        "run": row.run,
        "kind": sheet.kind,
        "device": row.device,
        "name": row.name,
        "nodes": row.nodes.split(),
        **dict(zip(("temperature", "power", "clock"), map(known, numbers), strict=False)),
        "context": row.context.facts,
        "results": list(_results(sheet, numbers[3:].reshape(3, -1))),
    }


def _results(sheet: StoredSheet, numbers: Any) -> Iterator[dict[str, Any]]:
    for measure, (value, spread, failed) in zip(measures_of(sheet), numbers.T, strict=True):
        if failed or not np.isnan(value):
            yield {
                "measure": measure.key,
                "title": measure.title,
                "value": known(float(f"{measure.shown(value):.15g}")),
                "unit": measure.unit,
                "spread": known(spread),
                "failed": bool(failed),
            }
