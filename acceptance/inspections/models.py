import uuid
from collections import Counter

from django.conf import settings
from django.db import models
from django.urls import reverse

from acceptance.accounts.models import Organisation
from acceptance.common import clock
from acceptance.inspections.showing import BADGES, MOST_FILES, Badge, Group
from acceptance.trials.models import Trial
from evidence.inspection.answer import Answer, Status
from evidence.inspection.delivery import DeliveredFile, PlacedBy


class Inspections(models.Manager["Inspection"]):
    def get_queryset(self) -> models.QuerySet["Inspection"]:
        """A large delivery's answer has megabytes, which no list needs."""
        return super().get_queryset().defer("answer_text", "uploads")


class Inspection(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="inspections")
    title = models.CharField(max_length=200)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=clock.now)
    #: The SHA-256 of each file that was sent, by path, and the digest of that.
    uploads = models.JSONField()
    digest = models.CharField(max_length=64)
    #: The node that a person has given a file, by path. None means no node.
    corrections = models.JSONField(default=dict)

    #: Rises whenever it is to be inspected again.
    revision = models.PositiveIntegerField(default=1)
    #: The last revision that was answered or refused, and the last that was answered.
    done_revision = models.PositiveIntegerField(default=0)
    answered_revision = models.PositiveIntegerField(default=0)
    #: What the worker is doing.
    progress = models.TextField(blank=True)
    #: Why the files cannot be inspected.
    refusal = models.TextField(blank=True)
    #: The `Answer` as JSON. Its files are rows of their own.
    answer_text = models.TextField(blank=True)
    sentence = models.TextField(blank=True)
    #: The answer's status.
    worst = models.CharField(max_length=20, blank=True)

    #: Who asked for a trial and on what terms, until it is made or refused.
    trial_request = models.JSONField(null=True)
    trial_refusal = models.TextField(blank=True)
    trial = models.OneToOneField(Trial, models.PROTECT, null=True, related_name="+")

    objects = Inspections()

    class Meta:
        ordering = ["-created_at", "id"]
        constraints = [
            models.UniqueConstraint(fields=["organisation", "digest"], name="one_inspection")
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def url(self) -> str:
        return reverse("inspection", args=[self.organisation_id, self.id])

    @property
    def is_inspecting(self) -> bool:
        return self.done_revision < self.revision

    @property
    def is_answered(self) -> bool:
        return not (self.is_inspecting or self.refusal)

    @property
    def is_fixed(self) -> bool:
        """It is a trial, or becoming one."""
        return bool(self.trial_id or self.trial_request)

    @property
    def badge(self) -> Badge:
        return BADGES[Status(self.worst)]

    @property
    def answer(self) -> Answer:
        return Answer.model_validate_json(self.answer_text)

    @property
    def files(self) -> models.QuerySet["InspectedFile"]:
        return self.all_files.filter(revision=self.answered_revision)

    def file_counts(self) -> Counter[Group]:
        counted = self.files.order_by().values_list("group").annotate(models.Count("id"))
        return Counter({Group(group): count for group, count in counted})

    def files_to_look_at(self) -> list[DeliveredFile]:
        """The first of them."""
        groups = [group for group in Group if group.needs_a_look]
        return [row.delivered for row in self.files.filter(group__in=groups)[:MOST_FILES]]


class InspectedFile(models.Model):
    """A `DeliveredFile` of one revision's answer."""

    inspection = models.ForeignKey(
        Inspection, models.CASCADE, related_name="all_files", db_index=False
    )
    revision = models.PositiveIntegerField()
    path = models.TextField()
    #: The start of the path's hash, since a path may be too long for an index.
    key = models.CharField(max_length=16)
    group = models.CharField(max_length=20)
    #: Both hold names with spaces between them.
    formats = models.TextField(blank=True)
    nodes = models.TextField(blank=True)
    placed_by = models.CharField(max_length=20, blank=True)
    remark = models.TextField(blank=True)
    #: A copy outside its archive, kept for the files that a person may want to open.
    sha256 = models.CharField(max_length=64, blank=True)

    class Meta:
        # Backwards by name is the groups' own order, so the index serves every page of a list.
        ordering = ["-group", "id"]
        indexes = [
            models.Index(fields=["inspection", "revision", "-group", "id"]),
            models.Index(fields=["inspection", "revision", "key"]),
        ]

    def __str__(self) -> str:
        return self.path

    @property
    def delivered(self) -> DeliveredFile:
        formats, nodes = tuple(self.formats.split()), tuple(self.nodes.split())
        placed_by = PlacedBy(self.placed_by) if self.placed_by else None
        return DeliveredFile(self.path, formats, nodes, placed_by, self.remark)
