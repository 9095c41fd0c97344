"""A schedule's rounds, and the baselines made from them."""

from typing import Any

from django.db import models

from acceptance.signing.models import Proposal
from acceptance.trials.models.evaluations import Evaluation
from acceptance.trials.models.trials import Trial

_JUDGED = models.Q(trial__evaluation__revision__gte=models.F("trial__revision"))


class Rounds(models.QuerySet["Round"]):
    def with_verdicts(self) -> Any:
        return self.annotate(
            verdict=models.F("trial__evaluation__verdict"),
            sentence=models.F("trial__evaluation__sentence"),
            is_behind=models.Case(models.When(_JUDGED, then=False), default=True),
        )

    def behind(self) -> "Rounds":
        """Those with evidence that their verdict does not include yet."""
        return self.exclude(_JUDGED)

    def settled(self) -> "Rounds":
        """Those that are closed, or that already have an answer."""
        answered = models.Q(trial__evaluation__verdict__in=("pass", "warn", "fail"))
        return self.filter(answered | models.Q(closed_at__isnull=False))


class Round(models.Model):
    trial = models.OneToOneField(Trial, models.PROTECT, primary_key=True, related_name="round")
    parent = models.ForeignKey(Trial, models.PROTECT, related_name="rounds")
    schedule = models.CharField(max_length=200)
    number = models.PositiveIntegerField()
    stages = models.JSONField()
    opens_at = models.DateTimeField()
    due_at = models.DateTimeField()
    #: The change that called for it.
    cause = models.TextField(blank=True)
    #: As it stood when it was due. Runs that arrive later still count.
    closed_at = models.DateTimeField(null=True)
    was_missed = models.BooleanField(default=False)
    absent = models.JSONField(default=list)

    objects = Rounds.as_manager()

    class Meta:
        ordering = ["opens_at", "number"]
        constraints = [
            models.UniqueConstraint(fields=["parent", "schedule", "number"], name="one_round")
        ]

    def __str__(self) -> str:
        return f"round {self.number} of {self.schedule}"

    @property
    def is_waiting(self) -> bool:
        """Needs `with_verdicts`."""
        return self.closed_at is None and vars(self)["verdict"] in (None, "insufficient")


class Rebaselines(models.QuerySet["Rebaseline"]):
    def agreed(self) -> "Rebaselines":
        agreed = self.filter(proposal__state=Proposal.State.AGREED)
        return agreed.select_related("proposal").order_by("proposal__closed_in")


class Rebaseline(models.Model):
    """A round's results, proposed as the baseline of some nodes."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="rebaselines")
    round = models.ForeignKey(Round, models.PROTECT, related_name="+")
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, related_name="+")
    proposal = models.OneToOneField(Proposal, models.PROTECT, related_name="+")

    objects = Rebaselines.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.proposal)

    @property
    def nodes(self) -> list[str]:
        return list(self.proposal.content["nodes"])
