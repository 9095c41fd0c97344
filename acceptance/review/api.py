"""Findings, decisions and the export, by REST. Signing is for people, in the portal."""

from contextlib import suppress
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from acceptance.jobs import waiting
from acceptance.review.archives import archive
from acceptance.review.archives.export import export_response
from acceptance.review.models import Condition, Decision, Finding
from acceptance.review.reports import drafts
from acceptance.review.tranches import Standing, standings_of
from acceptance.trials.api.base import TrialEndpoint

#: How long an export waits for a worker to make its draft report.
_PATIENCE_SECONDS = 50


class FindingSerializer(serializers.ModelSerializer[Finding]):
    requirement = serializers.CharField(source="requirement_id")

    class Meta:
        model = Finding
        fields = [
            "number",
            "requirement",
            "kind",
            "title",
            "summary",
            "nodes",
            "particulars",
            "cause",
            "outcomes",
            "raised_at",
            "resolved_at",
            "resolution",
        ]


class DecisionSerializer(serializers.ModelSerializer[Decision]):
    state = serializers.CharField(source="proposal.state")
    terms = serializers.DictField(source="proposal.content")
    proposal = serializers.CharField(source="proposal.digest")
    evaluation = serializers.CharField(source="evaluation.digest")
    report = serializers.CharField(
        source="proposal.report.sha256", allow_null=True, help_text="The PDF's SHA-256."
    )

    class Meta:
        model = Decision
        fields = ["number", "state", "terms", "proposal", "evaluation", "report"]


class Findings(TrialEndpoint, generics.ListAPIView[Finding]):
    serializer_class = FindingSerializer
    queryset = Finding.objects.none()

    def get_queryset(self) -> QuerySet[Finding]:
        return self.trial.findings.all()


class Decisions(TrialEndpoint, generics.ListAPIView[Decision]):
    serializer_class = DecisionSerializer
    queryset = Decision.objects.none()

    def get_queryset(self) -> QuerySet[Decision]:
        return self.trial.decisions.select_related("proposal__report")


class ConditionSerializer(serializers.ModelSerializer[Condition]):
    id = serializers.CharField(source="__str__")
    terms = serializers.DictField()
    retest = serializers.CharField(source="retest.verdict", allow_null=True)

    class Meta:
        model = Condition
        fields = ["id", "terms", "deadline", "retest", "closed_at"]


class Conditions(TrialEndpoint, generics.ListAPIView[Condition]):
    serializer_class = ConditionSerializer
    queryset = Condition.objects.none()

    def get_queryset(self) -> QuerySet[Condition]:
        return Condition.objects.filter(decision__trial=self.trial).select_related(
            "decision__proposal"
        )


class TrancheSerializer(serializers.Serializer[Standing]):
    name = serializers.CharField()
    number = serializers.IntegerField(source="result.number")
    delivered = serializers.BooleanField(source="result.delivered")
    verdict = serializers.CharField(source="result.verdict", help_text="Of this tranche only.")
    nodes = serializers.DictField(source="result.nodes", child=serializers.CharField())
    decision = serializers.IntegerField(
        source="settled.number", allow_null=True, help_text="The signed one that stands."
    )
    accepted = serializers.IntegerField(help_text="How many of its nodes are accepted.")


class Tranches(TrialEndpoint):
    pagination_class = None

    @extend_schema(responses=TrancheSerializer(many=True))
    def get(self, request: Request, **_: Any) -> Response:
        """Where each tranche stands. Empty for an order that is delivered at once."""
        return Response([TrancheSerializer(one).data for one in standings_of(self.trial)])


class Archive(TrialEndpoint):
    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, number: int, **_: Any) -> StreamingHttpResponse:
        """The decision's archive, which `rackproof verify` checks."""
        return archive.as_response(get_object_or_404(self.trial.decisions, number=number))


class Export(TrialEndpoint):
    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, **_: Any) -> HttpResponseBase:
        """A zip of `report.pdf`, `plan.yaml` and `runs/`. After a 503, ask again."""
        try:
            return export_response(self.trial, None, "trial.zip", was_awaited=False)
        except drafts.DraftAwaited as awaited:
            draft, words = awaited.draft, str(awaited)
        waiting.wait_for(drafts.JOB, [draft.id], _PATIENCE_SECONDS)
        with suppress(drafts.DraftAwaited):
            return export_response(self.trial, None, "trial.zip", was_awaited=True)
        return Response({"detail": words}, status=503, headers={"Retry-After": "10"})
