from django.db import models

from acceptance.trials.models.trials import Trial


class CachedWorkload(models.Model):
    """What a trial's workload runs show together. It can always be made again."""

    trial = models.OneToOneField(Trial, models.CASCADE, primary_key=True, related_name="+")
    #: That of the latest evaluation for which it holds.
    revision = models.PositiveBigIntegerField()
    product_version = models.CharField(max_length=40)
    #: The digest of what it was made from.
    inputs = models.CharField(max_length=64)
    #: Whether a run belongs to the workload, by the start of its reading key.
    examined = models.JSONField()
    workload = models.TextField()

    def __str__(self) -> str:
        return f"revision {self.revision}"
