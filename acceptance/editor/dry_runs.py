"""The job that tries a draft on sample files, and proposes thresholds from them."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from pydantic import TypeAdapter

from acceptance.accounts.actors import Actor
from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.editor import drafts
from acceptance.jobs import services as jobs
from acceptance.trials.access import actor_in
from acceptance.trials.models import DryRun
from acceptance.trials.services.trials import lock
from evidence.dry_run import Tried, dry_run, proposed
from evidence.errors import EvidenceError
from evidence.hosts import name_some
from evidence.judging.evaluation import FileResult

#: It shares its worker with other trials.
MOST_BYTES = 100 * 2**20


@dataclass(frozen=True)
class Answer:
    tried: Sequence[Tried] = ()
    files: Sequence[FileResult] = ()
    #: The requirements whose blank thresholds it filled in.
    filled: Sequence[str] = ()
    problem: str = ""


_ANSWER = TypeAdapter(Answer)


def answer_of(asked: DryRun) -> Answer | None:
    return _ANSWER.validate_json(asked.answer) if asked.answer else None


@transaction.atomic
def ask(
    actor: Actor, stage: str, samples: Mapping[str, blobs.Blob], margin: Decimal | None
) -> DryRun:
    """It takes the place of this person's last."""
    if not samples or sum(blob.size for blob in samples.values()) > MOST_BYTES:
        raise Refused(f"Choose one or more files, of up to {MOST_BYTES // 2**20} MiB together.")
    if (draft := drafts.draft_of(lock(actor), actor)) is None:
        raise Refused("The draft has been saved or discarded meanwhile. Start a new one.")
    draft.dry_runs.filter(user=actor.user).delete()
    asked = draft.dry_runs.create(
        user=actor.user,
        stage=stage,
        samples={name: vars(blob) for name, blob in samples.items()},
        margin="" if margin is None else str(margin),
    )
    jobs.enqueue("try_draft", asked.id)
    return asked


def try_draft(dry_run_id: uuid.UUID) -> None:
    waiting = DryRun.objects.filter(id=dry_run_id, answer="")
    if (asked := waiting.select_related("draft__trial", "user").first()) is None:
        return
    answer = _tried(asked)
    with transaction.atomic():
        if asked.margin and not answer.problem:
            try:
                answer = replace(answer, filled=_propose(asked, answer.tried))
            except Refused as refusal:
                answer = replace(answer, problem=str(refusal))
            except (Http404, PermissionDenied):
                answer = replace(answer, problem="You may no longer change this draft.")
        waiting.update(answer=_ANSWER.dump_json(answer).decode())


def _tried(asked: DryRun) -> Answer:
    document = asked.draft.document
    # Nothing rests on it, so files that kill a worker do so only once.
    if jobs.is_retry():
        return Answer(problem=f"{jobs.trouble_with(asked.id)} Try it again, or on fewer files.")
    if asked.stage not in document["stages"]:
        return Answer(problem="A colleague has removed or renamed that stage meanwhile.")
    try:
        paths = {name: blobs.verified_path(one["sha256"]) for name, one in asked.samples.items()}
        return Answer(*dry_run(document, asked.stage, paths))
    except (Refused, EvidenceError) as refusal:
        return Answer(problem=str(refusal))


def _propose(asked: DryRun, tried: Sequence[Tried]) -> list[str]:
    """A reference that lacks a card or reports its own failure proposes nothing."""
    margin, samples = Decimal(asked.margin), asked.samples
    bounds = {
        one.result.id: {key: text for key in one.blanks if (text := proposed(one, key, margin))}
        for one in tried
        if not one.result.reasons
    }
    measured = [item for item in asked.draft.document["requirements"] if bounds.get(item.get("id"))]
    if not measured:
        raise Refused("These files give no whole result for a threshold that is blank.")
    note = f"The worst value in {name_some(list(samples), 3)}, with a margin of {margin} %"
    files = {name: blobs.Blob(**one) for name, one in samples.items()}
    with drafts.changing(actor_in(asked.draft.trial, asked.user), files) as document:
        unchanged = [item for item in document["requirements"] if item in measured]
        if not unchanged:
            raise Refused("A colleague has changed those requirements meanwhile. Try it again.")
        for item in unchanged:
            item |= bounds[item["id"]] | {"source": "reference_server", "source_note": note}
    return [item["id"] for item in unchanged]
