from typing import Any

from django.db import models

from acceptance.common import clock
from evidence.signoff.chain import GENESIS


class Chain(models.Model):
    """The trail of one trial or organisation, whose id it shares."""

    id = models.UUIDField(primary_key=True)
    length = models.PositiveBigIntegerField(default=0)
    head = models.CharField(max_length=64, default=GENESIS)
    #: The latest check of it: when it began, how long it was then, and what was wrong.
    checked_at = models.DateTimeField(null=True)
    checked_length = models.PositiveBigIntegerField(default=0)
    fault = models.TextField(blank=True)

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
    #: The digest of the proposal or statement that it records.
    about = models.CharField(max_length=64, blank=True)
    detail_digest = models.CharField(max_length=64)
    previous = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["chain", "sequence"], name="one_event_per_place")
        ]
        indexes = [
            models.Index(fields=["chain", "id"]),
            models.Index(fields=["actor", "id"]),
            models.Index(fields=["action", "id"]),
            models.Index(fields=["at"]),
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
            "about": self.about,
            "detail": self.detail_digest,
            "previous": self.previous,
        }

    def entry(self) -> dict[str, Any]:
        """As it stands in an archive."""
        detail = self.detail.document() if hasattr(self, "detail") else None
        return {"event": self.document(), "hash": self.hash, "detail": detail}


class Mention(models.Model):
    """An index of what an event concerns: its nodes, and topics such as `run r1` or `finding 3`."""

    event = models.ForeignKey(Event, models.PROTECT, related_name="mentions")
    name = models.CharField(max_length=200)

    class Meta:
        indexes = [models.Index(fields=["name", "event"])]

    def __str__(self) -> str:
        return self.name


class Identifiers(models.Model):
    """An index of the UUIDs and serial numbers that a topic concerns.

    They are known only once the files have been read, and by then its events are sealed.
    """

    chain = models.ForeignKey(Chain, models.PROTECT, related_name="+")
    topic = models.CharField(max_length=200)
    #: In lower case, one to a line.
    search = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["chain", "topic"], name="one_topic")]

    def __str__(self) -> str:
        return self.topic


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

    def document(self) -> dict[str, Any]:
        fields = {"salt": self.salt, "actor_name": self.actor_name, "summary": self.summary}
        return {"type": "event_detail", "version": 1, **fields, "data": self.data}
