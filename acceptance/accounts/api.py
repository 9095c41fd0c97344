"""Who calls the REST API, and how often they may."""

from typing import Any

from django.conf import settings
from django.db.models import F, QuerySet
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from acceptance.accounts.models import Token, User
from acceptance.common import rates
from acceptance.common.prepared import Prepared, slot
from evidence.documents.canonical import sha256_text


@Prepared
def _token() -> QuerySet[Token]:
    """Of a person who is still a member, with that person's `role`."""
    members = Token.objects.filter(user__memberships__organisation=F("organisation"))
    tokens = members.annotate(role=F("user__memberships__role")).filter(secret_hash=slot("hash"))
    return tokens.select_related("user", "organisation", "agent")


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = _token.first(hash=sha256_text(secret.strip()))
        if token is None or token.revoked_at or not token.user.is_active:
            raise AuthenticationFailed("This token is unknown or revoked. Issue a new one.")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class Permitted(IsAuthenticated):
    """The other party often has root on a node, so its token opens only routes `for_nodes`."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if is_node(request) and not getattr(view, "for_nodes", False):
            raise PermissionDenied(
                "A node's token only fetches the plan and what the node owes, and sends recorded "
                "runs. For anything else, issue a token on the trial's Access page."
            )
        return super().has_permission(request, view)


def is_node(request: Request) -> bool:
    return hasattr(request.auth, "agent")


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class Throttle(BaseThrottle):
    """For each token or person, or else each address."""

    def allow_request(self, request: Request, view: Any) -> bool:
        caller = request.auth.id if isinstance(request.auth, Token) else request.user.pk
        return rates.count(f"api:{caller or self.get_ident(request)}", 60) <= settings.API_RATE

    def wait(self) -> float:
        return rates.seconds_left(60)
