"""A party's draft: starting it, changing it, and putting it forward as a plan version."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common.blobs import Blob, size_of
from acceptance.common.errors import Refused
from acceptance.trials import later_checks
from acceptance.trials.models import Draft, PlanVersion, Trial
from acceptance.trials.services import plans
from acceptance.trials.services.trials import lock, require_own_plan
from acceptance.trials.storing.embargoes import refuse_withheld
from evidence.documents.canonical import sha256_text
from evidence.documents.model import document_from
from evidence.documents.tree import MAX_BYTES, dump_tree
from evidence.hosts import name_some
from evidence.plan.schema import Plan
from evidence.plan.sheet_rows import UNSETTLED

Document = dict[str, Any]


class Overtaken(Refused):
    """A colleague has worked on the draft since the page was opened."""


def draft_of(trial: Trial, actor: Actor) -> Draft | None:
    return trial.drafts.filter(party=actor.party).first()


@transaction.atomic
def start(actor: Actor, starter: Document | None) -> None:
    """From a starter or a profile's plan, or else from the latest version."""
    trial = lock(actor)
    require_own_plan(trial)
    if draft_of(trial, actor):
        raise Overtaken("Your party has begun a draft meanwhile. To start again, discard it first.")
    latest = plans.latest_version(trial)
    if starter:
        document = starter | {"title": trial.title}
        document = later_checks.first_plan(trial, document) if trial.baseline else document
    elif latest:
        document = latest.plan.as_written()
    elif trial.baseline:
        document = later_checks.first_plan(trial)
    else:
        document = {
            "title": trial.title,
            "system": {"nodes": {"count": 1}, "gpus_per_node": 8},
            "stages": {},
            "requirements": [],
        }
    after = latest.number if latest else 0
    trial.drafts.create(party=actor.party, text=json.dumps(document), after=after)


@transaction.atomic
def discard(actor: Actor, seen: str) -> None:
    """`seen` is the revision that the person was shown."""
    if draft := draft_of(lock(actor), actor):
        if revision(draft.document) != seen:
            raise Overtaken("A colleague has changed the draft meanwhile, so it is kept.")
        draft.delete()


def revision(value: Any) -> str:
    return sha256_text(json.dumps(value))


@contextmanager
def changing(actor: Actor, files: Mapping[str, Blob] = {}) -> Iterator[Document]:
    with transaction.atomic():
        draft = draft_of(lock(actor), actor)
        if draft is None:
            raise Refused("The draft has been saved or discarded meanwhile. Start a new one.")
        document = draft.document
        yield document
        draft.text = json.dumps(document)
        if len(draft.text) > MAX_BYTES:
            raise Refused(f"A plan may have {MAX_BYTES // 2**20} MiB.")
        draft.files |= {name: vars(blob) for name, blob in files.items()}
        draft.save()


def add_stages_of(document: Document, requirements: Iterable[Mapping[str, Any]]) -> None:
    for item in requirements:
        names = item.get("stage") or []
        for name in [names] if isinstance(names, str) else names:
            if name != "all":
                document["stages"].setdefault(name, {})


def rename_stage(document: Document, old: str, new: str) -> None:
    document["stages"] = {new if name == old else name: s for name, s in document["stages"].items()}
    for section in ("requirements", "artifacts", "patterns", "analyses", "schedules"):
        for item in document.get(section) or ():
            for key in item.keys() & {"stage", "relative_to", "base", "clean"}:
                given = item[key]
                item[key] = (
                    [new if n == old else n for n in given]
                    if isinstance(given, list)
                    else new
                    if given == old
                    else given
                )


def put_forward(
    actor: Actor, *, carry_over: bool, after: int, despite_names: bool = False
) -> PlanVersion:
    actor.require(Role.ENGINEER)
    trial = Trial.objects.get(id=actor.scope)
    if (draft := draft_of(trial, actor)) is None:
        raise Refused("The draft has already been saved or discarded.")
    if unclear := [one["id"] for one in draft.document["requirements"] if UNSETTLED in one]:
        raise Refused(f"First settle what the spreadsheet left unclear in {name_some(unclear)}.")
    document = document_from(Plan, draft.document).as_written()
    files = {name: Blob(**blob) for name, blob in draft.files.items()}
    if files and (latest := plans.latest_version(trial)):
        earlier = latest.proposal.content["specification"].items()
        files = {name: Blob(sha256, size_of(sha256)) for name, sha256 in earlier} | files
    refuse_withheld(actor, files)
    with transaction.atomic():
        now = draft_of(lock(actor), actor)
        if now is None or (now.text, now.files) != (draft.text, draft.files):
            raise Refused("The draft has just been changed, saved or discarded. Look at it again.")
        now.delete()
        source = dump_tree(document)
        return plans.save_version(actor, source, after, carry_over, files, despite_names)
