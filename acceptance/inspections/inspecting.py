"""The job that answers an inspection."""

import uuid
from contextlib import suppress
from pathlib import Path

from django.db import transaction

from acceptance.common import blobs
from acceptance.common.database import in_turn
from acceptance.common.errors import Refused
from acceptance.inspections.models import InspectedFile, Inspection
from acceptance.inspections.services import BATCH, forget, key_of, record
from acceptance.inspections.showing import Group, group_of
from acceptance.inspections.workplace import Overtaken, Progress, inspected
from evidence.inspection.answer import Answer
from evidence.inspection.delivery import DeliveredFile, Delivery, PlacedBy

#: Every cited file can be opened, and this many more, in the order in which they are listed.
_MOST_OTHER_COPIES = 500


def inspect_delivery(inspection_id: uuid.UUID) -> None:
    inspection = Inspection.objects.filter(id=inspection_id).first()
    if inspection is None:
        return
    if inspection.is_inspecting:
        with suppress(Overtaken):
            _inspect(inspection, Progress(inspection))
    forget(inspection.all_files.filter(revision__lt=inspection.answered_revision))


def _inspect(inspection: Inspection, progress: Progress) -> None:
    try:
        with inspected(inspection, progress) as result:
            _write_files(inspection, result.answer, result.delivery, progress)
    except Refused as refusal:
        words = f"Could not inspect {inspection}. {refusal}"
        _finish(inspection, progress, words, refusal=str(refusal))
        return
    answer = result.answer
    _finish(
        inspection,
        progress,
        f"Inspected {inspection}. {answer.sentence}",
        answered_revision=inspection.revision,
        answer_text=answer.model_copy(update={"files": ()}).model_dump_json(),
        sentence=answer.sentence,
        worst=answer.status,
    )


def _write_files(
    inspection: Inspection, answer: Answer, delivery: Delivery, progress: Progress
) -> None:
    """Nobody sees these rows until their answer is stored."""
    # A killed attempt may have left some.
    forget(inspection.all_files.filter(revision=inspection.revision))
    places = {group: place for place, group in enumerate(Group)}
    files = sorted(answer.files, key=lambda file: places[group_of(file)])
    cited = {sign.file for sign in answer.signs if sign.file}
    # A sign may cite a sheet of a workbook.
    wanted = cited | {path.rpartition("/")[0] for path in cited}
    wanted |= {file.path for file in files[:_MOST_OTHER_COPIES]}
    wanted |= {file.path for file in files if file.placed_by is PlacedBy.PERSON}
    for start in range(0, len(files), BATCH):
        progress(f"Listing the files: {start:,} of {len(files):,}")
        rows = [
            _row(inspection, file, delivery.stored.get(file.path) if file.path in wanted else None)
            for file in files[start : start + BATCH]
        ]
        with in_turn(), transaction.atomic():
            if not progress.unchanged.select_for_update(no_key=True).first():
                raise Overtaken
            InspectedFile.objects.bulk_create(rows)


def _row(inspection: Inspection, file: DeliveredFile, to_copy: Path | None) -> InspectedFile:
    return InspectedFile(
        inspection_id=inspection.id,
        revision=inspection.revision,
        path=file.path,
        key=key_of(file.path),
        group=group_of(file),
        formats=" ".join(file.formats),
        nodes=" ".join(file.nodes),
        placed_by=file.placed_by or "",
        remark=file.remark.replace("\0", ""),
        sha256=blobs.store_file(to_copy).sha256 if to_copy else "",
    )


@transaction.atomic
def _finish(inspection: Inspection, progress: Progress, words: str, **outcome: object) -> None:
    unfinished = progress.unchanged.filter(done_revision__lt=inspection.revision)
    if unfinished.update(done_revision=inspection.revision, progress="", **outcome):
        inspection.refresh_from_db(fields=["answered_revision"])
        record(inspection, "finished", None, words)
