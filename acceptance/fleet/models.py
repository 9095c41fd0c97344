"""Sheets, rows and views are made from evaluations, and can be made again."""

from typing import Any

from django.db import models

from acceptance.review.models import Finding
from acceptance.trials.models import Trial


class StoredSheet(models.Model):
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="sheets")
    #: The round or the trial whose runs it holds. None for the baseline.
    source = models.ForeignKey(Trial, models.CASCADE, null=True, related_name="+")
    #: The digest of the runs and failures that it was made from.
    made_from = models.CharField(max_length=64)
    stage = models.CharField(max_length=200)
    kind = models.CharField(max_length=20)
    at = models.DateTimeField()
    measures = models.JSONField()
    size = models.PositiveBigIntegerField()

    class Meta:
        ordering = ["at", "id"]

    def __str__(self) -> str:
        return f"{self.stage} at {self.at}"


class Context(models.Model):
    """What results were made on. Most rounds share it, so it is kept once."""

    digest = models.CharField(primary_key=True, max_length=64)
    facts = models.JSONField()

    def __str__(self) -> str:
        return self.digest


class StoredRow(models.Model):
    """One device's results in one sheet."""

    sheet = models.ForeignKey(StoredSheet, models.CASCADE, related_name="rows")
    device = models.CharField(max_length=420, db_index=True)
    name = models.CharField(max_length=420)
    #: With a space on either side of each.
    nodes = models.TextField()
    run = models.CharField(max_length=200)
    context = models.ForeignKey(Context, models.PROTECT, related_name="+", db_index=False)
    #: Little-endian float64: temperature, power and clock, then values, spreads and failures.
    numbers = models.BinaryField()

    def __str__(self) -> str:
        return self.name


class View(models.Model):
    """One measure's survey, so that a page costs the same for any size of fleet."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="fleet_views")
    key = models.CharField(max_length=16)
    layer = models.CharField(max_length=20)
    outliers = models.PositiveIntegerField()
    #: JSON, without and with what only the charts need.
    brief = models.TextField()
    whole = models.TextField()
    digest = models.CharField(max_length=64, default="")
    #: In the order of the survey.
    place = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-outliers", "place", "id"]

    def __str__(self) -> str:
        return self.key


class Maintenance(models.Model):
    class Kind(models.TextChoices):
        FIRMWARE = "firmware"
        DRIVER = "driver"
        PARTS = "parts"
        COOLING = "cooling"
        SETTINGS = "settings"

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="maintenance")
    kind = models.CharField(max_length=20, choices=Kind)
    what = models.TextField()
    #: For one that was detected, the first run that shows it.
    at = models.DateTimeField()
    nodes = models.JSONField()
    #: Empty if it was detected from the inventory.
    entered_by = models.CharField(max_length=200, blank=True)
    effects = models.JSONField(default=list)

    class Meta:
        ordering = ["at", "id"]

    def __str__(self) -> str:
        return self.what

    @property
    def changed(self) -> list[dict[str, Any]]:
        return [one for one in self.effects if one["answer"] in ("better", "worse")]

    @property
    def unclear(self) -> list[str]:
        return list({one["title"]: None for one in self.effects if one["answer"] == "unclear"})


class Drift(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="drifts")
    finding = models.ForeignKey(Finding, models.PROTECT, related_name="drifts")
    measure = models.CharField(max_length=16)
    device = models.CharField(max_length=420)
    name = models.CharField(max_length=420)
    nodes = models.JSONField()
    kind = models.CharField(max_length=20)
    since = models.DateTimeField()
    before = models.FloatField()
    after = models.FloatField()
    noise = models.FloatField()
    found_at = models.DateTimeField()
    #: Why it no longer stands.
    ended = models.CharField(max_length=100, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        shape = "stepped" if self.kind == "step" else "drifted slowly"
        return (
            f"{self.name} {shape} by {self.after / self.before - 1:+.1%} since "
            f"{self.since:%Y-%m-%d}; its own noise is {self.noise:.1%}."
        )
