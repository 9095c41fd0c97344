"""Reminders before a condition's deadline, and notices after it."""

import uuid

from django.db import transaction

from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.notices import services as notices
from acceptance.review.models import Condition

#: Days before the deadline. Once it has passed, both parties are told every week.
REMINDERS = (1, 7)


def send_reminders(_: uuid.UUID) -> None:
    today = clock.now().date()
    conditions = Condition.objects.filter(closed_at=None)
    for condition in conditions.select_related("decision__proposal", "decision__trial"):
        left = (condition.deadline - today).days
        if left < 0:
            _tell(condition, "overdue", f"week {(-left - 1) // 7}", "is overdue since")
        elif step := next((days for days in REMINDERS if left <= days), None):
            _tell(condition, "due", f"day {step}", "is due by")


@transaction.atomic
def _tell(condition: Condition, kind: str, step: str, words: str) -> None:
    trial, terms = condition.decision.trial, condition.terms
    subject = f"Condition {condition} {words} {condition.deadline}: {trial.title}"
    told = [
        notices.tell(
            party.organisation,
            f"{condition.id} {condition.deadline} {step}",
            f"condition.{kind}",
            subject,
            body=f"{terms['text']}\n\nIt is the {terms['owner']}'s to meet. {terms['retest']} "
            f"{terms['closure']}",
            page=condition.url,
            data={
                "trial": str(trial.id),
                "condition": str(condition),
                "deadline": str(condition.deadline),
            },
        )
        for party in trial.parties.all()
        if party.organisation and (kind == "overdue" or party.side == terms["owner"])
    ]
    if any(told):
        audit.append(trial.id, f"condition.{kind}", None, f"Sent a notice. {subject}")
