import json
import uuid
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models


class Proposal(models.Model):
    """Something for the parties to decide together. Only its state ever changes."""

    class State(models.TextChoices):
        OPEN = "open"
        AGREED = "agreed"
        DECLINED = "declined"
        #: Withdrawn, or overtaken by a change in what it rests on.
        LAPSED = "lapsed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    #: The trial.
    scope = models.UUIDField(db_index=True)
    kind = models.CharField(max_length=40)
    #: RFC 8785 JSON: the exact bytes that `digest` is the SHA-256 of.
    document = models.TextField()
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField()
    state = models.CharField(max_length=20, choices=State, default=State.OPEN)
    closed_at = models.DateTimeField(null=True)
    #: Its place among the trial's audit events when it closed, which orders agreed proposals.
    closed_in = models.PositiveBigIntegerField(null=True)
    why_closed = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.terms["summary"])

    @cached_property
    def terms(self) -> dict[str, Any]:
        terms: dict[str, Any] = json.loads(self.document)
        return terms

    @property
    def content(self) -> dict[str, Any]:
        content: dict[str, Any] = self.terms["content"]
        return content

    @property
    def is_open(self) -> bool:
        return self.state == self.State.OPEN

    @property
    def is_agreed(self) -> bool:
        return self.state == self.State.AGREED

    @property
    def awaited(self) -> list[str]:
        """The parties whose signatures it still needs."""
        agreeing = [s.party for s in self.statements.all() if s.stance == Statement.Stance.AGREE]
        signers = self.terms["signers"].items() if self.is_open else ()
        return [party for party, needed in signers if agreeing.count(party) < needed["count"]]


class Statement(models.Model):
    """One person's signature on a proposal."""

    class Stance(models.TextChoices):
        AGREE = "agree"
        DECLINE = "decline"

    class Method(models.TextChoices):
        SESSION = "session", "signed in"
        PASSWORD = "password", "confirmed by password"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="statements")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    party = models.CharField(max_length=20)
    stance = models.CharField(max_length=20, choices=Stance)
    at = models.DateTimeField()
    document = models.TextField()
    digest = models.CharField(max_length=64, unique=True)
    method = models.CharField(max_length=20, choices=Method)
    #: What backs the signature. For both present methods that is the portal's word.
    proof = models.JSONField()

    class Meta:
        ordering = ["at"]
        constraints = [models.UniqueConstraint(fields=["proposal", "user"], name="one_statement")]

    def __str__(self) -> str:
        return f"{self.terms['name']} for the {self.party}"

    @cached_property
    def terms(self) -> dict[str, Any]:
        terms: dict[str, Any] = json.loads(self.document)
        return terms
