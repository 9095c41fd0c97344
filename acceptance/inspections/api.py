"""Inspections over the REST API, with a token of the organisation."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import blobs
from acceptance.inspections import downloads, services
from acceptance.inspections.access import member_of
from acceptance.inspections.models import InspectedFile, Inspection
from acceptance.trials.api.base import caller
from acceptance.trials.api.serializers import UploadSerializer
from acceptance.trials.storing.files import Upload
from evidence.formats.limits import DELIVERY_BYTES

_BINARY = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


class InspectionSerializer(serializers.ModelSerializer[Inspection]):
    inspecting = serializers.BooleanField(
        source="is_inspecting", help_text="True until there is an answer or a refusal."
    )
    sentence = serializers.SerializerMethodField()

    class Meta:
        model = Inspection
        fields = [
            *("id", "title", "created_at", "inspecting"),
            *("progress", "refusal", "sentence", "trial"),
        ]

    def get_sentence(self, inspection: Inspection) -> str | None:
        return inspection.sentence if inspection.is_answered else None


class AnsweredInspectionSerializer(InspectionSerializer):
    answer = serializers.SerializerMethodField(
        help_text="As `rackproof inspect --json` prints it, without its files."
    )

    class Meta(InspectionSerializer.Meta):
        fields = [*InspectionSerializer.Meta.fields, "answer"]

    @extend_schema_field(serializers.DictField(allow_null=True))
    def get_answer(self, inspection: Inspection) -> dict[str, Any] | None:
        if not inspection.is_answered:
            return None
        return inspection.answer.model_dump(mode="json", exclude={"files"})


class InspectedFileSerializer(serializers.Serializer[InspectedFile]):
    path = serializers.CharField()
    formats = serializers.ListField(source="delivered.formats", child=serializers.CharField())
    nodes = serializers.ListField(source="delivered.nodes", child=serializers.CharField())
    placed_by = serializers.CharField(source="delivered.placed_by", allow_null=True)
    remark = serializers.CharField()


class _Endpoint(generics.GenericAPIView[Any]):
    member: Actor
    queryset: QuerySet[Any] = Inspection.objects.none()

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.member = member_of(kwargs["organisation_id"], *caller(request))

    def inspection(self) -> Inspection:
        own = self.member.organisation.inspections
        return get_object_or_404(own, id=self.kwargs["inspection_id"])


class Inspections(_Endpoint, generics.ListAPIView[Inspection]):
    """The organisation's inspections, newest first."""

    serializer_class = InspectionSerializer
    parser_classes = [parsers.MultiPartParser]

    def get_queryset(self) -> QuerySet[Inspection]:
        return self.member.organisation.inspections.all()

    @extend_schema(
        request=UploadSerializer, responses={200: InspectionSerializer, 201: InspectionSerializer}
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Starts to inspect an archive or loose files, each as a part named `files`."""
        self.member.require(Role.ENGINEER)
        form = UploadSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        sent = form.validated_data["files"]
        for file in sent:
            blobs.check_size(file.size, file.name, DELIVERY_BYTES)
        uploads = [Upload(file.name, blobs.store(file, most=DELIVERY_BYTES)) for file in sent]
        inspection, is_new = services.start(self.member, uploads)
        return Response(InspectionSerializer(inspection).data, 201 if is_new else 200)


class OneInspection(_Endpoint):
    serializer_class = AnsweredInspectionSerializer

    def get(self, request: Request, **_: Any) -> Response:
        return Response(AnsweredInspectionSerializer(self.inspection()).data)


class Files(_Endpoint, generics.ListAPIView[InspectedFile]):
    """Every delivered file. Those that a person should look at come first."""

    serializer_class = InspectedFileSerializer

    def get_queryset(self) -> QuerySet[InspectedFile]:
        return self.inspection().files


class PunchList(_Endpoint):
    @extend_schema(responses=_BINARY)
    def get(self, request: Request, **_: Any) -> HttpResponse:
        return downloads.as_punch_list(self.inspection())


class Page(_Endpoint):
    @extend_schema(responses=_BINARY)
    def get(self, request: Request, **_: Any) -> HttpResponse:
        return downloads.as_page(self.inspection())
