"""Comments on a plan or a finding."""

from collections.abc import Mapping

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common.blobs import Blob
from acceptance.common.errors import Refused
from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.trials.models import Comment, Trial
from acceptance.trials.services.trials import lock
from acceptance.trials.storing.embargoes import refuse_withheld


def comment(
    actor: Actor,
    topic: str,
    text: str,
    *,
    reply_to: int | None = None,
    attachments: Mapping[str, Blob] = {},
) -> None:
    refuse_withheld(actor, attachments)
    _add(actor, topic, text, reply_to, attachments)


@transaction.atomic
def _add(
    actor: Actor, topic: str, text: str, reply_to: int | None, attachments: Mapping[str, Blob]
) -> None:
    trial = lock(actor)
    comments = trial.comments.filter(topic=topic)
    parent = comments.filter(id=reply_to).first() if reply_to else None
    if reply_to and parent is None:
        raise Refused("The comment that you answer is not on this page.")
    files = [{"name": name, **vars(blob)} for name, blob in attachments.items()]
    said = {
        "text": text,
        "attachments": files,
        "parent_id": parent and (parent.parent_id or parent.id),
    }
    last = comments.last()
    if last and last.author_id == actor.id and all(getattr(last, k) == v for k, v in said.items()):
        return
    added = trial.comments.create(topic=topic, author=actor.user, party=actor.party, **said)
    gather(trial.id, News.Kind.COMMENT, added.id, actor.user)
    audit.append(
        trial.id,
        "comment.added",
        actor,
        f"Commented on {topic}: {text}",
        attachments=files,
        topic=topic,
    )


def threads(trial: Trial, topic: str) -> list[Comment]:
    """Each comment, followed by its replies."""
    comments = trial.comments.filter(topic=topic).select_related("author")
    return sorted(comments, key=lambda one: (one.parent_id or one.id, one.id))
