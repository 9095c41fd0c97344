import uuid
from urllib.parse import urlsplit

from django.db import models

from acceptance.accounts.models import Organisation, User
from acceptance.common import clock


class Webhook(models.Model):
    class Format(models.TextChoices):
        SLACK = "slack", "Slack"
        TEAMS = "teams", "Microsoft Teams"
        JSON = "json", "A program, as signed JSON"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="webhooks")
    url = models.URLField(max_length=1000)
    secret = models.CharField(max_length=100)
    format = models.CharField(max_length=10, choices=Format, default=Format.JSON)

    def __str__(self) -> str:
        """Without the middle of its address, which is often long and a secret."""
        host = urlsplit(self.url).hostname
        return self.url if len(self.url) <= 40 else f"{host}/…{self.url[-4:]}"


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


class News(models.Model):
    """Something that happened in a trial, and waits to be told together with what follows."""

    class Kind(models.TextChoices):
        VERDICT = "verdict"
        FINDING = "finding"
        COMMENT = "comment"

    scope = models.UUIDField(db_index=True)
    kind = models.CharField(max_length=10, choices=Kind)
    #: The id of the finding or comment.
    about = models.PositiveBigIntegerField()
    #: None when the portal itself found it.
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return f"{self.kind} {self.about}"
