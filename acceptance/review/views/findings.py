from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from acceptance.common.forms import posted
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import CommentForm
from acceptance.trials.services import trials


@trial_page
def findings(visit: Visit) -> HttpResponse:
    listed = list(visit.trial.findings.all())
    topics = list(visit.trial.comments.values_list("topic", flat=True))
    rows = [(finding, topics.count(str(finding))) for finding in listed]
    return visit.render(
        "review/findings.html",
        "findings",
        standing=sorted(
            (row for row in rows if not row[0].resolved_at), key=lambda row: row[0].kind
        ),
        resolved=[row for row in rows if row[0].resolved_at],
    )


@trial_page
def finding(visit: Visit, number: int) -> HttpResponse:
    finding = get_object_or_404(visit.trial.findings, number=number)
    form = CommentForm(**posted(visit.request))
    if form.is_valid():
        trials.comment(visit.actor, str(finding), form.cleaned_data["text"])
        return visit.redirect("finding", number)
    comments = visit.trial.comments.filter(topic=str(finding)).select_related("author")
    return visit.render(
        "review/finding.html",
        "findings",
        finding=finding,
        row=finding.row,
        comments=comments,
        form=form,
    )
