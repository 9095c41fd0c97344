"""What pictures are drawn from. All of it can be made again from the raw files."""

from django.db import models

from acceptance.trials.models.plans import PlanVersion
from acceptance.trials.models.trials import Trial


class CachedStudy(models.Model):
    """One node's part in a run. It is kept for as long as the summary with the same key."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=64)
    run = models.CharField(max_length=200)
    #: Empty for what the run's nodes share.
    node = models.TextField(blank=True)
    #: The keys of the node's cards in this run, as JSON.
    cards = models.TextField(blank=True)
    #: Compressed JSON.
    study = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "key", "node"], name="one_study")]

    def __str__(self) -> str:
        return f"{self.run} {self.node}"


class CachedTile(models.Model):
    """A stretch of a study's telemetry at one resolution. See `evidence/views/tiles.py`."""

    study = models.ForeignKey(CachedStudy, models.CASCADE, related_name="+", db_index=False)
    level = models.PositiveSmallIntegerField()
    place = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "level", "place"], name="one_tile")]

    def __str__(self) -> str:
        return f"tile {self.place} of level {self.level}"


class WantedRun(models.Model):
    """A page waits for this run to be read again. The row goes when it has been."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="wanted_runs")
    key = models.CharField(max_length=64)
    of_baseline = models.BooleanField(default=False)
    plan_version = models.ForeignKey(PlanVersion, models.CASCADE, related_name="+")
    run = models.CharField(max_length=200)
    manifest = models.CharField(max_length=64)
    #: The joint record's entries about it.
    entries = models.JSONField()
    #: Why it could not be read, until the page has said so.
    error = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trial", "key", "of_baseline"], name="one_wanted_run")
        ]

    def __str__(self) -> str:
        return self.run
