import json
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any

from django.conf import settings
from django.db import models

from acceptance.accounts.models import Organisation
from acceptance.common import clock
from acceptance.signing.models import Proposal
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.plan.schedule import Schedule
from evidence.plan.schema import Plan
from evidence.rules import results
from evidence.runs.description import RunDescription

#: A restricted file is withheld until then.
FOR_GOOD = datetime(9000, 1, 1, tzinfo=UTC)


class Side(models.TextChoices):
    CUSTOMER = "customer"
    SUPPLIER = "supplier"

    @property
    def other(self) -> "Side":
        return Side.SUPPLIER if self is Side.CUSTOMER else Side.CUSTOMER


class Trial(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    title = models.CharField(max_length=200)
    #: An example, labelled so wherever it is shown.
    simulated = models.BooleanField(default=False)
    #: The self-service cloud that the customer tries alone. It has no account, and signs nothing.
    alone_with = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=clock.now)
    #: The version in force: the last that both parties signed.
    plan = models.ForeignKey("PlanVersion", models.PROTECT, null=True, related_name="+")
    #: The accepted results of an earlier trial, for `relative_to: baseline`.
    baseline = models.ForeignKey("Evaluation", models.PROTECT, null=True, related_name="+")
    #: Its plan has schedules, so it is judged round by round and takes no decision.
    is_scheduled = models.BooleanField(default=False)
    #: For a round, the trial whose schedule it belongs to.
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    #: Rises with every change to what a verdict depends on.
    revision = models.PositiveBigIntegerField(default=0)
    evaluation = models.ForeignKey("Evaluation", models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        return self.title

    @property
    def is_evaluating(self) -> bool:
        evaluated = self.evaluation.revision if self.evaluation else -1
        return self.plan_id is not None and evaluated < self.revision

    @property
    def schedules(self) -> tuple[Schedule, ...]:
        return self.plan.plan.schedules if self.plan and self.is_scheduled else ()

    @property
    def has_fleet(self) -> bool:
        several = self.plan is not None and self.plan.plan.system.nodes.count > 1
        return self.parent_id is None and (several or self.is_scheduled)

    @property
    def sides(self) -> dict[str, "Party"]:
        return {party.side: party for party in self.parties.all()}


class Party(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="parties")
    side = models.CharField(max_length=20, choices=Side)
    #: None until the invitation is accepted.
    organisation = models.ForeignKey(Organisation, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["side"]
        constraints = [
            models.UniqueConstraint(fields=["trial", "side"], name="one_party_per_side"),
            models.UniqueConstraint(fields=["trial", "organisation"], name="one_side_per_party"),
        ]

    def __str__(self) -> str:
        return (
            self.organisation.name
            if self.organisation
            else self.trial.alone_with or "not joined yet"
        )


class PlanVersion(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="plan_versions")
    number = models.PositiveIntegerField()
    #: As it was typed, comments and all.
    source = models.TextField()
    #: RFC 8785 JSON: the bytes that are signed.
    document = models.TextField()
    digest = models.CharField(max_length=64)
    #: A round's version is a part of its parent's, and rests on the same signatures.
    proposal = models.ForeignKey(Proposal, models.PROTECT, related_name="+")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "number"], name="one_plan_version")]

    def __str__(self) -> str:
        return f"version {self.number}"

    @property
    def plan(self) -> Plan:
        return _plan_in(self.document)


@lru_cache(maxsize=32)
def _plan_in(document: str) -> Plan:
    return Plan.model_validate(json.loads(document))


class Comment(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="comments")
    #: What it is about: `plan`, or `finding 3`.
    topic = models.CharField(max_length=60)
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    party = models.CharField(max_length=20, choices=Side)
    text = models.TextField()
    #: The comment that it answers.
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="replies")
    #: Each with its `name`, `sha256` and `size`.
    attachments = models.JSONField(default=list)
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text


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

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["run", "path"], name="one_file_per_path")]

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


