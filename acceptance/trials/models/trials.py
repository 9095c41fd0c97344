"""A trial, its parties and its comments, and what stays of it."""

import uuid
from functools import cached_property

from django.conf import settings
from django.db import models

from acceptance.accounts.models import Organisation
from acceptance.common import clock
from evidence.hosts import HostNames
from evidence.plan.schedule import Schedule
from evidence.plan.schema import Plan


class Side(models.TextChoices):
    CUSTOMER = "customer"
    SUPPLIER = "supplier"

    @property
    def other(self) -> "Side":
        return Side.SUPPLIER if self is Side.CUSTOMER else Side.CUSTOMER


class Trial(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    title = models.CharField(max_length=200)
    #: An example, labelled so wherever it is shown.
    simulated = models.BooleanField(default=False)
    #: The self-service cloud that the customer tries alone. It has no account, and signs nothing.
    alone_with = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=clock.now)
    #: The version in force: the last that both parties signed.
    plan = models.ForeignKey("PlanVersion", models.PROTECT, null=True, related_name="+")
    #: The accepted results of an earlier trial, for `relative_to: baseline`.
    baseline = models.ForeignKey("Evaluation", models.PROTECT, null=True, related_name="+")
    #: Its plan has schedules, so it is judged round by round and takes no decision.
    is_scheduled = models.BooleanField(default=False)
    #: For a round, the trial whose schedule it belongs to.
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    #: Rises with every change to what a verdict depends on.
    revision = models.PositiveBigIntegerField(default=0)
    #: An import is under way, so the trial may hold only a part of a delivery.
    is_importing = models.BooleanField(default=False)
    evaluation = models.ForeignKey("Evaluation", models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return self.title

    @property
    def is_evaluating(self) -> bool:
        evaluated = self.evaluation.revision if self.evaluation else -1
        return self.plan_id is not None and (self.is_importing or evaluated < self.revision)

    @property
    def awaits_an_import(self) -> bool:
        """Its own or, for a round, one that may bring it more runs."""
        return self.is_importing or (self.parent is not None and self.parent.is_importing)

    @property
    def schedules(self) -> tuple[Schedule, ...]:
        return self.plan.plan.schedules if self.plan and self.is_scheduled else ()

    @property
    def has_fleet(self) -> bool:
        several = self.plan is not None and self.plan.plan.system.nodes.count > 1
        return self.parent_id is None and (several or self.is_scheduled)

    @cached_property
    def node_names(self) -> tuple[str, ...]:
        """Those that have a page: the plan's, and any other that was judged."""
        planned = self.plan.plan.system.nodes.names if self.plan else ()
        judged = self.evaluation.brief.nodes if self.evaluation else {}
        return tuple(dict.fromkeys((*planned, *judged)))

    @cached_property
    def _host_names(self) -> HostNames:
        return HostNames(self.node_names)

    @property
    def judged_plan(self) -> Plan | None:
        """The one whose stages and metrics the verdict's sentences speak of."""
        return self.evaluation.plan_version.plan if self.evaluation else None

    @property
    def metrics_read(self) -> set[str]:
        evaluation = self.evaluation
        return evaluation.brief.metrics_read(evaluation.plan_version.plan) if evaluation else set()

    def node_named(self, printed: str) -> str | None:
        """The node that a tool or a person means."""
        return self._host_names.find(printed)

    @property
    def sides(self) -> dict[str, "Party"]:
        return {party.side: party for party in self.parties.all()}


class Party(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="parties")
    side = models.CharField(max_length=20, choices=Side)
    #: None until the invitation is accepted.
    organisation = models.ForeignKey(Organisation, models.PROTECT, null=True, related_name="+")
    #: It has put the trial out of its own list. The other party is not told.
    has_archived = models.BooleanField(default=False)

    class Meta:
        ordering = ["side"]
        constraints = [
            models.UniqueConstraint(fields=["trial", "side"], name="one_party_per_side"),
            models.UniqueConstraint(fields=["trial", "organisation"], name="one_side_per_party"),
        ]

    def __str__(self) -> str:
        return (
            self.organisation.name
            if self.organisation
            else self.trial.alone_with or "not joined yet"
        )


class Comment(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="comments")
    #: What it is about: `plan`, or `finding 3`.
    topic = models.CharField(max_length=60)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    party = models.CharField(max_length=20, choices=Side)
    text = models.TextField()
    #: The comment that it answers.
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="replies")
    #: Each with its `name`, `sha256` and `size`.
    attachments = models.JSONField(default=list)
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text


class Tombstone(models.Model):
    """What stays of a trial or round once its agreed retention has run out."""

    id = models.UUIDField(primary_key=True)
    organisations = models.ManyToManyField(Organisation, related_name="+")
    removed_at = models.DateTimeField(default=clock.now)
    retention = models.CharField(max_length=20)
    #: Where its audit trail ended, against which an archive or a receipt can still be held.
    length = models.PositiveBigIntegerField()
    head = models.CharField(max_length=64)
    #: Its stored files that are still to go, and when they were set aside.
    files = models.JSONField(default=list)
    set_aside_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return (
            f"It was removed on {self.removed_at:%Y-%m-%d}, after the agreed retention of "
            f"{self.retention}. Its audit trail ended at event {self.length}, {self.head}."
        )

    @staticmethod
    def shells() -> list[uuid.UUID]:
        """The removed trials whose rows are still being cleared away."""
        left = Trial.objects.filter(id__in=Tombstone.objects.values("id"))
        return list(left.values_list("id", flat=True))
