"""What was sent, while a worker has yet to look into it."""

import uuid

from django.conf import settings
from django.db import models
from django.urls import reverse

from acceptance.common import clock
from acceptance.common.progress import Progress
from acceptance.trials.models.trials import Side, Trial
from evidence.hosts import name_some


class Import(models.Model):
    """Folders of runs on their way into a trial: all of them, or none."""

    class State(models.TextChoices):
        CHECKING = "checking"
        ASKING = "asking"
        REFUSED = "refused"
        #: From here on nothing can refuse it, and nobody can take it back.
        REGISTERING = "registering"
        DONE = "done"

    UNDER_WAY = (State.CHECKING, State.REGISTERING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="imports")
    party = models.CharField(max_length=20, choices=Side)
    sent_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    sent_at = models.DateTimeField(default=clock.now)
    #: Each file's path, SHA-256 and size.
    uploads = models.JSONField(default=list)
    state = models.CharField(max_length=20, choices=State, default=State.CHECKING)
    #: How often a worker has begun to check it.
    attempts = models.PositiveIntegerField(default=0)
    #: The digest of the questions about misfiled runs that its sender has answered.
    answered = models.CharField(max_length=64, blank=True)
    #: For people: its questions, why it is refused, or what else they should know of it.
    remarks = models.JSONField(default=list)
    #: The stored file that lists the checked runs, one to a line.
    listing = models.CharField(max_length=64, blank=True)
    #: Once it is done: the runs that it added or changed, in words, and the page that lists them.
    imported = models.TextField(blank=True)
    page = models.TextField(blank=True)

    #: What the worker is doing, and how far that has come.
    step = models.CharField(max_length=100, blank=True)
    step_started_at = models.DateTimeField(default=clock.now)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["sent_at"]

    def __str__(self) -> str:
        return name_some(sorted({path.partition("/")[0] for path, _, _ in self.uploads}), 3)

    @property
    def url(self) -> str:
        return reverse("import", args=[self.trial_id, self.id])

    @property
    def is_under_way(self) -> bool:
        return self.state in self.UNDER_WAY

    @property
    def progress(self) -> Progress:
        return Progress(self.done, self.total, self.step_started_at)


class Examination(models.Model):
    """What a web request has asked a worker to find in stored files. It is kept for a day."""

    id = models.UUIDField(primary_key=True)
    #: Both are JSON. The answer is empty until there is one.
    question = models.TextField()
    answer = models.TextField(blank=True)
    asked_at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return self.question
