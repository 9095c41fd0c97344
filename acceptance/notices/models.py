import uuid

from django.db import models

from acceptance.accounts.models import Organisation
from acceptance.common import clock


class Webhook(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="webhooks")
    url = models.URLField(max_length=1000)
    secret = models.CharField(max_length=100)

    def __str__(self) -> str:
        return self.url


class Notice(models.Model):
    """One message to one address or webhook."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    #: The digest of its occasion and its recipient, so that it is sent once.
    key = models.CharField(max_length=64, unique=True)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="notices")
    email = models.EmailField(blank=True)
    webhook = models.ForeignKey(Webhook, models.CASCADE, null=True, related_name="notices")
    message = models.JSONField()
    created_at = models.DateTimeField(default=clock.now)
    sent_at = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.message["subject"])
