"""What every endpoint under a trial shares."""

from dataclasses import replace
from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.serializers import Serializer

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Token, User
from acceptance.trials.access import enter
from acceptance.trials.models import Run, Trial
from acceptance.trials.services.rounds import runs_with_rounds


def caller(request: Request) -> tuple[User, Token | None]:
    if isinstance(request.auth, Token):
        return request.auth.user, request.auth
    assert isinstance(request.user, User)
    return request.user, None


class TrialEndpoint(generics.GenericAPIView[Any]):
    trial: Trial
    actor: Actor
    queryset: QuerySet[Any] = Trial.objects.none()

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.trial, self.actor = enter(kwargs["trial_id"], *caller(request))

    def run(self) -> Run:
        """It may lie in one of the trial's rounds, where the actor then acts."""
        run = runs_with_rounds(self.trial).filter(name=self.kwargs["run_id"]).last()
        if run is None:
            raise Http404(f"The trial has no run {self.kwargs['run_id']}. Register it first.")
        self.actor = replace(self.actor, scope=run.trial_id)
        return run

    def asked(self, kind: type[Serializer[Any]]) -> dict[str, Any]:
        query = kind(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        return dict(query.validated_data)
