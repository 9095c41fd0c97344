"""Reading a trial: its plan, its verdict and its audit trail."""

import json
from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import generics, pagination
from rest_framework.request import Request
from rest_framework.response import Response

from acceptance.audit.export import EXPORTS, exported
from acceptance.audit.models import Event
from acceptance.audit.search import EventFilter, events_of, ordering
from acceptance.trials.access import visible_chains, visible_trials
from acceptance.trials.api.base import TrialEndpoint, caller
from acceptance.trials.api.serializers import EventSerializer, PlanSerializer, TrialSerializer
from acceptance.trials.models import Trial


class Trials(generics.ListAPIView[Trial]):
    """The trials that you are a party to. A token sees only its own."""

    serializer_class = TrialSerializer
    queryset = Trial.objects.none()

    def get_queryset(self) -> QuerySet[Trial]:
        return visible_trials(*caller(self.request)).filter(parent=None)


class OneTrial(TrialEndpoint):
    serializer_class = TrialSerializer

    def get(self, request: Request, **_: Any) -> Response:
        return Response(TrialSerializer(self.trial).data)


class AgreedPlan(TrialEndpoint):
    """The plan version in force."""

    serializer_class = PlanSerializer
    for_nodes = True

    def get(self, request: Request, **_: Any) -> Response:
        if self.trial.plan is None:
            raise Http404("The parties have not agreed a plan yet.")
        return Response(PlanSerializer(self.trial.plan).data)


class Verdict(TrialEndpoint):
    """The latest verdict as `rackproof check --json` prints it, with `digest` and `evaluating`."""

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, **_: Any) -> HttpResponse:
        evaluation = self.trial.evaluation
        if evaluation is None:
            raise Http404("There is no verdict until the plan is agreed and evaluated.")
        state = {"digest": evaluation.digest, "evaluating": self.trial.is_evaluating}
        # It goes out as it is stored, since parsed it would take ten times its size. A row of its
        # own lets go of the text at once.
        outcome = self.trial.evaluations.get(id=evaluation.id).outcome.encode()
        opening = json.dumps(state).removesuffix("}") + ","
        return HttpResponse(outcome.replace(b"{", opening.encode(), 1), "application/json")


class _Newest(pagination.CursorPagination):
    """Counting a million matches would take longer than finding the first hundred."""

    def get_ordering(self, request: Request, queryset: Any, view: Any) -> tuple[str, ...]:
        return ordering(request.query_params)


class _EventList(generics.ListAPIView[Event]):
    serializer_class = EventSerializer
    queryset = Event.objects.none()
    filter_backends = [DjangoFilterBackend]
    filterset_class = EventFilter
    pagination_class = _Newest

    @extend_schema(parameters=[OpenApiParameter("export", str, enum=EXPORTS)])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        if (kind := request.query_params.get("export")) in EXPORTS:
            return exported(self.filter_queryset(self.get_queryset()), kind)
        return super().get(request, *args, **kwargs)


class Events(TrialEndpoint, _EventList):
    """The trial's audit trail, newest first."""

    def get_queryset(self) -> QuerySet[Event]:
        return events_of([self.trial.id])


class AllEvents(_EventList):
    """The audit trails of everything that you may see, newest first."""

    def get_queryset(self) -> QuerySet[Event]:
        return events_of(visible_chains(*caller(self.request)))
