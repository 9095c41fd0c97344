import hashlib
import uuid
from datetime import datetime, timedelta
from functools import cached_property

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import models

from acceptance.accounts.models import Organisation, Token
from acceptance.common import clock
from acceptance.trials.models import Run, Side, Trial
from evidence.runs import recording


class EnrolmentCode(models.Model):
    """Any number of nodes can trade it for a token each, until it expires."""

    secret_hash = models.CharField(max_length=64, unique=True)
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="+")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Enrolment code of {self.organisation}"


class Agent(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="agents")
    party = models.CharField(max_length=20, choices=Side)
    node = models.CharField(max_length=200)
    token = models.OneToOneField(Token, models.PROTECT, related_name="agent")
    last_seen = models.DateTimeField(default=clock.now)
    version = models.CharField(max_length=50, blank=True)
    #: Seconds by which its clock is ahead of the portal's.
    clock_offset = models.FloatField(null=True)
    #: Its chain of runs, and how many it says that it has opened.
    spool = models.CharField(max_length=200, blank=True)
    opened = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.node


class Part(models.Model):
    """One node's share of a run."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    run = models.ForeignKey(Run, models.PROTECT, related_name="parts")
    node = models.CharField(max_length=200)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="parts")
    #: As the agent wrote them. The closing is empty until every file is here.
    opening_text = models.TextField()
    closing_text = models.TextField(blank=True)
    #: Its place in the chain of runs that its agent numbers, as the opening says.
    spool = models.CharField(max_length=200)
    number = models.PositiveIntegerField()
    #: For people: why it does not follow on from the part before it in that chain.
    chain_break = models.TextField(blank=True)
    last_seen = models.DateTimeField(default=clock.now)
    #: The length so far of each file that is arriving, by kind and path.
    received = models.JSONField(default=dict)
    reports = models.PositiveIntegerField(default=0)
    #: What had arrived was added to the run when a person closed that.
    salvaged = models.BooleanField(default=False)

    class Meta:
        ordering = ["node"]
        constraints = [models.UniqueConstraint(fields=["run", "node"], name="one_part_per_node")]
        # The last two let a page find the few that need a look among all of a trial's parts.
        indexes = [
            models.Index(fields=["spool", "number"], name="chain_of_parts"),
            models.Index(fields=["agent"], condition=models.Q(closing_text=""), name="open_parts"),
            models.Index(
                fields=["agent"], condition=~models.Q(chain_break=""), name="chain_breaks"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.run} on {self.node}"

    @cached_property
    def opening(self) -> recording.Opening:
        return recording.parse(recording.Opening, self.opening_text)

    @property
    def closing(self) -> recording.Closing | None:
        return recording.parse(recording.Closing, self.closing_text) if self.closing_text else None

    def length_of(self, kind: str, path: str) -> int:
        """How much of a file has arrived."""
        length: int = self.received.get(kind, {}).get(path, 0)
        return length

    @property
    def is_silent(self) -> bool:
        return not self.closing_text and self.last_seen < self.silent_before()

    @staticmethod
    def silent_before() -> datetime:
        return clock.now() - timedelta(seconds=max(60, 3 * settings.AGENT_REPORT_SECONDS))


class Reading(models.Model):
    """The cards at one moment, shown while the part runs. No verdict rests on it."""

    part = models.ForeignKey(Part, models.PROTECT, related_name="readings", db_index=False)
    #: Slots are used in turn, so only the latest readings are kept.
    slot = models.PositiveSmallIntegerField()
    at = models.DateTimeField()
    cards = models.JSONField()

    class Meta:
        ordering = ["at"]
        constraints = [models.UniqueConstraint(fields=["part", "slot"], name="one_reading")]

    def __str__(self) -> str:
        return clock.iso(self.at)


class Piece(models.Model):
    """A stretch of a file that is still arriving."""

    class Kind(models.TextChoices):
        FILES = "files"
        ORIGINALS = "originals"

    part = models.ForeignKey(Part, models.PROTECT, related_name="pieces", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    path = models.CharField(max_length=500)
    #: The file's length with this piece.
    end = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    #: A small piece is kept here, which costs no write to the storage.
    content = models.BinaryField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["part", "kind", "path", "end"], name="one_piece")
        ]

    def __str__(self) -> str:
        return f"{self.path} up to {self.end}"

    @property
    def stored_as(self) -> str:
        return f"pieces/{self.part_id}/{self.sha256}"

    def read(self) -> bytes | None:
        """None if it is missing or altered."""
        try:
            if self.content is None:
                with default_storage.open(self.stored_as) as file:
                    content: bytes = file.read()
            else:
                content = bytes(self.content)
        except FileNotFoundError:
            return None
        return content if hashlib.sha256(content).hexdigest() == self.sha256 else None


class Original(models.Model):
    """A file before redaction. Only its own party can read it, and it is never judged."""

    part = models.ForeignKey(Part, models.PROTECT, related_name="originals")
    path = models.CharField(max_length=500)
    sha256 = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["part", "path"], name="one_original")]

    def __str__(self) -> str:
        return self.path
