"""Registering runs and uploading their files. Every call may be repeated."""

import io
from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse, Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, extend_schema
from rest_framework import generics, parsers
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.response import Response

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import blobs
from acceptance.common.errors import NotYet
from acceptance.trials.access import as_download
from acceptance.trials.api.base import TrialEndpoint
from acceptance.trials.api.serializers import (
    EndingSerializer,
    FileSerializer,
    RunSerializer,
    UploadSerializer,
)
from acceptance.trials.models import Run
from acceptance.trials.services import rounds
from acceptance.trials.storing import files, runs
from acceptance.trials.storing.embargoes import version_for_runs
from acceptance.trials.storing.misfiling import questions_on_nodes, questions_on_stage
from acceptance.trials.verdicts.snapshot import refilings
from evidence.documents.model import parse_document
from evidence.formats.decoding import decode
from evidence.runs.description import RunDescription

_EXAMPLE = {
    "id": "r1",
    "stage": "load",
    "node": "gpu-01",
    "started": "2026-03-02T10:00:00Z",
    "status": "running",
}


def _with_warnings(run: Run, actor: Actor) -> dict[str, Any]:
    version, filed = version_for_runs(run.trial), refilings(run.trial).filed(run.description)
    assert version
    readable = (file for file in run.files.all() if file.is_readable_by(actor.party))
    uploads = [files.Upload(file.path, blobs.Blob(file.sha256, file.size)) for file in readable]
    try:
        warnings, is_examining = questions_on_stage(version, filed, uploads), False
    except NotYet:
        warnings, is_examining = [], True
    warnings += questions_on_nodes(version.plan, filed)
    return {**RunSerializer(run).data, "warnings": warnings, "examining": is_examining}


class Runs(TrialEndpoint, generics.ListAPIView[Run]):
    serializer_class = RunSerializer
    queryset = Run.objects.none()

    def get_queryset(self) -> QuerySet[Run]:
        return self.trial.runs.prefetch_related("files")

    @extend_schema(
        request={"application/json": OpenApiTypes.OBJECT, "application/yaml": OpenApiTypes.STR},
        responses={200: RunSerializer, 201: RunSerializer},
        examples=[OpenApiExample("A run that is starting", _EXAMPLE, request_only=True)],
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Registers a run. The body is its `run.yaml`, as JSON or YAML."""
        self.actor.require(Role.ENGINEER)
        description = parse_document(RunDescription, decode(request.body))
        run, is_new = runs.register_run(rounds.routed(self.actor, description), description)
        return Response(_with_warnings(run, self.actor), 201 if is_new else 200)


class OneRun(TrialEndpoint):
    serializer_class = RunSerializer

    def get(self, request: Request, **_: Any) -> Response:
        return Response(_with_warnings(self.run(), self.actor))


class CloseRun(TrialEndpoint):
    @extend_schema(request=EndingSerializer, responses=RunSerializer)
    def post(self, request: Request, **_: Any) -> Response:
        """Says how a running run ended, and fixes its manifest."""
        ending = EndingSerializer(data=request.data)
        ending.is_valid(raise_exception=True)
        run = runs.close_run(self.actor, self.run(), ending.validated_data)
        return Response(_with_warnings(run, self.actor))


class RunFiles(TrialEndpoint):
    parser_classes = [parsers.MultiPartParser]
    pagination_class = None

    @extend_schema(
        request=UploadSerializer,
        responses={200: FileSerializer(many=True), 201: FileSerializer(many=True)},
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Adds several files at once, each as a part named `files`."""
        self.actor.require(Role.ENGINEER)
        run, form = self.run(), UploadSerializer(data=request.data)
        form.is_valid(raise_exception=True)
        uploads = [
            files.Upload(file.name, blobs.store(file)) for file in form.validated_data["files"]
        ]
        added = files.add_files(self.actor, run, uploads)
        listed = FileSerializer([file for file, _ in added], many=True).data
        return Response(listed, 201 if any(is_new for _, is_new in added) else 200)


class OneFile(TrialEndpoint):
    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, path: str, **_: Any) -> FileResponse:
        file = self.run().files.filter(path=files.clean_path(path)).first()
        if file is None:
            raise Http404(f"The run has no file {path}.")
        return as_download(self.actor, file)

    @extend_schema(
        request={"application/octet-stream": OpenApiTypes.BINARY},
        parameters=[
            OpenApiParameter("sha256", str, description="Refuse the body unless it has this hash.")
        ],
        responses={200: FileSerializer, 201: FileSerializer},
    )
    def put(self, request: Request, path: str, **_: Any) -> Response:
        """Adds one file. The body is its bytes; `path` may hold folders, such as `before/`."""
        self.actor.require(Role.ENGINEER)
        run, path = self.run(), files.clean_path(path)
        length = request.headers.get("Content-Length", "")
        # Django reads a chunked body as empty, which would store an empty file without a word.
        if not length.isdecimal() and "Transfer-Encoding" in request.headers:
            raise ParseError("Send the file with a Content-Length.")
        announced = int(length) if length.isdecimal() else 0
        blobs.check_size(announced)
        blob = blobs.store(request.stream or io.BytesIO())
        if blob.size != announced:
            raise ParseError(
                f"Only {blob.size:,} of {announced:,} bytes arrived. Send the file again."
            )
        if request.query_params.get("sha256", blob.sha256).lower() != blob.sha256:
            raise ParseError(
                f"The bytes that arrived have the SHA-256 {blob.sha256}. Send the file again."
            )
        [(file, is_new)] = files.add_files(self.actor, run, [files.Upload(path, blob)])
        return Response(FileSerializer(file).data, 201 if is_new else 200)
