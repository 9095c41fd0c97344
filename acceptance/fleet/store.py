"""Sheets into rows and back."""

import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from acceptance.common import clock
from acceptance.common.database import in_batches
from acceptance.fleet.models import Context, StoredRow, StoredSheet
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.services.trials import locked_trial
from evidence.documents.canonical import digest
from evidence.fleet.drift import MOST_ROUNDS
from evidence.fleet.results import Device
from evidence.fleet.sheets import INVENTORY, Measure, Sheet
from evidence.fleet.survey import known

#: Older rounds stay in the history, but a survey reads no more values than this.
_MOST_VALUES = 10_000_000
#: How the `made_from` of a sheet begins while its rows are written.
UNFINISHED = "unfinished"
_AT_ONCE = 500
_CONTENT = ("name", "nodes", "run", "context_id", "numbers")


def made_from(trial: Trial, source: Trial | None) -> dict[str, set[str]]:
    """By stage, what its kept sheets were made from."""
    found = defaultdict(set)
    for stage, own in trial.sheets.filter(source=source).values_list("stage", "made_from"):
        found[stage].add(own)
    return dict(found)


def keep(
    trial: Trial, evaluation: Evaluation | None, stage: str, key: str, sheets: Sequence[Sheet]
) -> None:
    """One stage's sheets, of the baseline where there is no evaluation. `key` is their `made_from`.

    Rows are written only where they differ, a few at a time. Meanwhile the sheets bear a mark of
    this call's own, so that no survey reads them, and a later call can take them over.
    """
    source_id = evaluation.trial_id if evaluation else None
    mark = f"{UNFINISHED} {uuid.uuid4()}"
    own = trial.sheets.filter(source=source_id, stage=stage)
    with transaction.atomic():
        locked_trial(trial.id)
        if source_id and not Trial.objects.filter(id=source_id, evaluation=evaluation).exists():
            return  # the later evaluation has a job of its own
        stored = [_begin(trial, source_id, sheet, mark) for sheet in sheets]
        own.exclude(made_from=mark).delete()
    for one, sheet in zip(stored, sheets, strict=True):
        for write in _differences(one, sheet):
            with transaction.atomic():
                if not own.filter(id=one.id, made_from=mark).update(made_from=mark):
                    return
                write()
    own.filter(made_from=mark).update(made_from=key)


def _begin(trial: Trial, source_id: uuid.UUID | None, sheet: Sheet, mark: str) -> StoredSheet:
    """With other measures it is another sheet, since no row of the old one could be read."""
    place = {"source_id": source_id, "stage": sheet.stage, "kind": sheet.kind}
    stored = trial.sheets.filter(**place).first()
    if stored is None or measures_of(stored) != sheet.measures:
        stored = StoredSheet(trial=trial, measures=list(map(asdict, sheet.measures)), **place)
    stored.made_from, stored.at, stored.size = mark, sheet.at, sheet.values.size
    stored.save()
    return stored


def _differences(stored: StoredSheet, sheet: Sheet) -> Iterator[Callable[[], object]]:
    """The writes that leave the sheet's rows, with ids that rise in its order."""
    kept = stored.rows.values_list("id", "device", *_CONTENT)
    earlier = {device: (number, (*own, bytes(numbers))) for number, device, *own, numbers in kept}
    contexts = {id(facts): facts for facts in sheet.contexts}
    digests = {place: digest(facts) for place, facts in contexts.items()}
    numbers = np.hstack([sheet.conditions, sheet.values, sheet.spreads, sheet.failed]).astype("<f8")
    changed, last, staying = [], 0.0, set()
    for row, (device, facts) in enumerate(zip(sheet.devices, sheet.contexts, strict=True)):
        names = device.name[:420], f" {' '.join(device.nodes)} ", sheet.runs[row]
        content = (*names, digests[id(facts)], numbers[row].tobytes())
        number, before = earlier.get(device.key[:420], (0, None))
        if number > last:
            last = number
            staying.add(number)
        else:
            # It goes to the end, and so must all that follow it.
            number, before, last = None, None, math.inf
        if content != before:
            fields = dict(zip(_CONTENT, content, strict=True))
            new = StoredRow(id=number, sheet=stored, device=device.key[:420], **fields)
            changed.append((new, facts))
    for gone in in_batches((one[0] for one in kept if one[0] not in staying), _AT_ONCE):
        yield stored.rows.filter(id__in=gone).delete
    for some in in_batches(changed, _AT_ONCE):
        yield partial(_write, some)


def _write(rows: Sequence[tuple[StoredRow, dict[str, str]]]) -> None:
    contexts = {row.context_id: Context(row.context_id, facts) for row, facts in rows}
    Context.objects.bulk_create([contexts[one] for one in sorted(contexts)], ignore_conflicts=True)
    old, new = ([row for row, _ in rows if bool(row.id) is is_old] for is_old in (True, False))
    StoredRow.objects.bulk_create(
        old, update_conflicts=True, update_fields=_CONTENT, unique_fields=["id"]
    )
    StoredRow.objects.bulk_create(new)


def measures_of(stored: StoredSheet) -> list[Measure]:
    return [Measure(**own | {"requirements": (*own["requirements"],)}) for own in stored.measures]


def recent(trial: Trial) -> tuple[list[Sheet], list[Sheet]]:
    """The latest rounds in order of time, and the baseline."""
    chosen, values = [], 0
    counts: dict[tuple[str, str], int] = {}
    for stored in trial.sheets.order_by("-at", "-stage", "-kind", "-id"):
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
    for some in in_batches({*digests} - {*contexts}, _AT_ONCE):
        contexts |= Context.objects.filter(digest__in=some).values_list("digest", "facts")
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
