"""Removes a whole trial or round once the retention in its plan has run out. Doubt keeps it."""

import uuid
from datetime import datetime

from django.db import DatabaseError, transaction
from django.db.models import Max
from django.urls import reverse

from acceptance.audit import services as audit
from acceptance.audit.models import Event
from acceptance.common import blobs, clock
from acceptance.inspections.workplace import clear_abandoned
from acceptance.retention.removal import finish_removals, remove
from acceptance.retention.strays import remove_strays
from acceptance.review.services.conditions import open_conditions
from acceptance.review.tranches import is_decided
from acceptance.signing.models import Proposal
from acceptance.trials.expiry import ANNOUNCED, WARNING, removal_announced
from acceptance.trials.models import Rebaseline, Trial
from acceptance.trials.services.trials import tell_both
from evidence.plan.retention import length_of


def apply_retention(_: uuid.UUID) -> None:
    limited = Trial.objects.filter(plan__document__contains='"retention":', is_scheduled=False)
    faults = []
    for trial_id in limited.values_list("id", flat=True):
        try:
            with transaction.atomic():
                _apply(trial_id)
        except DatabaseError as error:
            faults.append(error)
    finish_removals()
    remove_strays()
    blobs.prune_copies()
    clear_abandoned()
    if faults:
        raise faults[0]


def _apply(trial_id: uuid.UUID) -> None:
    held, now = Trial.objects.select_for_update(no_key=True), clock.now()
    if (trial := held.filter(id=trial_id).first()) is None or trial.plan is None:
        return
    if not (retention := trial.plan.plan.retention):
        return
    events = Event.objects.filter(chain=trial.id)
    acted = events.exclude(actor=None).aggregate(at=Max("at"))["at"] or trial.created_at
    if now < acted + length_of(retention) - WARNING or _is_needed(trial):
        return
    if trial.parent_id:
        if _is_round_due(trial, acted):
            remove(trial, retention)
    elif not (told := removal_announced(trial)):
        _announce(trial, retention, now + WARNING)
    elif now >= told + WARNING:
        remove(trial, retention)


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
