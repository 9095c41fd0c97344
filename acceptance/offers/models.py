import uuid

from django.db import models

from acceptance.accounts.models import Organisation
from acceptance.trials.models import Trial


class Comparison(models.Model):
    """It belongs to the customer alone. No trial, trail or archive names it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    organisation = models.ForeignKey(Organisation, models.PROTECT, related_name="comparisons")
    title = models.CharField(max_length=200)

    def __str__(self) -> str:
        return self.title


class Offer(models.Model):
    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="offers")
    trial = models.OneToOneField(Trial, models.PROTECT, related_name="offer")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.trial)
