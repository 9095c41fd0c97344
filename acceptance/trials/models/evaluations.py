"""Verdicts, and what was read to reach them."""

import json
import uuid
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from django.db import models

from acceptance.common import clock
from acceptance.trials.models.pieces import LongText
from acceptance.trials.models.plans import PlanVersion
from acceptance.trials.models.trials import Trial
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.hosts import name_some
from evidence.judging import evaluation as results
from evidence.judging.tranches import nodes_after
from evidence.runs.record import Record


class Evaluation(models.Model):
    """A verdict with the digests of everything that it rests on. It never changes."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="evaluations")
    revision = models.PositiveBigIntegerField()
    #: Empty for the trial's own verdict. Otherwise the part of it that a decision rests on.
    tranche = models.CharField(max_length=200, blank=True, default="")
    plan_version = models.ForeignKey(PlanVersion, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=clock.now)
    verdict = models.CharField(max_length=20)
    sentence = models.CharField(max_length=200)
    #: Each of these is RFC 8785 JSON. `document` names the digests of the other three.
    evidence = LongText()
    record = LongText()
    outcome = LongText()
    document = models.TextField()
    digest = models.CharField(max_length=64)
    #: For pages that must stay quick: the outcome in brief, and what each party still owes.
    outline = LongText()
    owed = models.JSONField()
    #: Its index, once that has been read.
    parts: Mapping[str, list[int]] = MappingProxyType({})

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trial", "revision", "tranche"], name="one_evaluation")
        ]

    def __str__(self) -> str:
        return self.sentence

    @cached_property
    def result(self) -> results.Evaluation:
        return results.Evaluation.model_validate_json(self.outcome)

    @cached_property
    def brief(self) -> results.Evaluation:
        return results.Evaluation.model_validate_json(self.outline)

    @cached_property
    def joint_record(self) -> Record:
        return Record.model_validate(json.loads(self.record))

    @cached_property
    def manifests(self) -> dict[str, str]:
        """The digest of each run's manifest, by run id."""
        manifests: dict[str, str] = json.loads(self.evidence)["runs"]
        return manifests

    @cached_property
    def inputs(self) -> dict[str, Any]:
        inputs: dict[str, Any] = json.loads(self.document)
        return inputs

    @property
    def later_nodes(self) -> frozenset[str]:
        """Those of the tranches after the one that it is about."""
        tranche = self.brief.tranche
        return nodes_after(self.plan_version.plan, tranche.number) if tranche else frozenset()

    def of_tranche(self, name: str) -> "Evaluation":
        """The part about one delivered tranche. It is saved once a decision rests on it."""
        result = self.result.of_tranche(name)
        outcome = result.canonical()
        document = canonical_json(self.inputs | {"outcome": sha256_text(outcome), "tranche": name})
        same = ("trial", "revision", "plan_version", "created_at", "evidence", "record", "owed")
        return Evaluation(
            **{field: getattr(self, field) for field in same},
            id=uuid.uuid5(self.id, name),
            tranche=name,
            verdict=result.verdict,
            sentence=result.sentence,
            outcome=outcome,
            document=document,
            digest=sha256_text(document),
            outline=result.in_brief().model_dump_json(),
        )

    @cached_property
    def changed_by_upgrade(self) -> str:
        """For people: how the verdict differs from an earlier version's on the same evidence."""
        earlier = Evaluation.objects.filter(
            trial=self.trial_id, revision__lt=self.revision, tranche=self.tranche
        )
        before = earlier.defer("evidence", "record", "outcome").order_by("revision").last()
        if before is None or before.inputs["product_version"] == self.inputs["product_version"]:
            return ""
        if any(before.inputs[part] != self.inputs[part] for part in ("plan", "evidence", "record")):
            return ""
        changes = [
            f"{now.id} from “{then.verdict.words}” to “{now.verdict.words}”"
            for then, now in zip(before.brief.requirements, self.brief.requirements, strict=True)
            if then.verdict != now.verdict
        ]
        nodes = [
            n for n, verdict in self.brief.nodes.items() if before.brief.nodes.get(n) != verdict
        ]
        if not (changes or nodes):
            return ""
        what = name_some(changes) if changes else f"the verdict of {name_some(nodes)}"
        return (
            f"Rackproof {self.inputs['product_version']} judged the same evidence again, which "
            f"changed {what}. Version {before.inputs['product_version']} said: {before.sentence}"
        )


class CachedSummary(models.Model):
    """A run's figures under one plan. It can always be made again from the raw files."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="+")
    key = models.CharField(max_length=64)
    of_baseline = models.BooleanField(default=False)
    #: The digest of the UUIDs and serial numbers that it names, if it names any.
    identities = models.CharField(max_length=64, blank=True)
    #: Compressed. `reading/packing.py` says what each holds.
    judged = models.BinaryField()
    described = models.BinaryField()
    shown = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trial", "key", "of_baseline"], name="one_summary")
        ]

    def __str__(self) -> str:
        return self.key


class ReadingBatch(models.Model):
    """Runs that one job reads. A trial's batches go together, once all have been read."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="reading_batches")
    #: Of the job that has taken it. 0 until one has.
    lane = models.PositiveSmallIntegerField()
    runs = models.JSONField()
    #: About how long it takes, as a number of bytes.
    work = models.PositiveBigIntegerField()
    is_read = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=clock.now)

    def __str__(self) -> str:
        return name_some(self.runs)


class EvaluationIndex(models.Model):
    """Where the parts lie that pages read. It can always be made again from the evaluation."""

    evaluation = models.OneToOneField(
        Evaluation, models.CASCADE, primary_key=True, related_name="+"
    )
    version = models.PositiveSmallIntegerField()
    #: The ids of each part's pieces, by its name.
    parts = models.JSONField()

    def __str__(self) -> str:
        return str(self.pk)
