"""Mails an invitation while its sender waits, so that its secret is never stored."""

import logging
from dataclasses import dataclass

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from acceptance.accounts import services
from acceptance.accounts.models import Invitation, User
from acceptance.common import clock, mail, rates, zones
from acceptance.common.views import absolute_url

logger = logging.getLogger(__name__)

#: For each person. The portal must not become a way to mail strangers in bulk.
_MOST_IN_AN_HOUR = 50


@dataclass(frozen=True)
class Invited:
    """What `parts/invited.html` shows."""

    link: str
    email: str
    is_mailed: bool
    trouble: str


def send(request: HttpRequest, route: str, secret: str, subject: str, lead: str) -> Invited:
    """A reload mails it only if the first attempt failed."""
    invitation, trouble = services.find_invitation(secret), ""
    assert invitation
    link = absolute_url(request, reverse(route, args=[secret]))
    if settings.EMAIL_HOST and settings.PUBLIC_URL and not invitation.mailed_at:
        trouble = _mail(invitation, link, subject, lead)
    return Invited(link, invitation.email, bool(invitation.mailed_at), trouble)


def _mail(invitation: Invitation, link: str, subject: str, lead: str) -> str:
    """Returns why it could not be sent."""
    if rates.count(f"invitations:{invitation.invited_by_id}", 3600) > _MOST_IN_AN_HOUR:
        return f"The portal mails at most {_MOST_IN_AN_HOUR} of your invitations in an hour."
    known = User.objects.filter(email=invitation.email).first()
    with zones.reading_in(known.time_zone if known else "UTC"):
        paragraphs = (
            lead,
            "Rackproof is where a customer and a supplier agree how GPU servers are tested, "
            "see the results and sign for them.",
            f"Open this link to {'sign in' if known else 'choose a password'} and join:\n{link}",
            f"It works once, until {zones.show(invitation.expires_at)}. Do not pass it on. If you "
            "did not expect it, you need do nothing.",
        )
    assert invitation.invited_by
    message = mail.message(invitation.id, invitation.email, subject, paragraphs)
    message.reply_to = [invitation.invited_by.email]
    try:
        message.send()
    except (OSError, ValueError) as error:
        logger.warning("An invitation could not be mailed: %s", error)
        return "The mail server did not take the e-mail."
    invitation.mailed_at = clock.now()
    invitation.save(update_fields=["mailed_at"])
    return ""
