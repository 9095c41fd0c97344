"""Runs and their files."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models

from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.trials.models.trials import Side, Trial
from evidence.documents.canonical import made_canonical, sha256_text
from evidence.hosts import stem_of
from evidence.runs.description import RunDescription

#: A restricted file is withheld until then.
FOR_GOOD = datetime(9000, 1, 1, tzinfo=UTC)
MANIFEST_COLUMNS = ("path", "sha256", "size", "party")


class Manifest(models.Model):
    """A document under its digest: a run's files, or a trial's findings, at one moment."""

    digest = models.CharField(primary_key=True, max_length=64)
    #: Read it through `document`.
    stored = models.TextField()
    #: If set, `stored` leaves out the files, which are the first so many that the run was given.
    file_count = models.PositiveIntegerField(null=True)

    def __str__(self) -> str:
        return self.digest

    @cached_property
    def document(self) -> str:
        if self.file_count is None:
            return self.stored
        rest = json.loads(self.stored)
        files = RunFile.objects.filter(run__trial=rest["trial"], run__folder=rest["folder"])
        first = files.order_by("id").values_list(*MANIFEST_COLUMNS)[: self.file_count]
        text = _canonical(rest | {"files": manifest_files(first)})
        if sha256_text(text) != self.digest:
            raise Refused(f"The files of run {rest['run']['id']} differ from manifest {self}.")
        return text

    @staticmethod
    def keep(document: Mapping[str, Any]) -> str:
        return Manifest.keep_all([document])[0]

    @staticmethod
    def keep_all(documents: Iterable[Mapping[str, Any]]) -> list[str]:
        return _kept([Manifest(sha256_text(text), text) for text in map(_canonical, documents)])

    @staticmethod
    def keep_briefly(of_runs: Iterable[Mapping[str, Any]]) -> list[str]:
        """For runs as they now stand. One that grows file by file then lists no file twice."""
        rows = []
        for document in of_runs:
            count = len(document["files"])
            rest = {key: value for key, value in document.items() if key != "files" or not count}
            digest = sha256_text(_canonical(document))
            rows.append(Manifest(digest, _canonical(rest), count or None))
        return _kept(rows)


def _canonical(document: Mapping[str, Any]) -> str:
    return made_canonical(json.dumps(document, ensure_ascii=False))


def _kept(rows: list[Manifest]) -> list[str]:
    Manifest.objects.bulk_create(rows, 300, ignore_conflicts=True)
    return [row.digest for row in rows]


def manifest_files(rows: Iterable[tuple[str, str, int, str]]) -> dict[str, dict[str, Any]]:
    """From each file's `MANIFEST_COLUMNS`."""
    return {path: {"sha256": sha, "size": size, "party": party} for path, sha, size, party in rows}


class Run(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="runs")
    #: The `id` of its description.
    name = models.CharField(max_length=200, db_index=True)
    #: Its folder in an export: safe and distinct on any file system.
    folder = models.CharField(max_length=120)
    fields = models.JSONField()
    #: As it was registered. `run_places.py` knows where it is judged.
    stage = models.TextField()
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
        # Given one on the time alone, SQLite would walk all of it to find a few runs in order.
        indexes = [models.Index(fields=["trial", "stage", "started_at"], name="runs_of_a_stage")]

    def __str__(self) -> str:
        return self.name

    @property
    def description(self) -> RunDescription:
        return RunDescription.model_validate(self.fields)

    @property
    def is_running(self) -> bool:
        return bool(self.fields.get("status") == "running")

    def manifest_with(self, files: Iterable["RunFile"]) -> dict[str, Any]:
        listed = manifest_files((file.path, file.sha256, file.size, file.party) for file in files)
        content = {"trial": str(self.trial_id), "folder": self.folder, "run": self.fields}
        return {"type": "run_manifest", "version": 1, **content, "files": listed}


class RunNode(models.Model):
    """An index of the nodes that a run was registered on."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="+", db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="+")
    #: As the run spells it.
    name = models.CharField(max_length=200)
    #: What all its spellings share, under any plan.
    stem = models.CharField(max_length=400)

    class Meta:
        indexes = [models.Index(fields=["trial", "stem"], name="runs_on_a_node")]

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def add_all(saved: Iterable[tuple[Run, Iterable[str]]]) -> None:
        """Each run with its nodes."""
        rows = (
            RunNode(trial_id=run.trial_id, run=run, name=name, stem=stem_of(name))
            for run, nodes in saved
            for name in nodes
        )
        RunNode.objects.bulk_create(rows, 1000)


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
