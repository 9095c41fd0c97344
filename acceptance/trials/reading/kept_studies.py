"""Stores what the one reading of a run leaves for its pictures, and removes it again."""

import json
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef
from pydantic import TypeAdapter

from acceptance.common.compression import compressed
from acceptance.common.database import in_batches
from acceptance.trials.models import CachedStudy, CachedSummary, CachedTile, Trial
from evidence.views.study import Studied, Study

STUDY = TypeAdapter(Study)


def keep_study(trial: Trial, key: str, studied: Studied) -> None:
    """Whole or not at all, since a missing tile would look like a hole in the telemetry."""
    rows = {
        node: CachedStudy(
            trial=trial,
            key=key,
            run=study.run,
            node=node,
            cards=json.dumps(study.cards),
            study=compressed(STUDY.dump_json(study, exclude_defaults=True).decode()),
        )
        for node, study in studied.studies.items()
    }
    tiles = [CachedTile(study=rows[node], **tile._asdict()) for node, tile in studied.tiles]
    # Another worker may have kept the same.
    with suppress(IntegrityError), transaction.atomic():
        CachedStudy.objects.bulk_create(rows.values(), 100)
        CachedTile.objects.bulk_create(tiles, 20)


def forget_studies(trial: Trial) -> None:
    """Those whose summary has gone."""
    summary = CachedSummary.objects.filter(trial=trial, key=OuterRef("key"), of_baseline=False)
    stale = CachedStudy.objects.filter(~Exists(summary), trial=trial).values_list("key", flat=True)
    for keys in in_batches(set(stale), 20):
        CachedStudy.objects.filter(trial=trial, key__in=keys).only("id").delete()
