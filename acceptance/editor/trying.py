"""A dry run of the draft on sample files."""

from django.http import HttpResponse

from acceptance.common.forms import posted, refusals_shown_on
from acceptance.editor import dry_runs
from acceptance.editor.forms import DryRunForm
from acceptance.editor.views import own_draft
from acceptance.trials.access import Visit, trial_page
from evidence.hosts import name_some
from evidence.plan.retelling import plainly_quoted


@trial_page
def try_draft(visit: Visit) -> HttpResponse:
    draft, request = own_draft(visit), visit.request
    is_followed = request.method == "GET" and "sent" in request.GET
    asked = draft.dry_runs.filter(user=visit.actor.user).first() if is_followed else None
    initial = {"stage": asked.stage, "margin": asked.margin} if asked else {}
    form = DryRunForm(list(draft.document["stages"]), initial=initial, **posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            dry_runs.ask(visit.actor, **form.cleaned_data)
            response = visit.redirect("try-draft")
            response["Location"] += "?sent"
            return response
    answer = dry_runs.answer_of(asked) if asked else None
    return visit.render(
        "editor/dry_run.html",
        "plan",
        form=form,
        is_waiting=asked is not None and answer is None,
        answer=answer,
        filled=name_some(answer.filled, 20) if answer and answer.filled else "",
        problems=[plainly_quoted(line) for line in answer.problem.splitlines()] if answer else [],
    )
