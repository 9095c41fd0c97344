"""What every e-mail of the portal shares."""

import uuid
from collections.abc import Iterable
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage


def message(id: uuid.UUID, to: str, subject: str, paragraphs: Iterable[str]) -> EmailMessage:
    """Plain text. Sent again it has the same Message-ID, by which a mailbox can drop the copy."""
    headers = {
        "Message-ID": f"<{id}@{urlsplit(settings.PUBLIC_URL).hostname or 'localhost'}>",
        "Auto-Submitted": "auto-generated",
    }
    body = "\n\n".join(filter(None, paragraphs))
    return EmailMessage(" ".join(subject.split()), body, to=[to], headers=headers)
