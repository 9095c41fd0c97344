import uuid
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse

from acceptance.common import clock
from acceptance.signing.models import Proposal
from acceptance.trials.matrix import MatrixRow
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.verdicts.parts import row_of
from evidence.judging import evaluation as results
from evidence.plan.retelling import with_names
from evidence.plan.schema import Plan
from evidence.signoff.tally import CONFIRMATION


class Finding(models.Model):
    """A failure, a gap, or what someone raised. It stays on record once it is resolved."""

    class Kind(models.TextChoices):
        FAILURE = "failure"
        GAP = "gap"
        RAISED = "raised"
        DRIFT = "drift"
        #: A later inventory contradicts a recorded repair.
        REPAIR = "repair"

    class Cause(models.TextChoices):
        UNKNOWN = "unknown"
        HARDWARE = "hardware"
        ENVIRONMENT = "environment"
        SOFTWARE = "software"
        WORKLOAD = "workload"

    class NodeOutcome(models.TextChoices):
        REPAIRED = "repaired"
        RETESTED = "retested"
        QUARANTINED = "quarantined"
        EXCEPTION = "exception"

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="findings")
    number = models.PositiveIntegerField()
    requirement_id = models.CharField(max_length=200, blank=True)
    kind = models.CharField(max_length=20, choices=Kind)
    title = models.TextField()
    #: What is wrong, in a sentence, as of `evaluation`.
    summary = models.TextField()
    nodes = models.JSONField(default=list)
    #: Each value that ever broke the bound, in words, with its place in the raw files. One that
    #: the verdict no longer rests on says why under `superseded`.
    particulars = models.JSONField(default=list)
    cause = models.CharField(max_length=20, choices=Cause, default=Cause.UNKNOWN)
    outcomes = models.JSONField(default=dict)
    #: The parties' positions on it, in each wording that it has had.
    proposals = models.ManyToManyField(Proposal, related_name="+")
    #: For a finding that a person raised.
    raised_by = models.CharField(max_length=200, blank=True)
    party = models.CharField(max_length=20, blank=True)
    raised_at = models.DateTimeField(default=clock.now)
    #: The latest evaluation in which it stood.
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, null=True, related_name="+")
    resolved_at = models.DateTimeField(null=True)
    resolution = models.TextField(blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["trial", "number"], name="one_finding_number")
        ]

    def __str__(self) -> str:
        return f"finding {self.number}"

    @property
    def words(self) -> str:
        """The summary for people. What a person wrote stays as written."""
        return self.summary if self.raised_by else with_names(self.summary, self.trial.judged_plan)

    @cached_property
    def row(self) -> MatrixRow | None:
        return row_of(self.evaluation, self.requirement_id) if self.evaluation else None


