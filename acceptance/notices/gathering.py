"""Holds a trial's news back until it has been quiet, so that a burst is one message."""

import uuid
from datetime import timedelta

from django.conf import settings

from acceptance.accounts.models import User
from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.notices.models import News, Webhook

QUIET, LONGEST_WAIT = timedelta(minutes=2), timedelta(minutes=15)


def gather(scope: uuid.UUID, kind: News.Kind, about: int = 0, by: User | None = None) -> None:
    """Call under the trial's lock, in the transaction of the change itself."""
    if not (settings.EMAIL_HOST or Webhook.objects.exists()):
        return
    if not News.objects.filter(scope=scope).exists():
        jobs.enqueue("send_news", scope, not_before=clock.now() + QUIET)
    News.objects.create(scope=scope, kind=kind, about=about, by=by)


def take(scope: uuid.UUID) -> list[News]:
    """Nothing while more may come. Call under the lock, in the transaction that queues notices."""
    waiting = News.objects.filter(scope=scope)
    if not (news := list(waiting.order_by("id"))):
        return []
    due = min(news[-1].at + QUIET, news[0].at + LONGEST_WAIT)
    if clock.now() < due:
        jobs.enqueue("send_news", scope, not_before=due)
        return []
    waiting.delete()
    return news
