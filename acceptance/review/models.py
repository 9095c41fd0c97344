import uuid
from functools import cached_property

from django.db import models

from acceptance.common import clock
from acceptance.signing.models import Proposal
from acceptance.trials.matrix import MatrixRow, matrix
from acceptance.trials.models import Evaluation, Trial


class Finding(models.Model):
    """A requirement that failed or lacked evidence. It stays on record once it is resolved."""

    class Kind(models.TextChoices):
        FAILURE = "failure"
        GAP = "gap"

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="findings")
    number = models.PositiveIntegerField()
    requirement_id = models.CharField(max_length=200)
    kind = models.CharField(max_length=20, choices=Kind)
    title = models.TextField()
    #: What is wrong, in a sentence, as of `evaluation`.
    summary = models.TextField()
    raised_at = models.DateTimeField(default=clock.now)
    #: The latest evaluation in which it stood.
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, related_name="+")
    resolved_at = models.DateTimeField(null=True)
    resolution = models.TextField(blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["trial", "number"], name="one_finding_number")
        ]

    def __str__(self) -> str:
        return f"finding {self.number}"

    @cached_property
    def row(self) -> MatrixRow:
        rows = matrix(self.evaluation.plan_version.plan, self.evaluation.result)
        return next(row for row in rows if row.requirement.id == self.requirement_id)


class Outcome(models.TextChoices):
    ACCEPTED = "accepted", "Accepted"
    ACCEPTED_WITH_COMMENTS = "accepted_with_comments", "Accepted with comments"
    REPEAT_AFTER_REPAIR = "repeat_after_repair", "Repeat after repair"
    REJECTED = "rejected", "Rejected"
    INSUFFICIENT_EVIDENCE = "insufficient_evidence", "Insufficient evidence"

    @property
    def accepts(self) -> bool:
        return self in (Outcome.ACCEPTED, Outcome.ACCEPTED_WITH_COMMENTS)


class Decision(models.Model):
    """What is to happen to the delivery. Its terms are the content of its proposal."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="decisions")
    number = models.PositiveIntegerField()
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, related_name="+")
    proposal = models.OneToOneField(Proposal, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["trial", "number"], name="one_decision_number")
        ]

    def __str__(self) -> str:
        return "Decided node by node" if self.proposal.content["nodes"] else self.outcome.label

    @property
    def outcome(self) -> Outcome:
        """For the delivery, but for the nodes that the terms name."""
        return Outcome(self.proposal.content["outcome"])

    @property
    def by_outcome(self) -> list[tuple[Outcome, list[str]]]:
        named = self.proposal.content["nodes"]
        outcomes = {node: named.get(node, self.outcome) for node in self.evaluation.result.nodes}
        groups = ((o, [node for node, own in outcomes.items() if own == o]) for o in Outcome)
        return [(outcome, nodes) for outcome, nodes in groups if nodes]

    @property
    def accepts_all(self) -> bool:
        return all(
            Outcome(o).accepts for o in (self.outcome, *self.proposal.content["nodes"].values())
        )

    @property
    def tone(self) -> str:
        """The verdict whose colour and shape it is shown with."""
        tones = {
            Outcome.ACCEPTED: "pass",
            Outcome.ACCEPTED_WITH_COMMENTS: "warn",
            Outcome.INSUFFICIENT_EVIDENCE: "insufficient",
        }
        return "warn" if self.proposal.content["nodes"] else tones.get(self.outcome, "fail")

    @property
    def exceptions(self) -> dict[str, dict[str, str]]:
        """The conditions that excuse a requirement, by its id."""
        return {
            c["requirement"]: c for c in self.proposal.content["conditions"] if c["requirement"]
        }

    @property
    def report_id(self) -> str:
        return f"{str(self.trial_id)[:8].upper()}-{self.number}"


class Report(models.Model):
    """The PDF of a decision that both parties signed. It is made once and never changes."""

    decision = models.OneToOneField(
        Decision, models.PROTECT, primary_key=True, related_name="report"
    )
    sha256 = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField()
    issued_at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return self.sha256
