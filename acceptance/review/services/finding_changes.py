"""Changes to findings, worked out with no lock held and then written one by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.review.models import Condition, Finding
from acceptance.trials.models import Trial
from acceptance.trials.services.trials import locked_trial

#: It is called under the trial's lock.
Change = Callable[[], None]
_OF_THE_EVIDENCE = (Finding.Kind.FAILURE, Finding.Kind.GAP, Finding.Kind.REPAIR)


@dataclass(frozen=True)
class Changes:
    trial: Trial
    #: `state_of` the trial, from before they were worked out.
    worked_out_on: object
    changes: Sequence[Change]

    def write(self) -> bool:
        """False if they have gone out of date. The rest must then be worked out again."""
        expected = self.worked_out_on
        for change in self.changes or [lambda: None]:
            with transaction.atomic():
                trial = locked_trial(self.trial.id)
                if state_of(trial) != expected:
                    return False
                change()
                expected = state_of(trial)
        return True


def state_of(trial: Trial) -> object:
    """All that changes to findings rest on, and that others may change meanwhile."""
    conditions = Condition.objects.filter(decision__trial=trial).order_by("id")
    standing = trial.findings.filter(kind__in=_OF_THE_EVIDENCE, resolved_at=None)
    return (
        trial.evaluation_id,
        list(conditions.values_list("id", "closed_at")),
        list(standing.values_list("id", "evaluation", "summary")),
    )


def add(finding: Finding) -> None:
    finding.number = Finding.objects.filter(trial=finding.trial_id).count() + 1
    finding.save()


def resolve(finding: Finding, resolution: str, **data: Any) -> None:
    finding.resolved_at, finding.resolution = clock.now(), resolution
    finding.save(update_fields=["resolved_at", "resolution"])
    tell(finding, "resolved", f"Closed {finding}. {resolution}", **data)


def tell(finding: Finding, verb: str, words: str, **data: Any) -> None:
    audit.append(finding.trial_id, f"finding.{verb}", None, words, finding=finding.number, **data)
