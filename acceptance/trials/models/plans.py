"""A plan's versions and drafts."""

import json
import uuid
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db import models

from acceptance.signing.models import Proposal
from acceptance.trials.models.trials import Side, Trial
from evidence.plan.schema import Plan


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


class DryRun(models.Model):
    """One person's latest try of a draft on sample files."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    draft = models.ForeignKey(Draft, models.CASCADE, related_name="dry_runs")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    stage = models.TextField()
    #: Each one's `sha256` and `size`, by name.
    samples = models.JSONField()
    #: In per cent. Empty if no thresholds are to be proposed.
    margin = models.TextField(blank=True)
    #: JSON. Empty until its job is done.
    answer = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"A dry run of {self.stage}"
