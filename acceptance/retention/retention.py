"""Removes a whole trial or round once the retention in its plan has run out. Doubt keeps it."""

import uuid
from datetime import datetime
from typing import Literal

from django.db import DatabaseError, transaction
from django.db.models import Max
from django.urls import reverse

from acceptance.audit import services as audit
from acceptance.audit.models import Event
from acceptance.common import blobs, clock
from acceptance.inspections.workplace import clear_abandoned
from acceptance.retention.removal import Holdings, clear_away, finish_removals, remove
from acceptance.retention.strays import remove_strays
from acceptance.review.services.conditions import open_conditions
from acceptance.review.tranches import is_decided
from acceptance.signing.models import Proposal
from acceptance.trials.expiry import ANNOUNCED, WARNING, removal_announced
from acceptance.trials.models import Rebaseline, Tombstone, Trial
from acceptance.trials.services.trials import tell_both
from evidence.plan.retention import length_of


def apply_retention(_: uuid.UUID) -> None:
    limited = Trial.objects.filter(plan__document__contains='"retention":', is_scheduled=False)
    faults = []
    for trial_id in (*limited.values_list("id", flat=True), *Tombstone.shells()):
        try:
            _apply(trial_id)
            if Tombstone.objects.filter(id=trial_id).exists():
                clear_away(trial_id)
        except DatabaseError as error:
            faults.append(error)
    finish_removals()
    remove_strays()
    blobs.prune_copies()
    clear_abandoned()
    if faults:
        raise faults[0]


def _apply(trial_id: uuid.UUID) -> None:
    """Takes the lock only when something is due, and then asks again."""
    found = Trial.objects.filter(id=trial_id)
    if (trial := found.first()) is None or (step := _due_step(trial)) is None:
        return
    holdings = Holdings.of(trial) if step == "removal" else None
    with transaction.atomic():
        trial = found.select_for_update(no_key=True).first()
        if trial is None or _due_step(trial) != step:
            return
        assert trial.plan
        assert trial.plan.plan.retention
        if holdings:
            remove(trial, trial.plan.plan.retention, holdings)
        else:
            _announce(trial, trial.plan.plan.retention, clock.now() + WARNING)


def _due_step(trial: Trial) -> Literal["warning", "removal"] | None:
    if not (retention := trial.plan and trial.plan.plan.retention):
        return None
    events, now = Event.objects.filter(chain=trial.id), clock.now()
    acted = events.exclude(actor=None).aggregate(at=Max("at"))["at"] or trial.created_at
    if now < acted + length_of(retention) - WARNING or _is_needed(trial):
        return None
    if trial.parent_id:
        return "removal" if _is_round_due(trial, acted) else None
    if not (told := removal_announced(trial)):
        return "warning"
    return "removal" if now >= told + WARNING else None


def _is_needed(trial: Trial) -> bool:
    is_baseline = Trial.objects.filter(baseline__trial=trial).exists()
    if is_baseline or Proposal.objects.filter(scope=trial.id, state="open").exists():
        return True
    if trial.parent_id:
        return Rebaseline.objects.filter(round=trial.id).exists()
    return not is_decided(trial) or trial.rounds.exists() or bool(list(open_conditions(trial)))


def _is_round_due(trial: Trial, acted: datetime) -> bool:
    """By its own plan and by the one now in force. The newest round times the next, and stays."""
    own, parent = trial.round, trial.round.parent
    agreed = [one.plan.retention for one in (trial.plan, parent.plan) if one]
    has_newer = parent.rounds.filter(schedule=own.schedule, number__gt=own.number).exists()
    if not (own.closed_at and has_newer and all(agreed)):
        return False
    return clock.now() >= max(own.closed_at, acted) + max(map(length_of, filter(None, agreed)))


def _announce(trial: Trial, retention: str, day: datetime) -> None:
    words = (
        f"The agreed retention of {retention} is running out, and the portal will remove this "
        f"trial from {day:%Y-%m-%d}. Download its archive. A comment starts the time again."
    )
    event = audit.append(trial.id, ANNOUNCED, None, words, on=f"{day:%Y-%m-%d}")
    subject, page = f"{trial.title} will be removed", reverse("trial", args=[trial.id])
    tell_both(trial, event.hash, ANNOUNCED, subject, body=words, page=page)
