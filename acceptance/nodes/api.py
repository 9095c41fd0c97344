"""What agents call."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from acceptance.accounts.models import Role
from acceptance.common import clock
from acceptance.nodes.models import Agent, Part, Piece
from acceptance.nodes.services import closing, enrolment, parts
from acceptance.trials.api.base import TrialEndpoint


class EnrolSerializer(serializers.Serializer[Any]):
    code = serializers.CharField(max_length=100)
    node = serializers.RegexField(r"^\w[\w.-]*$", max_length=200)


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


def _reading() -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, default=None, min_value=-1e9, max_value=1e12)


class CardSerializer(serializers.Serializer[Any]):
    gpu = serializers.IntegerField(min_value=0, max_value=1024)
    temperature, power, sm_clock, utilization = (_reading() for _ in range(4))


class LiveSerializer(serializers.Serializer[Any]):
    cards = serializers.ListField(child=CardSerializer(), max_length=128)


def _valid(kind: type[serializers.Serializer[Any]], given: Any) -> dict[str, Any]:
    form = kind(data=given)
    form.is_valid(raise_exception=True)
    return dict(form.validated_data)


class Enrol(generics.GenericAPIView[Any]):
    authentication_classes = []
    permission_classes = []

    @extend_schema(request=EnrolSerializer, responses={201: OpenApiTypes.OBJECT})
    def post(self, request: Request) -> Response:
        """Trades a code from a trial's Nodes page for a token."""
        agent, secret = enrolment.enrol(**_valid(EnrolSerializer, request.data))
        about = {"trial": agent.trial_id, "title": agent.trial.title, "party": agent.party}
        return Response({"token": secret, **about}, 201)


class AgentEndpoint(TrialEndpoint):
    agent: Agent

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.actor.require(Role.ENGINEER)
        agent = Agent.objects.filter(token=self.actor.token).first() if self.actor.token else None
        if agent is None:
            raise PermissionDenied("This route is for enrolled agents.")
        self.agent = agent

    def part(self) -> Part:
        own = self.run().parts.filter(node=self.kwargs["node"], run__party=self.actor.party)
        if (part := own.first()) is None:
            raise Http404("Your party has opened no such part.")
        parts.heard_from(part, self.agent)
        return part


class CheckIn(AgentEndpoint):
    @extend_schema(request=CheckInSerializer, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request, **_: Any) -> Response:
        """Says how many runs the node has opened. Answers with the portal's time."""
        enrolment.check_in(self.agent, **_valid(CheckInSerializer, request.data))
        return Response({"now": clock.now().isoformat()})


class OpenPart(AgentEndpoint):
    @extend_schema(request=OpeningSerializer, responses=OpenApiTypes.OBJECT)
    def put(self, request: Request, run_id: str, node: str, **_: Any) -> Response:
        """Opens one node's part of a run. Answers with how much of each file is here."""
        text = _valid(OpeningSerializer, request.data)["opening"]
        part = parts.open_part(self.actor, self.agent, run_id, node, text)
        lengths = {kind: parts.received(part, kind) for kind in Piece.Kind.values}
        return Response({"closed": bool(part.closing_text), **lengths})


class AddPiece(AgentEndpoint):
    @extend_schema(
        request={"application/octet-stream": OpenApiTypes.BINARY},
        parameters=[PieceSerializer],
        responses=OpenApiTypes.OBJECT,
    )
    def put(self, request: Request, kind: str, **_: Any) -> Response:
        """Appends up to 16 MiB to a file. Answers with its length, from which to go on."""
        piece = _valid(PieceSerializer, request.query_params)
        return Response(
            {"received": parts.add_piece(self.part(), kind, **piece, content=request.body)}
        )


class ShowLive(AgentEndpoint):
    @extend_schema(request=LiveSerializer, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request, **_: Any) -> Response:
        """The cards' latest readings, for the run's page."""
        parts.show_live(self.part(), _valid(LiveSerializer, request.data)["cards"])
        return Response({})


class ClosePart(AgentEndpoint):
    @extend_schema(request=ClosingSerializer, responses=OpenApiTypes.OBJECT)
    def post(self, request: Request, **_: Any) -> Response:
        """Adds the part's files to the run. The last part closes the run."""
        part = self.part()
        closing.close_part(self.actor, part, _valid(ClosingSerializer, request.data)["closing"])
        return Response({"closed": True})
