from typing import Any

from django.http import FileResponse, Http404
from django.shortcuts import get_object_or_404

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import stored_attachment
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import CommentForm
from acceptance.trials.services.comments import comment, threads


def discuss(visit: Visit, topic: str, *, is_posted: bool = True) -> dict[str, Any] | None:
    """What `parts/comments.html` shows, or None once a comment has been added."""
    comments, wanted = threads(visit.trial, topic), visit.request.GET.get("reply")
    answered = next((one for one in comments if str(one.id) == wanted), None)
    bound = posted(visit.request) if is_posted else {}
    if bound:
        visit.actor.require(Role.ENGINEER)
    form = CommentForm(initial={"reply_to": answered and answered.id}, **bound)
    if form.is_valid():
        with refusals_shown_on(form):
            comment(visit.actor, topic, **form.cleaned_data)
            return None
    return {"comments": comments, "comment_form": form, "answered": answered}


@trial_page
def download(visit: Visit, number: int, name: str) -> FileResponse:
    for file in get_object_or_404(visit.trial.comments, id=number).attachments:
        if file["name"] == name:
            return stored_attachment(file["sha256"], name)
    raise Http404
