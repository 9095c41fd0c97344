import uuid

from django.db import models


class Job(models.Model):
    """Work that is owed. The row goes when the work is done."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=50)
    subject = models.UUIDField()
    #: When it may next be taken: its start, the end of a lease, or the time of a retry.
    available_at = models.DateTimeField(db_index=True)
    lease = models.UUIDField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["subject", "name"])]

    def __str__(self) -> str:
        return f"{self.name} {self.subject}"
