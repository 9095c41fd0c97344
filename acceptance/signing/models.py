import json
import uuid
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import clock
from evidence.signoff import tally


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
        return list(self.outstanding)

    @property
    def outstanding(self) -> dict[str, list[str]]:
        """Those parties, each with the named people that it still needs."""
        statements = [statement.terms for statement in self.statements.all()]
        return tally.outstanding(self.terms["signers"], statements) if self.is_open else {}

    def awaits(self, actor: Actor) -> bool:
        people, needed = self.outstanding.get(actor.party), self.terms["signers"][actor.party]
        is_asked = people is not None and (not people or actor.user.email in people)
        return is_asked and actor.has(Role(needed["role"]))


class Statement(models.Model):
    """One person's signature on a proposal."""

    class Stance(models.TextChoices):
        AGREE = "agree"
        DECLINE = "decline"
        #: Disagrees, but lets the others answer too.
        DISSENT = "dissent"

    class Method(models.TextChoices):
        SESSION = "session", "signed in"
        PASSWORD = "password", "confirmed by password"
        PASSKEY = "passkey", "signed with a passkey"
        SSH = "ssh", "signed with an SSH key"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="statements")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    party = models.CharField(max_length=20)
    stance = models.CharField(max_length=20, choices=Stance)
    at = models.DateTimeField()
    document = models.TextField()
    digest = models.CharField(max_length=64, unique=True)
    method = models.CharField(max_length=20, choices=Method)
    #: What backs the signature: a key's own signature, or the portal's word.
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


class Receipt(models.Model):
    """What the portal gave a signer, under its seal."""

    statement = models.OneToOneField(
        Statement, models.PROTECT, primary_key=True, related_name="receipt"
    )
    sealed = models.TextField()

    def __str__(self) -> str:
        return f"receipt-{self.statement.digest[:12]}.json"


class PersonalKey(models.Model):
    """The public half of a passkey or an SSH key. Plans keep a copy of the ones that they fix."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="keys")
    fingerprint = models.CharField(max_length=60, unique=True)
    name = models.CharField(max_length=200)
    key = models.JSONField()
    added_at = models.DateTimeField(default=clock.now)
    removed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.fingerprint


class PortalKey(models.Model):
    """The one key that seals receipts and archives. Every proposal names it."""

    private_pem = models.TextField()
    certificate_pem = models.TextField()

    def __str__(self) -> str:
        return "The portal's key"