class Evaluation(models.Model):
    """A verdict with the digests of everything that it rests on. It never changes."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="evaluations")
    revision = models.PositiveBigIntegerField()
    plan_version = models.ForeignKey(PlanVersion, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=clock.now)
    verdict = models.CharField(max_length=20)
    sentence = models.CharField(max_length=200)
    #: Each of these is RFC 8785 JSON. `document` names the digests of the other three.
    evidence = models.TextField()
    record = models.TextField()
    outcome = models.TextField()
    document = models.TextField()
    digest = models.CharField(max_length=64)
    #: For pages that must stay quick: the outcome in brief, and what each party still owes.
    outline = models.TextField()
    owed = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "revision"], name="one_evaluation")]

    def __str__(self) -> str:
        return self.sentence

    @cached_property
    def result(self) -> results.Evaluation:
        return results.Evaluation.model_validate_json(self.outcome)

    @cached_property
    def brief(self) -> results.Evaluation:
        return results.Evaluation.model_validate_json(self.outline)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        inputs: dict[str, Any] = json.loads(self.document)
        return inputs


class Rounds(models.QuerySet["Round"]):
    def with_verdicts(self) -> Any:
        return self.annotate(
            verdict=models.F("trial__evaluation__verdict"),
            sentence=models.F("trial__evaluation__sentence"),
        )

    def settled(self) -> "Rounds":
        """Those that are closed, or that already have an answer."""
        answered = models.Q(trial__evaluation__verdict__in=("pass", "warn", "fail"))
        return self.filter(answered | models.Q(closed_at__isnull=False))


class Round(models.Model):
    trial = models.OneToOneField(Trial, models.PROTECT, primary_key=True, related_name="round")
    parent = models.ForeignKey(Trial, models.PROTECT, related_name="rounds")
    schedule = models.CharField(max_length=200)
    number = models.PositiveIntegerField()
    stages = models.JSONField()
    opens_at = models.DateTimeField()
    due_at = models.DateTimeField()
    #: The change that called for it.
    cause = models.TextField(blank=True)
    #: As it stood when it was due. Runs that arrive later still count.
    closed_at = models.DateTimeField(null=True)
    was_missed = models.BooleanField(default=False)
    absent = models.JSONField(default=list)

    objects = Rounds.as_manager()

    class Meta:
        ordering = ["opens_at", "number"]
        constraints = [
            models.UniqueConstraint(fields=["parent", "schedule", "number"], name="one_round")
        ]

    def __str__(self) -> str:
        return f"round {self.number} of {self.schedule}"

    @property
    def is_waiting(self) -> bool:
        """Needs `with_verdicts`."""
        return self.closed_at is None and vars(self)["verdict"] in (None, "insufficient")


class Rebaselines(models.QuerySet["Rebaseline"]):
    def agreed(self) -> "Rebaselines":
        agreed = self.filter(proposal__state=Proposal.State.AGREED)
        return agreed.select_related("proposal").order_by("proposal__closed_in")


class Rebaseline(models.Model):
    """A round's results, proposed as the baseline of some nodes."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="rebaselines")
    round = models.ForeignKey(Round, models.PROTECT, related_name="+")
    evaluation = models.ForeignKey(Evaluation, models.PROTECT, related_name="+")
    proposal = models.OneToOneField(Proposal, models.PROTECT, related_name="+")

    objects = Rebaselines.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.proposal)

    @property
    def nodes(self) -> list[str]:
        return list(self.proposal.content["nodes"])


class Tombstone(models.Model):
    """What stays of a trial or round once its agreed retention has run out."""

    id = models.UUIDField(primary_key=True)
    organisations = models.ManyToManyField(Organisation, related_name="+")
    removed_at = models.DateTimeField(default=clock.now)
    retention = models.CharField(max_length=20)
    #: Where its audit trail ended, against which an archive or a receipt can still be held.
    length = models.PositiveBigIntegerField()
    head = models.CharField(max_length=64)
    #: Its stored files that are still to go, and when they were set aside.
    files = models.JSONField(default=list)
    set_aside_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return (
            f"It was removed on {self.removed_at:%Y-%m-%d}, after the agreed retention of "
            f"{self.retention}. Its audit trail ended at event {self.length}, {self.head}."
        )


class CachedSummary(models.Model):
    """A run's figures under one plan. It can always be made again from the raw files."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="+")
    key = models.CharField(max_length=64)
    of_baseline = models.BooleanField(default=False)
    summary = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trial", "key", "of_baseline"], name="one_summary")
        ]

    def __str__(self) -> str:
        return self.key


class CachedStudy(models.Model):
    """What a run's pictures are drawn from. It too can always be made again."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="+")
    run = models.CharField(max_length=200)
    key = models.CharField(max_length=64)
    study = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "run"], name="one_study")]

    def __str__(self) -> str:
        return self.key


class Draft(models.Model):
    """One party's plan in the editor. It may have blanks, and binds nobody."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="drafts")
    party = models.CharField(max_length=20, choices=Side)
    #: JSON, as text so that its keys keep their order.
    text = models.TextField()
    #: The number of the version that it began from.
    after = models.PositiveIntegerField()
    #: Reference files, to be signed with it: each one's `sha256` and `size` by name.
    files = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trial", "party"], name="one_draft")]

    def __str__(self) -> str:
        return f"The {self.party}'s draft"

    @property
    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = json.loads(self.text)
        return document
