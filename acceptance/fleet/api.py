"""Rounds, history and the present state, for programs."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from rest_framework import generics, negotiation, pagination, serializers
from rest_framework.request import Request

from acceptance.accounts.api import is_node
from acceptance.audit.export import as_csv
from acceptance.common import clock
from acceptance.fleet import store
from acceptance.fleet.gauges import Gauges
from acceptance.fleet.models import StoredRow
from acceptance.trials.api.base import TrialEndpoint
from acceptance.trials.models import Round

_OF_THE_DEVICE = ("at", "round", "baseline", "stage", "run", "device", "name")
_OF_THE_RESULT = ("measure", "title", "value", "unit", "spread", "failed")
_CONDITIONS = ("temperature", "power", "clock", "context")


class RoundSerializer(serializers.ModelSerializer[Round]):
    id = serializers.UUIDField(source="trial_id", help_text="It has every route of a trial.")
    verdict = serializers.CharField(allow_null=True)
    evaluating = serializers.BooleanField(
        source="is_behind", help_text="True while the verdict lags behind the evidence."
    )
    missed = serializers.BooleanField(source="was_missed")

    class Meta:
        model = Round
        fields = [
            *("id", "schedule", "number", "stages", "opens_at", "due_at", "cause"),
            *("verdict", "evaluating", "missed", "absent"),
        ]


class OwedRoundSerializer(RoundSerializer):
    """What a node is told."""

    class Meta(RoundSerializer.Meta):
        fields = ["id", "schedule", "stages", "due_at"]


class RoundQuery(serializers.Serializer[Any]):
    open = serializers.BooleanField(default=False, help_text="Only those that are not due yet.")


class Rounds(TrialEndpoint, generics.ListAPIView[Round]):
    """The rounds of the plan's schedules, newest first."""

    queryset = Round.objects.none()
    for_nodes = True

    def get_serializer_class(self) -> type[RoundSerializer]:
        return OwedRoundSerializer if is_node(self.request) else RoundSerializer

    @extend_schema(parameters=[RoundQuery])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        return super().get(request, *args, **kwargs)

    def get_queryset(self) -> QuerySet[Round]:
        rounds: QuerySet[Round] = self.trial.rounds.with_verdicts().reverse()
        return rounds.filter(due_at__gt=clock.now()) if self.asked(RoundQuery)["open"] else rounds


class HistoryQuery(serializers.Serializer[Any]):
    device = serializers.CharField(required=False, help_text="A card's UUID, a node, or `a>b`.")
    node = serializers.CharField(required=False, help_text="The node, its cards and its pairs.")
    stage = serializers.CharField(required=False)
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)
    baseline = serializers.BooleanField(required=False, allow_null=True, default=None)
    export = serializers.ChoiceField(["csv"], required=False)


class HistorySerializer(serializers.Serializer[StoredRow]):
    def to_representation(self, instance: StoredRow) -> dict[str, Any]:
        return store.as_json(instance)


class _InOrder(pagination.CursorPagination):
    ordering = "id"


class History(TrialEndpoint, generics.ListAPIView[StoredRow]):
    """Each device's results in each round, with its conditions and what it was made on."""

    serializer_class = HistorySerializer
    queryset = StoredRow.objects.none()
    pagination_class = _InOrder

    @extend_schema(parameters=[HistoryQuery], responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        if "export" not in self.asked(HistoryQuery):
            return super().get(request, *args, **kwargs)
        columns = (*_OF_THE_DEVICE, *_OF_THE_RESULT, *_CONDITIONS)
        return as_csv("history.csv", columns, self._cells(columns))

    def _cells(self, columns: tuple[str, ...]) -> Iterator[list[Any]]:
        for row in map(
            store.as_json, self.get_queryset().order_by("sheet__at", "id").iterator(500)
        ):
            yield from ([(row | result)[name] for name in columns] for result in row["results"])

    def get_queryset(self) -> QuerySet[StoredRow]:
        asked = self.asked(HistoryQuery)
        filters = {
            "device": asked.get("device"),
            "nodes__contains": f" {asked['node']} " if "node" in asked else None,
            "sheet__stage": asked.get("stage"),
            "sheet__at__gte": asked.get("since"),
            "sheet__at__lt": asked.get("until"),
            "sheet__source__isnull": asked["baseline"],
        }
        return store.rows_of(self.trial).filter(
            **{k: v for k, v in filters.items() if v is not None}
        )


class _WhateverIsAccepted(negotiation.DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, *_: Any, **__: Any) -> Any:
        return renderers[0], renderers[0].media_type


class Metrics(TrialEndpoint):
    content_negotiation_class = _WhateverIsAccepted

    @extend_schema(responses={(200, "text/plain"): OpenApiTypes.STR})
    def get(self, request: Request, **_: Any) -> HttpResponse:
        """The present state, for Prometheus."""
        return HttpResponse(generate_latest(Gauges(self.trial)), CONTENT_TYPE_LATEST)
