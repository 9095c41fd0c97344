"""Beat opens and closes rounds. A missed round or an absent node is reported, never skipped."""

import uuid

from django.db import transaction
from django.urls import reverse

from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.trials.models import Evaluation, Round, Trial
from acceptance.trials.services import rounds
from acceptance.trials.services.trials import locked_trial, tell_both
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.judging.evaluation import Verdict

_ABSENCES = (Reason.MISSING_RUN, Reason.MISSING_SUBJECT)


def keep_schedules(_: uuid.UUID) -> None:
    for trial_id in Trial.objects.filter(is_scheduled=True).values_list("id", flat=True):
        with transaction.atomic():
            rounds.open_due_rounds(locked_trial(trial_id))
    for due in Round.objects.filter(closed_at=None, due_at__lte=clock.now()):
        _close(due)


@transaction.atomic
def _close(due: Round) -> None:
    parent = locked_trial(due.parent_id)
    due.refresh_from_db()
    if parent.is_importing:
        return
    if due.closed_at or due.trial.is_evaluating or due.trial.evaluation is None:
        return
    result = due.trial.evaluation.result
    lacks = (lack for one in result.having(*Verdict) for lack in one.missing if one.nodes)
    due.absent = sorted({n for lack in lacks if lack.reason in _ABSENCES for n in lack.nodes})
    due.closed_at, due.was_missed = clock.now(), not any(run.counted for run in result.runs)
    due.save()
    jobs.enqueue("update_findings", due.trial_id)
    words = f"{result.verdict.words}: {result.sentence}"
    words += f" Results are absent from {name_some(due.absent)}." * bool(due.absent)
    words = "No run that counts arrived in time." if due.was_missed else words
    action = "round.missed" if due.was_missed else "round.closed"
    audit.append(parent.id, action, None, f"Closed {due}. {words}", nodes=due.absent)
    if result.verdict is Verdict.INSUFFICIENT or due.absent:
        kind = "round.missed" if due.was_missed else "round.incomplete"
        _tell(due, kind, "was missed" if due.was_missed else "is incomplete", words)


def tell_of_failure(failed: Round, evaluation: Evaluation) -> None:
    if evaluation.verdict == Verdict.FAIL:
        nodes = [node for node, own in evaluation.brief.nodes.items() if own is Verdict.FAIL]
        _tell(failed, "round.failed", "failed", f"{evaluation.sentence} On {name_some(nodes)}.")


def _tell(own: Round, kind: str, verb: str, body: str) -> None:
    subject, page = f"{own.trial.title} {verb}", reverse("trial", args=[own.trial_id])
    occasion = f"{own.trial_id} {kind}"
    tell_both(own.parent, occasion, kind, subject, body=body, page=page, round=str(own.trial_id))
