"""A person's trials: searched, filtered, and what in them waits for that person."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from django import forms
from django.db.models import OuterRef, Q, QuerySet, Subquery

from acceptance.accounts.models import Role, User
from acceptance.audit.models import Event
from acceptance.review.models import Condition, Decision
from acceptance.review.situation import Situation
from acceptance.review.steps import Step
from acceptance.signing.models import Proposal
from acceptance.trials.access import actor_in, visible_trials
from acceptance.trials.models import Party, Trial
from acceptance.trials.services.signatures import lately_declined

#: Of trials that have been quiet for longer, only signatures and deadlines wait.
_LATELY_ACTIVE = 40

_DECIDED = Q(id__in=Decision.objects.filter(proposal__state=Proposal.State.AGREED).values("trial"))
_PHASES = {
    "plan": ("Plan not agreed", Q(plan=None)),
    "testing": ("No decision yet", Q(plan__isnull=False, is_scheduled=False) & ~_DECIDED),
    "decided": ("Has a signed decision", _DECIDED),
    "scheduled": ("Checked on a schedule", Q(is_scheduled=True)),
}
_VERDICTS = {
    "fail": ("Failed", ["fail"]),
    "insufficient": ("Insufficient evidence", ["insufficient"]),
    "pass": ("Passed", ["pass", "warn"]),
}


def own_trials(user: User) -> QuerySet[Trial]:
    """The most recently active first."""
    latest = Event.objects.filter(chain=OuterRef("id")).order_by("-sequence")[:1]
    trials = visible_trials(user).annotate(active_at=Subquery(latest.values("at")))
    return trials.order_by("-active_at", "-created_at", "id")


def archived_by(user: User) -> Q:
    own = Party.objects.filter(organisation__in=user.memberships.values("organisation"))
    return Q(id__in=own.filter(has_archived=True).values("trial"))


class TrialFilter(forms.Form):
    q = forms.CharField(label="Title, company or order number", required=False, max_length=200)
    progress = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((key, one[0]) for key, one in _PHASES.items())]
    )
    verdict = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((key, one[0]) for key, one in _VERDICTS.items())]
    )
    show = forms.ChoiceField(
        required=False, choices=[("", "Current"), ("archived", "Archived"), ("all", "All")]
    )

    def matching(self, user: User) -> QuerySet[Trial]:
        """Archived or not."""
        trials = own_trials(user).filter(parent=None)
        if not self.is_valid():
            return trials.none()
        if phase := self.cleaned_data["progress"]:
            trials = trials.filter(_PHASES[phase][1])
        if verdict := self.cleaned_data["verdict"]:
            trials = trials.filter(
                evaluation__verdict__in=_VERDICTS[verdict][1], is_scheduled=False
            )
        if words := self.cleaned_data["q"].casefold().split():
            # Folded here, since SQLite folds only ASCII.
            names = {trial.id: _names_of(trial) for trial in trials.defer("evaluation__outline")}
            found = [key for key, text in names.items() if all(word in text for word in words)]
            trials = trials.filter(id__in=found)
        return trials


def _names_of(trial: Trial) -> str:
    names = [trial.title, *map(str, trial.parties.all())]
    names += (one.organisation.legal_name for one in trial.parties.all() if one.organisation)
    terms = json.loads(trial.plan.document).get("certificate", {}) if trial.plan else {}
    names += (terms.get(key, "") for key in ("order_number", "contract_number"))
    return " ".join(names).casefold()


@dataclass(frozen=True)
class Waiting:
    trial: Trial
    steps: list[Step]


def waiting_for(user: User, situation_of: Callable[[Trial], Situation]) -> list[Waiting]:
    """Deadlines first, then signatures. Neither is hidden by a trial's age or by archiving it."""
    trials = own_trials(user)
    pending = Proposal.objects.filter(state=Proposal.State.OPEN).exclude(kind="finding")
    pending |= lately_declined()
    conditioned = Condition.objects.filter(closed_at=None).values("decision__trial")
    binding = trials.filter(Q(id__in=pending.values("scope")) | Q(id__in=conditioned))
    archived = set(trials.filter(archived_by(user)).values_list("id", flat=True))
    waiting = []
    for trial in dict.fromkeys([*trials.filter(parent=None)[:_LATELY_ACTIVE], *binding]):
        actor = actor_in(trial, user)
        steps = [
            one for one in situation_of(trial).steps if one.is_for(actor) and not one.is_optional
        ]
        if trial.id in archived:
            steps = [one for one in steps if one.due or _is_signature(one)]
        if steps:
            waiting.append(Waiting(trial, sorted(steps, key=_urgency)))
    return sorted(waiting, key=lambda one: _urgency(one.steps[0]))


def _is_signature(step: Step) -> bool:
    return step.role is Role.SIGNATORY and step.party is not None


def _urgency(step: Step) -> tuple[date, bool]:
    return step.due or date.max, not _is_signature(step)
