import uuid

from django.db import models

from acceptance.common import clock


class Jobs(models.QuerySet["Job"]):
    def abandoned(self) -> "Jobs":
        """Those whose worker died: it neither finished nor renewed its lease."""
        return self.filter(is_running=True, available_at__lte=clock.now())

    def failing(self) -> "Jobs":
        return self.exclude(error="") | self.abandoned()


class Job(models.Model):
    """Work that is owed. The row goes when the work is done."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=50)
    subject = models.UUIDField()
    #: From 1, where several workers share one subject's work.
    lane = models.PositiveSmallIntegerField(default=0)
    #: When it may next be taken: its start, the end of a lease, or the time of a retry.
    available_at = models.DateTimeField(db_index=True)
    lease = models.UUIDField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    is_running = models.BooleanField(default=False)
    #: What the latest attempt was last doing, such as `reading burn.log of run r1`.
    activity = models.TextField(blank=True)
    error = models.TextField(blank=True)
    #: How far the latest attempt has come, if the job says so.
    percent = models.PositiveSmallIntegerField(null=True)
    started_at = models.DateTimeField(null=True)

    objects = Jobs.as_manager()

    class Meta:
        indexes = [models.Index(fields=["subject", "name"])]

    def __str__(self) -> str:
        return f"{self.name} {self.subject}"

    @property
    def death(self) -> str:
        """For people, once it is abandoned."""
        times = f", in attempt {self.attempts}" if self.attempts > 1 else ""
        doing = f" while {self.activity}" if self.activity else ""
        return f"The worker was killed{doing}{times}. It may have run out of memory."
