from typing import Any

from rest_framework import serializers

from acceptance.audit.models import Event
from acceptance.trials.models import PlanVersion, Run, RunFile, Trial
from acceptance.trials.verdicts.snapshot import joint_record
from evidence.judging.tranches import delivered_count
from evidence.runs.record import Approval


class TrialSerializer(serializers.ModelSerializer[Trial]):
    parties = serializers.SerializerMethodField()
    plan_version = serializers.IntegerField(source="plan.number", allow_null=True)
    verdict = serializers.CharField(source="evaluation.verdict", allow_null=True)
    evaluating = serializers.BooleanField(
        source="is_evaluating", help_text="True while the verdict lags behind the evidence."
    )
    hindsight = serializers.CharField(
        source="evaluation.brief.hindsight",
        required=False,
        help_text="Where earlier runs were admitted, that the thresholds were agreed after them.",
    )

    class Meta:
        model = Trial
        fields = [
            "id",
            "title",
            "simulated",
            "created_at",
            "parties",
            "plan_version",
            "verdict",
            "evaluating",
            "hindsight",
        ]

    def get_parties(self, trial: Trial) -> dict[str, str | None]:
        return {
            side: party.organisation.name if party.organisation else None
            for side, party in trial.sides.items()
        }


class PlanSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    digest = serializers.CharField(help_text="The SHA-256 of `document` in UTF-8.")
    document = serializers.CharField(help_text="The RFC 8785 JSON that both parties signed.")
    yaml = serializers.CharField(source="source", help_text="As it was typed.")
    agreed_at = serializers.DateTimeField(source="proposal.closed_at")
    approved = serializers.SerializerMethodField(help_text="Disruptive stages that may be run.")
    tranche = serializers.SerializerMethodField(help_text="The latest that is delivered, if any.")

    def get_tranche(self, version: PlanVersion) -> str | None:
        if not (tranches := version.plan.tranches):
            return None
        return tranches[delivered_count(version.plan, joint_record(version.trial)) - 1].name

    def get_approved(self, version: PlanVersion) -> list[str]:
        return [entry.stage for entry in joint_record(version.trial).all(Approval)]


class FileSerializer(serializers.ModelSerializer[RunFile]):
    class Meta:
        model = RunFile
        fields = ["path", "sha256", "size", "party", "uploaded_at", "withheld_until"]


class RunSerializer(serializers.ModelSerializer[Run]):
    id = serializers.CharField(source="name")
    description = serializers.DictField(source="fields", help_text="The keys of `run.yaml`.")
    manifest = serializers.CharField(
        source="manifest_id", allow_null=True, help_text="Its digest; null while running."
    )
    files = FileSerializer(many=True)
    warnings = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Signs that it is filed under the wrong stage or node. Lists leave it out.",
    )
    examining = serializers.BooleanField(
        required=False,
        help_text="True while `warnings` says nothing of its files yet. Read the run again.",
    )

    class Meta:
        model = Run
        fields = [
            *("id", "description", "party", "registered_at", "manifest", "files"),
            *("warnings", "examining"),
        ]


class EndingSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(["completed", "failed", "aborted"], default="completed")
    ended = serializers.CharField(
        required=False, allow_null=True, help_text="ISO 8601, with a zone."
    )
    exit_code = serializers.IntegerField(required=False, allow_null=True)


class UploadSerializer(serializers.Serializer[Any]):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True), min_length=1)


class EventSerializer(serializers.ModelSerializer[Event]):
    actor_name = serializers.CharField(source="detail.actor_name")
    summary = serializers.CharField(source="detail.summary")
    details = serializers.DictField(source="detail.data")

    class Meta:
        model = Event
        fields = [
            "chain",
            "sequence",
            "at",
            "action",
            "actor",
            "actor_name",
            "party",
            "summary",
            "details",
            "previous",
            "hash",
        ]
