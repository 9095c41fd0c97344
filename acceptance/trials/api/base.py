"""What every endpoint under a trial shares."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from rest_framework import generics
from rest_framework.request import Request

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Token, User
from acceptance.trials.access import enter
from acceptance.trials.models import Run, Trial


def caller(request: Request) -> tuple[User, Token | None]:
    assert isinstance(request.user, User)
    return request.user, request.auth if isinstance(request.auth, Token) else None


class TrialEndpoint(generics.GenericAPIView[Any]):
    trial: Trial
    actor: Actor
    queryset: QuerySet[Any] = Trial.objects.none()

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.trial, self.actor = enter(kwargs["trial_id"], *caller(request))

    def run(self) -> Run:
        run = self.trial.runs.filter(name=self.kwargs["run_id"]).first()
        if run is None:
            raise Http404(f"The trial has no run {self.kwargs['run_id']}. Register it first.")
        return run