class PackingList(models.Model):
    """A file in which the supplier says which serial numbers it shipped. It never changes."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="packing_lists")
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=200)
    sha256 = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField()
    #: It stands beside the lists before it, as that of a further delivery does.
    is_addition = models.BooleanField()
    uploaded_by = models.CharField(max_length=200)
    party = models.CharField(max_length=20)
    uploaded_at = models.DateTimeField(default=clock.now)
    #: What was read from it, as JSON.
    reading = models.TextField()

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["trial", "number"], name="one_packing_list_number")
        ]

    def __str__(self) -> str:
        return f"packing list {self.number}"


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
    #: For its page, the first things that the evidence does not show. Version 0.1.0 kept none.
    unobserved = models.JSONField(null=True)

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
    def tranche(self) -> dict[str, Any] | None:
        """What it says of the one tranche that it is about."""
        return self.proposal.content.get("tranche")

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """Of each node that it covers."""
        named, usual = self.proposal.content["nodes"], self.outcome
        return {node: Outcome(named.get(node, usual)) for node in self.evaluation.brief.nodes}

    @property
    def by_outcome(self) -> list[tuple[Outcome, list[str]]]:
        groups = ((o, [node for node, own in self.outcomes.items() if own is o]) for o in Outcome)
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


class Condition(models.Model):
    """One comment of a signed decision, followed until it is closed."""

    decision = models.ForeignKey(Decision, models.PROTECT, related_name="conditions")
    number = models.PositiveIntegerField()
    #: As both parties last agreed it.
    deadline = models.DateField()
    closed_at = models.DateTimeField(null=True)
    #: The later decision that ended it unmet.
    ended_by = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="+")
    #: The retest as of this evaluation of the trial, and the digest of what that was judged on.
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, null=True, related_name="+")
    outcome = models.TextField(blank=True)
    judged_on = models.CharField(max_length=64, blank=True)

    class Meta:
        ordering = ["decision__number", "number"]
        constraints = [models.UniqueConstraint(fields=["decision", "number"], name="one_condition")]

    def __str__(self) -> str:
        return f"{self.decision.number}.{self.number}"

    @property
    def terms(self) -> dict[str, Any]:
        terms: dict[str, Any] = self.decision.proposal.content["conditions"][self.number - 1]
        return terms

    @property
    def needs_retest(self) -> bool:
        """Otherwise it closes when the parties confirm it."""
        return self.terms["plan"] is not None

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate(self.terms["plan"])

    @property
    def retests_its_requirement(self) -> bool:
        """Otherwise the parties chose another rule, which may ask less."""
        if not self.needs_retest:
            return False
        agreed = self.decision.evaluation.plan_version.plan.requirements
        excepted = (one for one in agreed if one.id == self.terms["requirement"])
        rule = self.plan.requirements[0].as_json()
        return any(
            {**one.as_json(), "artifact": None} == {**rule, "artifact": None} for one in excepted
        )

    @property
    def retest(self) -> results.Evaluation | None:
        return results.Evaluation.model_validate_json(self.outcome) if self.outcome else None

    @property
    def is_met(self) -> bool:
        return self.closed_at is not None and self.ended_by_id is None

    @property
    def is_closing(self) -> bool:
        """Its closure is proposed, and awaits signatures."""
        awaited = self.amendments.filter(proposal__state=Proposal.State.OPEN)
        return awaited.filter(proposal__kind__in=CLOSING_KINDS).exists()

    @property
    def has_addendum(self) -> bool:
        return self.amendments.exclude(proposal__report=None).exists()

    @property
    def is_overdue(self) -> bool:
        return self.closed_at is None and self.deadline < clock.now().date()

    @property
    def tone(self) -> str:
        if self.closed_at:
            return "pass" if self.is_met else "neutral"
        return "fail" if self.is_overdue else "warn"

    @property
    def url(self) -> str:
        return reverse(
            "condition", args=[self.decision.trial_id, self.decision.number, self.number]
        )


#: The kinds of amendment that close their condition, and get an addendum.
CLOSING_KINDS = ("closure", CONFIRMATION)


class Amendment(models.Model):
    """A proposal about a condition: to close it, or to move its deadline."""

    condition = models.ForeignKey(Condition, models.PROTECT, related_name="amendments")
    proposal = models.OneToOneField(Proposal, models.PROTECT, related_name="+")
    #: For a closure, the retest that it rests on.
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, null=True, related_name="+")
    outcome = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.proposal)

    @property
    def report_id(self) -> str:
        return f"{self.condition.decision.report_id}-A{self.condition.number}"


class Packing(models.Model):
    """The evidence for this proposal was packed and found whole, so it may be signed."""

    proposal = models.OneToOneField(
        Proposal, models.PROTECT, primary_key=True, related_name="packing"
    )
    checked_at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return str(self.proposal)


class Report(models.Model):
    """The PDF of a signed decision or closure. It is made once and never changes."""

    proposal = models.OneToOneField(
        Proposal, models.PROTECT, primary_key=True, related_name="report"
    )
    sha256 = models.CharField(max_length=64)
    size = models.PositiveBigIntegerField()
    issued_at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return self.sha256


class DraftReport(models.Model):
    """The latest unsigned PDF of a trial or of one decision. Both parties get the same."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="draft_reports")
    #: The decision's number, or 0 for the trial as it stands.
    decision = models.PositiveIntegerField()
    #: The digests of its verdict, and of all else that it shows.
    evaluation = models.CharField(max_length=64, blank=True)
    key = models.CharField(max_length=64, blank=True)
    made_at = models.DateTimeField(null=True)
    pdf = models.BinaryField(default=b"")
    refusal = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trial", "decision"], name="one_draft_report")
        ]

    def __str__(self) -> str:
        return self.key


class ProposalRequest(models.Model):
    """A decision that a job is to propose for a signatory, and how that ended."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="proposal_requests")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    made_at = models.DateTimeField(default=clock.now)
    #: The verdict that the person was looking at.
    evaluation = models.UUIDField()
    terms = models.TextField()
    #: The form as it was sent, to be shown again after a refusal.
    answers = models.TextField()
    decision = models.PositiveIntegerField(null=True)
    refusal = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.id)
