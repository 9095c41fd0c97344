"""Who is acting, for whom, and what they may do."""

import uuid
from dataclasses import dataclass

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from acceptance.accounts.models import Membership, Organisation, Role, Token, User


@dataclass(frozen=True)
class Actor:
    user: User
    organisation: Organisation
    role: Role
    #: The trial or organisation in which they act, and their side in a trial.
    scope: uuid.UUID
    party: str = ""
    token: Token | None = None
    #: Their trial has no other party.
    alone: bool = False

    @property
    def id(self) -> uuid.UUID:
        return self.user.id

    @property
    def name(self) -> str:
        return f"{self.user.name} (token {self.token.name})" if self.token else self.user.name

    def has(self, role: Role) -> bool:
        return self.role.rank >= role.rank

    def require(self, role: Role) -> None:
        if not self.has(role):
            raise PermissionDenied(
                f"This needs the role of {role}; yours is {self.role}. "
                f"An administrator of {self.organisation.name} can change it."
            )

    @property
    def is_engineer(self) -> bool:
        return self.has(Role.ENGINEER)

    @property
    def is_signatory(self) -> bool:
        return self.has(Role.SIGNATORY)

    @property
    def is_administrator(self) -> bool:
        return self.has(Role.ADMINISTRATOR)


def as_member(membership: Membership) -> Actor:
    organisation = membership.organisation
    return Actor(membership.user, organisation, Role(membership.role), organisation.id)


def signed_in(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user
