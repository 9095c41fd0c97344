from typing import Any

from django.db import models

from acceptance.common import clock
from evidence.documents.canonical import digest

GENESIS = "0" * 64


class Chain(models.Model):
    """The trail of one trial or organisation, whose id it shares."""

    id = models.UUIDField(primary_key=True)
    length = models.PositiveBigIntegerField(default=0)
    head = models.CharField(max_length=64, default=GENESIS)

    def __str__(self) -> str:
        return str(self.id)


class Event(models.Model):
    """One change. It holds nothing personal, so that it never has to be erased."""

    chain = models.ForeignKey(Chain, models.PROTECT, related_name="events")
    sequence = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    action = models.CharField(max_length=60)
    #: None when the portal itself acted.
    actor = models.UUIDField(null=True)
    party = models.CharField(max_length=20, blank=True)
    detail_digest = models.CharField(max_length=64)
    previous = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["chain", "sequence"], name="one_event_per_place")
        ]

    def __str__(self) -> str:
        return f"{self.sequence} {self.action}"

    def document(self) -> dict[str, Any]:
        """What `hash` is the digest of."""
        return {
            "type": "event",
            "version": 1,
            "chain": str(self.chain_id),
            "sequence": self.sequence,
            "at": clock.iso(self.at),
            "action": self.action,
            "actor": self.actor and str(self.actor),
            "party": self.party,
            "detail": self.detail_digest,
            "previous": self.previous,
        }


class Detail(models.Model):
    """An event's words and names. Salted, so that its digest says nothing once it is erased."""

    event = models.OneToOneField(Event, models.PROTECT, primary_key=True, related_name="detail")
    salt = models.CharField(max_length=32)
    actor_name = models.TextField(blank=True)
    summary = models.TextField()
    data = models.JSONField(default=dict)
    #: All of the above in lower case, since SQLite's LIKE folds only ASCII.
    search = models.TextField()

    def __str__(self) -> str:
        return self.summary

    def digest(self) -> str:
        fields = {"salt": self.salt, "actor_name": self.actor_name, "summary": self.summary}
        return digest({"type": "event_detail", "version": 1, **fields, "data": self.data})
