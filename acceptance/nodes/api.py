"""What agents call."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import pydantic
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from acceptance.accounts.actors import Actor
from acceptance.accounts.api import TokenAuthentication, is_node, role_behind
from acceptance.accounts.models import Role, Token
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.nodes.burn_ins import burn_ins_left
from acceptance.nodes.models import Agent, Piece
from acceptance.nodes.progress import done_runs
from acceptance.nodes.searches import search_so_far
from acceptance.nodes.services import arrivals, closing, enrolment, parts
from acceptance.trials.access import enter
from acceptance.trials.api.base import caller


class EnrolSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(max_length=100)
    node = serializers.RegexField(r"^\w[\w.-]*$", max_length=200)
    token = serializers.CharField(
        max_length=100, default="", help_text="The node's present one, which it keeps if it can."
    )


class DoneQuery(serializers.Serializer[Any]):
    node = serializers.CharField(max_length=200, default="")
    round = serializers.UUIDField(required=False, help_text="In place of the trial itself.")


class CheckInSerializer(serializers.Serializer[Any]):
    version = serializers.CharField(max_length=50)
    spool = serializers.CharField(max_length=200)
    runs = serializers.IntegerField(min_value=0, max_value=2**31 - 1)
    clock = serializers.FloatField(source="node_clock", min_value=0, max_value=1e11)


class OpeningSerializer(serializers.Serializer[Any]):
    opening = serializers.CharField(trim_whitespace=False, help_text="agent/opening.json")


class ClosingSerializer(serializers.Serializer[Any]):
    closing = serializers.CharField(trim_whitespace=False, help_text="agent/closing.json")


class PieceSerializer(serializers.Serializer[Any]):
    path = serializers.CharField(max_length=400, trim_whitespace=False)
    offset = serializers.IntegerField(min_value=0)
    sha256 = serializers.CharField(max_length=64, help_text="Of this piece.")


_Value = Annotated[float, pydantic.Field(ge=-1e9, le=1e12)]


class LiveCard(pydantic.BaseModel):
    gpu: Annotated[int, pydantic.Field(ge=0, le=1024)]
    temperature: _Value | None = None
    power: _Value | None = None
    sm_clock: _Value | None = None
    utilization: _Value | None = None


class SmallPiece(pydantic.BaseModel):
    path: Annotated[str, pydantic.Field(min_length=1, max_length=400)]
    offset: Annotated[int, pydantic.Field(ge=0)]
    sha256: str
    content: Annotated[pydantic.Base64Bytes, pydantic.Field(description="Up to 64 KiB.")]


# Not a serializer, whose checks would take longer than all the rest of this request.
class Report(pydantic.BaseModel):
    cards: Annotated[list[LiveCard], pydantic.Field(max_length=128)]
    pieces: Annotated[list[SmallPiece], pydantic.Field(max_length=100)] = []


def _valid(kind: type[serializers.Serializer[Any]], given: Any) -> dict[str, Any]:
    form = kind(data=given)
    form.is_valid(raise_exception=True)
    return dict(form.validated_data)


class Enrol(generics.GenericAPIView[Any]):
    authentication_classes = []
    permission_classes = []

    @extend_schema(request=EnrolSerializer, responses={201: OpenApiTypes.OBJECT})
    def post(self, request: Request) -> Response:
        """Trades a code from a trial's Agents page for a token."""
        agent, secret = enrolment.enrol(**_valid(EnrolSerializer, request.data))
        about = {"trial": agent.trial_id, "title": agent.trial.title, "party": agent.party}
        return Response({"token": secret, **about}, 201)


class AgentEndpoint(generics.GenericAPIView[Any]):
    """A report needs only the token, so the agent and the actor are loaded when asked for."""

    authentication_classes = [TokenAuthentication]
    for_nodes = True
    token: Token

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        assert isinstance(request.auth, Token)
        self.token = request.auth
        if not is_node(request) or self.token.scope != kwargs["trial_id"]:
            enter(kwargs["trial_id"], *caller(request))
            raise PermissionDenied("This route is for the trial's enrolled agents.")
        if role_behind(self.token).rank < Role.ENGINEER.rank:
            self.actor.require(Role.ENGINEER)

    @cached_property
    def agent(self) -> Agent:
        agents = Agent.objects.select_related("token__user", "token__organisation")
        return agents.get(token=self.token)

    @cached_property
    def actor(self) -> Actor:
        role = min(role_behind(self.token), Role.ENGINEER, key=lambda role: role.rank)
        token = self.agent.token
        return Actor(token.user, token.organisation, role, token.scope, self.agent.party, token)

    def place(self) -> arrivals.Place:
        return arrivals.Place(self.token.id, self.kwargs["run_id"], self.kwargs["node"])


