"""Who may see an inspection: its organisation's people and tokens, and nobody else."""

import uuid
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404

from acceptance.accounts.actors import Actor, as_member, signed_in
from acceptance.accounts.models import Token, User
from acceptance.common.errors import Refused
from acceptance.common.views import error_page

View = Callable[..., HttpResponseBase]


def member_of(organisation_id: uuid.UUID, user: User, token: Token | None = None) -> Actor:
    """A trial's token often lies on the other party's machines, so it opens nothing here."""
    membership = user.memberships.filter(organisation=organisation_id).first()
    if membership is None or (token and token.scope != organisation_id):
        raise Http404("There is no such organisation, or this token is for one of its trials.")
    return replace(as_member(membership), token=token)


def inspection_page(view: View) -> View:
    """Gives a view the member and their inspection."""

    @wraps(view)
    def page(
        request: HttpRequest, organisation_id: uuid.UUID, inspection_id: uuid.UUID, **more: Any
    ) -> HttpResponseBase:
        member = member_of(organisation_id, signed_in(request))
        inspection = get_object_or_404(member.organisation.inspections, id=inspection_id)
        try:
            return view(request, member, inspection, **more)
        except Refused as refusal:
            return error_page(request, 409, "That cannot be done now", str(refusal))

    return page
