"""Who calls the REST API, and how often they may."""

from typing import Any

from django.conf import settings
from django.utils.functional import SimpleLazyObject
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from acceptance.accounts.models import Role, Token
from acceptance.common import rates
from evidence.documents.canonical import sha256_text

# Every report of every agent asks this, and the ORM takes longer to build it than to run it.
_WORKING_TOKEN = """
    SELECT token.*, membership.role, agent.id IS NOT NULL AS is_of_node
    FROM accounts_token token
    JOIN accounts_user person ON person.id = token.user_id
    JOIN accounts_membership membership
        ON membership.user_id = token.user_id AND membership.organisation_id = token.organisation_id
    LEFT JOIN nodes_agent agent ON agent.token_id = token.id
    WHERE token.secret_hash = %s AND token.revoked_at IS NULL AND person.is_active
"""


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Token] | None:
        """The person is loaded only if something asks for them."""
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        found = list(Token.objects.raw(_WORKING_TOKEN, [sha256_text(secret.strip())]))
        if not found:
            raise AuthenticationFailed("This token is unknown or revoked. Issue a new one.")
        return SimpleLazyObject(lambda: found[0].user), found[0]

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
        return isinstance(request.auth, Token) or super().has_permission(request, view)


def is_node(request: Request) -> bool:
    return isinstance(request.auth, Token) and bool(vars(request.auth)["is_of_node"])


def role_behind(token: Token) -> Role:
    """That which the holder of a request's token has in its organisation."""
    return Role(vars(token)["role"])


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
