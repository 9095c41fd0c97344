"""Takes a trial out of the database and the storage, and leaves a tombstone."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.apps import apps
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet

from acceptance.audit import services as audit
from acceptance.backup.references import named_files
from acceptance.common import blobs, clock, storage
from acceptance.common.database import in_batches, in_turn, removing
from acceptance.fleet.models import Context, StoredRow, StoredSheet
from acceptance.jobs import services as jobs
from acceptance.nodes.models import Part
from acceptance.offers.models import Comparison
from acceptance.trials.models import Manifest, Tombstone, Trial

#: Files are set aside for this long, in case another trial was being given the same bytes.
GRACE = timedelta(days=7)
_MANIFESTS = ("run_manifest", "findings", "serials")
#: The tables with a trial's rows, and their way to it. Rows go before what they lead through.
#: These go in one transaction, and with them every way to reach the trial.
AT_ONCE = (
    *((f"fleet.{name}", "trial") for name in ("View", "Maintenance", "Drift")),
    ("offers.Offer", "trial"),
    *((f"nodes.{name}", "part__run__trial") for name in ("Reading", "Piece", "Original")),
    ("nodes.Part", "run__trial"),
    *((f"nodes.{name}", "trial") for name in ("Agent", "EnrolmentCode")),
    *((f"review.{name}", "proposal__scope") for name in ("Report", "Packing", "Amendment")),
    *((f"review.{name}", "trial") for name in ("DraftReport", "ProposalRequest")),
    ("review.Condition", "decision__trial"),
    ("review.Finding_proposals", "finding__trial"),
    *((f"review.{name}", "trial") for name in ("Decision", "Finding", "PackingList")),
    ("trials.EvaluationIndex", "evaluation__trial"),
    ("trials.CachedWorkload", "trial"),
    ("trials.Import", "trial"),
    ("trials.WantedRun", "trial"),
    ("trials.DryRun", "draft__trial"),
    *((f"trials.{name}", "trial") for name in ("Comment", "Draft", "Party", "Evaluation")),
    *(
        (f"trials.{name}", "trial")
        for name in ("ReadingBatch", "PlanVersion", "Round", "Rebaseline")
    ),
    ("signing.Receipt", "statement__proposal__scope"),
    ("signing.Statement", "proposal__scope"),
    ("signing.Proposal", "scope"),
    *((f"accounts.{name}", "scope") for name in ("Token", "Invitation")),
    ("notices.News", "scope"),
    ("notices.Notice", "message__data__trial"),
    ("jobs.Job", "subject"),
)
#: These grow with the order, and go afterwards, a few to a transaction. None names one above.
BIT_BY_BIT = (
    ("inspections.InspectedFile", "inspection__trial"),
    ("inspections.Inspection", "trial"),
    ("fleet.StoredRow", "sheet__trial"),
    ("fleet.StoredSheet", "trial"),
    ("trials.RunFile", "run__trial"),
    ("trials.CachedTile", "study__trial"),
    *((f"trials.{name}", "trial") for name in ("RunNode", "Run", "Wrapping", "TextPiece")),
    *((f"trials.Cached{name}", "trial") for name in ("Note", "Parts", "Summary", "Study")),
    *((f"audit.{name}", "event__chain") for name in ("Detail", "Mention")),
    *((f"audit.{name}", "chain") for name in ("Event", "Identifiers")),
)
_LAST = (("audit.Chain", "id"), ("trials.Trial", "id"))
_ROWS_OF_A_TRANSACTION = 1000


@dataclass(frozen=True)
class Holdings:
    """What of a trial is slow to find, so that it is found before the trial is locked."""

    #: The length of its audit trail before the search.
    events: int
    #: Their names in the storage.
    files: list[str]

    @classmethod
    def of(cls, trial: Trial) -> "Holdings":
        events = audit.chain_of(trial.id).length
        files = {blobs.name_of(sha256) for sha256, *_ in named_files(trial.id)}
        parts = Part.objects.filter(run__trial=trial, closing_text="").values_list("id", flat=True)
        files.update(name for part in parts for name in storage.names_in(f"pieces/{part}"))
        return cls(events, sorted(files))


def remove(trial: Trial, retention: str, holdings: Holdings) -> None:
    """Call under its lock. If any other row still names one of these, the commit fails.

    It leaves a shell that has no party and no plan, for `clear_away`. A trial in which
    anything has happened since `holdings` stays.
    """
    chain = audit.chain_of(trial.id)
    if chain.length != holdings.events:
        return
    tombstone = Tombstone.objects.create(
        id=trial.id, retention=retention, length=chain.length, head=chain.head, files=holdings.files
    )
    parties = [party.organisation for party in trial.parties.all() if party.organisation]
    tombstone.organisations.set(parties)
    words, data = f"{trial.title}: {tombstone}", {"trial": str(trial.id), "head": chain.head}
    for other_chain in [trial.parent_id] if trial.parent_id else sorted(one.id for one in parties):
        audit.append(other_chain, "trial.removed", None, words, **data)
    if trial.parent_id:
        jobs.enqueue("survey_fleet", trial.parent_id)
    # A round's sheets are its parent's, which must not see them half gone.
    StoredSheet.objects.filter(source=trial).update(trial=trial)
    emptied = dict.fromkeys(("plan", "evaluation", "baseline", "parent"))
    Trial.objects.filter(id=trial.id).update(title="", is_scheduled=False, **emptied)
    _delete(_rows_in(AT_ONCE, trial.id))
    Comparison.objects.filter(offers=None).delete()


def clear_away(trial_id: uuid.UUID) -> None:
    """What `remove` has left. Others write in between, and after a kill it goes on."""
    own = Q()
    for kind in _MANIFESTS:
        # Keys are sorted, so a manifest's own trial stands last, and never in a run's labels.
        own |= Q(stored__endswith=f'"trial":"{trial_id}","type":"{kind}","version":1}}')
    # A job that was running may have written more.
    _delete(_rows_in(AT_ONCE, trial_id))
    for rows in (*_rows_in(BIT_BY_BIT, trial_id), Manifest.objects.filter(own)):
        keys = list(rows.order_by("pk").values_list("pk", flat=True))
        for some in in_batches(keys, _ROWS_OF_A_TRANSACTION):
            with in_turn():
                _delete([rows.model._base_manager.filter(pk__in=some)])
    _delete(_rows_in(_LAST, trial_id))


def _rows_in(tables: Iterable[tuple[str, str]], trial_id: uuid.UUID) -> list[QuerySet[Any]]:
    return [
        apps.get_model(name)._base_manager.filter(**{way: str(trial_id)}) for name, way in tables
    ]


def _delete(tables: Iterable[QuerySet[Any]]) -> None:
    with removing():
        for rows in tables:
            # Django's own delete would stop at each protected key.
            rows._raw_delete(connection.alias)


def finish_removals() -> None:
    """Files that another trial names stay."""
    waiting = Tombstone.objects.exclude(files=[]).exclude(id__in=Tombstone.shells())
    due = list(waiting.exclude(set_aside_at__gt=clock.now() - GRACE))
    if not due:
        return
    unused = Context.objects.filter(~Exists(StoredRow.objects.filter(context=OuterRef("pk"))))
    unused._raw_delete(connection.alias)
    needed = {sha256 for sha256, *_ in named_files()}
    for tombstone in due:
        for name in tombstone.files:
            sha256 = name.rpartition("/")[2]
            if name != blobs.name_of(sha256):
                default_storage.delete(name)
            elif tombstone.set_aside_at:
                if sha256 in needed and not default_storage.exists(name):
                    blobs.bring_back(sha256)
                blobs.discard(sha256)
            elif sha256 not in needed:
                blobs.set_aside(sha256)
        if tombstone.set_aside_at:
            tombstone.files = []
        tombstone.set_aside_at = clock.now()
        tombstone.save()
