"""What the jobs after a verdict keep, so that the next verdict costs them only what changed."""

from django.db import models

from acceptance.trials.models.trials import Trial


class CachedNote(models.Model):
    """A small thing that was worked out, under the digest of all that it was made from."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=40)
    key = models.CharField(max_length=64)
    #: Compressed JSON.
    note = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "kind", "key"], name="one_note")]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class CachedParts(models.Model):
    """One node's part of the inventory."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="+", db_index=False)
    node = models.TextField()
    key = models.CharField(max_length=64)
    #: Those that it has ever shown, with a space between them.
    serials = models.TextField()
    inventory = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "node"], name="one_inventory")]

    def __str__(self) -> str:
        return self.node
