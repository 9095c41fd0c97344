"""Runs and their files."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.db import models

from acceptance.common import clock
from acceptance.trials.models.trials import Side, Trial
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.runs.description import RunDescription

#: A restricted file is withheld until then.
FOR_GOOD = datetime(9000, 1, 1, tzinfo=UTC)


class Manifest(models.Model):
    """A document under its digest: a run's files, or a trial's findings, at one moment."""

    digest = models.CharField(primary_key=True, max_length=64)
    document = models.TextField()

    def __str__(self) -> str:
        return self.digest

    @staticmethod
    def keep(document: Mapping[str, Any]) -> str:
        return Manifest.keep_all([document])[0]

    @staticmethod
    def keep_all(documents: Iterable[Mapping[str, Any]]) -> list[str]:
        rows = [Manifest(sha256_text(text), text) for text in map(canonical_json, documents)]
        Manifest.objects.bulk_create(rows, 400, ignore_conflicts=True)
        return [row.digest for row in rows]


class Run(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="runs")
    #: The `id` of its description.
    name = models.CharField(max_length=200, db_index=True)
    #: Its folder in an export: safe and distinct on any file system.
    folder = models.CharField(max_length=120)
    fields = models.JSONField()
    started_at = models.DateTimeField()
    party = models.CharField(max_length=20, choices=Side)
    registered_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    registered_at = models.DateTimeField(default=clock.now)
    #: The digest of the identities that the audit trail has been told of.
    identified = models.CharField(max_length=64, blank=True)
    #: Agents record it, and only they can say that it completed.
    by_agents = models.BooleanField(default=False)
    #: None while it is running.
    manifest = models.ForeignKey(Manifest, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["started_at", "name"]
        constraints = [
            models.UniqueConstraint(fields=["trial", "name"], name="one_run_per_id"),
            models.UniqueConstraint(fields=["trial", "folder"], name="one_run_per_folder"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def description(self) -> RunDescription:
        return RunDescription.model_validate(self.fields)

    @property
    def is_running(self) -> bool:
        return bool(self.fields.get("status") == "running")


class RunFile(models.Model):
    run = models.ForeignKey(Run, models.PROTECT, related_name="files")
    path = models.CharField(max_length=500)
    sha256 = models.CharField(max_length=64, db_index=True)
    size = models.PositiveBigIntegerField()
    party = models.CharField(max_length=20, choices=Side)
    uploaded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    uploaded_at = models.DateTimeField(default=clock.now)
    #: While this is set, only its own party may read it and it is not judged.
    withheld_until = models.DateTimeField(null=True)
    #: The hashes of what the plan restricts in it, packed and unpacked, which tell its copies.
    restricted_contents = models.JSONField(default=list)

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["run", "path"], name="one_file_per_path")]
        # Every upload asks whether any file is withheld, and hardly any is.
        indexes = [
            models.Index(
                fields=["party", "withheld_until"],
                condition=models.Q(withheld_until__isnull=False),
                name="withheld_files",
            )
        ]

    def __str__(self) -> str:
        return self.path

    @property
    def is_restricted(self) -> bool:
        return self.withheld_until == FOR_GOOD

    def is_readable_by(self, party: str) -> bool:
        return self.withheld_until is None or party == self.party


class Wrapping(models.Model):
    """An imported file that no run holds, such as the zip itself. It goes when the trial goes."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="+")
    sha256 = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "sha256"], name="one_wrapping")]

    def __str__(self) -> str:
        return self.sha256