class CheckIn(AgentEndpoint):
    @extend_schema(request=CheckInSerializer, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request, **_: Any) -> Response:
        """Says how many runs the node has opened. Answers with the portal's time."""
        enrolment.check_in(self.agent, **_valid(CheckInSerializer, request.data))
        return Response({"now": clock.now().isoformat()})


class Done(AgentEndpoint):
    @extend_schema(parameters=[DoneQuery], responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, **_: Any) -> Response:
        """The runs that need not be made again. Whatever else the plan asks for is owed."""
        asked, trial = _valid(DoneQuery, request.query_params), self.agent.trial
        if "round" in asked:
            trial = get_object_or_404(trial.rounds, trial=asked["round"]).trial
        runs, burn_ins = done_runs(trial, asked["node"]), burn_ins_left(trial, asked["node"])
        return Response({"runs": list(runs), "burn_ins": list(burn_ins)})


class SearchSoFar(AgentEndpoint):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, stage: str, **_: Any) -> Response:
        """How a stage's run of the whole cluster went, and each test for its culprit. Ask again
        while `is_judged` is false."""
        if not (trial := self.agent.trial).plan or stage not in trial.plan.plan.stages:
            raise Http404("The agreed plan has no such stage.")
        return Response(search_so_far(trial, stage))


class OpenPart(AgentEndpoint):
    @extend_schema(request=OpeningSerializer, responses=OpenApiTypes.OBJECT)
    def put(self, request: Request, run_id: str, node: str, **_: Any) -> Response:
        """Opens one node's part of a run. Answers with how much of each file is here."""
        text = _valid(OpeningSerializer, request.data)["opening"]
        part = parts.open_part(self.actor, self.agent, run_id, node, text)
        lengths = {kind: part.received.get(kind, {}) for kind in Piece.Kind.values}
        return Response({"closed": bool(part.closing_text), **lengths})


class AddPiece(AgentEndpoint):
    @extend_schema(
        request={"application/octet-stream": OpenApiTypes.BINARY},
        parameters=[PieceSerializer],
        responses=OpenApiTypes.OBJECT,
    )
    def put(self, request: Request, kind: str, **_: Any) -> Response:
        """Appends up to 16 MiB to a file. Answers with its length, from which to go on."""
        piece = arrivals.Arrival(
            **_valid(PieceSerializer, request.query_params), content=request.body
        )
        return Response({"received": arrivals.receive(self.place(), kind, [piece])[piece.path]})


class TakeReport(AgentEndpoint):
    @extend_schema(request=Report, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request, **_: Any) -> Response:
        """The cards' latest readings, and what small files have grown by. Answers with those
        files' lengths, and the seconds until the next report."""
        try:
            report = Report.model_validate_json(request.body)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "body"
            raise serializers.ValidationError({place: first["msg"]}) from None
        if any(len(one.content) > arrivals.SMALL_PIECE_BYTES for one in report.pieces):
            raise Refused("A piece in a report has up to 64 KiB. Send this one to `files/`.")
        pieces = [arrivals.Arrival(**vars(one)) for one in report.pieces]
        cards = [vars(card) for card in report.cards]
        received = arrivals.receive(self.place(), Piece.Kind.FILES, pieces, cards)
        return Response({"received": received, "every": settings.AGENT_REPORT_SECONDS})


class ClosePart(AgentEndpoint):
    @extend_schema(request=ClosingSerializer, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request, **_: Any) -> Response:
        """Adds the part's files to the run. The last part closes the run."""
        part = arrivals.part_at(self.place())
        text = _valid(ClosingSerializer, request.data)["closing"]
        closing.close_part(replace(self.actor, scope=part.run.trial_id), part, text)
        return Response({"closed": True})
