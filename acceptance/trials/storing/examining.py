"""What must be known of a file before it joins a trial. A web request never opens one for that.

It asks a worker and waits a little. The answer is kept, so a request that is sent again finds it.
Jobs and commands look for themselves.
"""

import json
import uuid
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction

from acceptance.common import blobs, clock
from acceptance.common.blobs import Blob
from acceptance.common.errors import NotYet
from acceptance.common.middleware import is_serving
from acceptance.jobs import services as jobs
from acceptance.jobs import waiting
from acceptance.trials.models import Examination, PlanVersion
from acceptance.trials.storing.contents import Content, contents_of, plain_contents_of
from acceptance.trials.storing.tables import read_table
from evidence import read_file
from evidence.admission.misfiling import better_stages
from evidence.documents.canonical import sha256_text
from evidence.errors import EvidenceError, InvalidDocument

_PATIENCE_SECONDS = 10
_TRIED_FOR, _KEPT_FOR = timedelta(minutes=3), timedelta(days=1)

Question = dict[str, Any]


def contents_in(files: Iterable[Blob]) -> dict[Blob, list[Content]]:
    found = {blob: plain_contents_of(blob) for blob in set(files)}
    packed = [blob for blob, contents in found.items() if not contents]
    answers = _answers([{"contents": [blob.sha256, blob.size]} for blob in packed])
    for blob, rows in zip(packed, answers, strict=True):
        found[blob] = [Content(tuple(names), sha256, size) for names, sha256, size in rows]
    return found


def formats_in(files: Iterable[Blob]) -> dict[Blob, list[str]]:
    """None for a file that cannot be read."""
    distinct = list(set(files))
    answers = _answers([{"formats": blob.sha256} for blob in distinct])
    return dict(zip(distinct, answers, strict=True))


def better_stages_for(
    version: PlanVersion, stage: str, files: Sequence[Blob]
) -> dict[str, list[str]]:
    if not files or len(version.plan.stages) < 2:
        return {}
    hashes = sorted({blob.sha256 for blob in files})
    better: dict[str, list[str]]
    [better] = _answers([{"plan": [version.id, version.digest], "stage": stage, "files": hashes}])
    return better


def table_in(kind: str, sha256: str, *arguments: Any) -> Any:
    """What `tables.py` reads from a stored file. Raises InvalidDocument."""
    [answer] = _answers([{"table": [kind, sha256, *arguments]}])
    if "refusal" in answer:
        raise InvalidDocument(answer["refusal"])
    return answer["holds"]


def examine_files(examination_id: uuid.UUID) -> None:
    """The job. It soon gives up on a file that makes it fail, since nobody is waiting any more."""
    unanswered = Examination.objects.filter(id=examination_id, answer="")
    if jobs.is_retry():
        unanswered.filter(asked_at__lt=clock.now() - _TRIED_FOR).delete()
    for question in unanswered.values_list("question", flat=True):
        unanswered.update(answer=json.dumps(_answer(json.loads(question))))


def forget_old_examinations() -> None:
    Examination.objects.filter(asked_at__lt=clock.now() - _KEPT_FOR).delete()


def _answers(questions: Sequence[Question]) -> list[Any]:
    """Raises NotYet in a request that cannot wait for them any longer."""
    if not questions or not is_serving():
        return [_answer(question) for question in questions]
    texts = [json.dumps(question | {"by": settings.VERSION}) for question in questions]
    asked = {uuid.UUID(sha256_text(text)[:32]): text for text in texts}
    known = Examination.objects.in_bulk(asked)
    if new := [Examination(key, text) for key, text in asked.items() if key not in known]:
        with transaction.atomic():
            Examination.objects.bulk_create(new, 200, ignore_conflicts=True)
            for examination in new:
                jobs.enqueue("examine_files", examination.id)
    if awaited := _unanswered(asked, known):
        waiting.wait_for("examine_files", awaited, _PATIENCE_SECONDS)
        known = Examination.objects.in_bulk(asked)
    if awaited := _unanswered(asked, known):
        raise NotYet(
            "A worker is still looking into these files, so nothing is added yet. Send them "
            f"again in a moment. {jobs.trouble_with(*awaited)}".strip()
        )
    return [json.loads(known[key].answer) for key in asked]


def _unanswered(asked: Iterable[uuid.UUID], known: dict[Any, Examination]) -> list[uuid.UUID]:
    return [key for key in asked if key not in known or not known[key].answer]


def _answer(question: Question) -> Any:
    if "contents" in question:
        return contents_of(Blob(*question["contents"]))
    if "table" in question:
        return read_table(*question["table"])
    if "formats" in question:
        try:
            outputs = read_file(blobs.verified_path(question["formats"])).outputs
        except EvidenceError:
            return []
        return sorted({output.format for output in outputs})
    plan = PlanVersion.objects.get(id=question["plan"][0]).plan
    return better_stages(plan, question["stage"], map(blobs.verified_path, question["files"]))
