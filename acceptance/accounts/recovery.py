"""What the portal's operator can do about an account. Its organisations' trails record it."""

from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.db import transaction

from acceptance.accounts.models import Invitation, User
from acceptance.accounts.signing_in import reset_path
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused


def find(email: str) -> User:
    if (user := User.objects.filter(email=email.strip().lower()).first()) is None:
        raise Refused(f"There is no account for {email}.")
    return user


@transaction.atomic
def password_link(user: User) -> str:
    _record(user, "password_link", "made a link for a new password")
    return reset_path(f"{user_pk_to_url_str(user)}-{default_token_generator.make_token(user)}")


@transaction.atomic
def remove_second_factor(user: User) -> None:
    Authenticator.objects.filter(user=user).delete()
    _record(user, "second_factor_removed", "removed the second factor")


@transaction.atomic
def unlink(user: User) -> None:
    SocialAccount.objects.filter(user=user).delete()
    _record(user, "unlinked", "removed the link to single sign-on")


@transaction.atomic
def set_active(user: User, is_active: bool) -> None:
    user.is_active = is_active
    user.save(update_fields=["is_active"])
    if not is_active:
        Invitation.objects.filter(invited_by=user, closed_at=None).update(closed_at=clock.now())
    verb = "enabled" if is_active else "disabled"
    _record(user, verb, f"{verb} the account")


def _record(user: User, action: str, what: str) -> None:
    for organisation in user.memberships.values_list("organisation", flat=True):
        words = f"The portal's operator {what} of {user}."
        audit.append(organisation, f"account.{action}", None, words, email=user.email)
