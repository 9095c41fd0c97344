"""Sending folders of runs, and following their import."""

import uuid

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import page_of
from acceptance.jobs import waiting
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.models import Import
from acceptance.trials.storing.imports import services
from acceptance.trials.storing.misfiling import digest_of
from acceptance.trials.storing.upload_forms import FilesForm
from evidence.formats.limits import DELIVERY_BYTES
from evidence.plan.retelling import plainly_quoted

#: A small import is done by then, and its sender never sees it under way.
_PATIENCE_SECONDS = 2


@trial_page
def import_runs(visit: Visit) -> HttpResponse:
    visit.actor.require(Role.ENGINEER)
    form = FilesForm(visit.actor, DELIVERY_BYTES, **posted(visit.request))
    if form.is_valid():
        with refusals_shown_on(form):
            answered = visit.request.POST.get("as_it_is", "").replace("\0", "")
            started = services.start_import(visit.actor, form.uploads, answered)
            waiting.wait_for(services.job_of(started), [started.id], _PATIENCE_SECONDS)
            return redirect(started.url)
    done = visit.trial.imports.filter(party=visit.actor.party, state=Import.State.DONE)
    earlier = page_of(visit.request, done.defer("uploads").reverse(), 10)
    return visit.render("trials/run_import.html", "runs", form=form, page=earlier)


@trial_page
def one_import(visit: Visit, import_id: uuid.UUID) -> HttpResponse:
    """Only for the party that sent it, since nothing of it is shared until it is whole."""
    visit.actor.require(Role.ENGINEER)
    request = visit.request
    one = visit.trial.imports.filter(id=import_id).first()
    if one and one.party != visit.actor.party:
        raise Http404
    if one and request.method == "POST":
        services.discard(visit.actor, one.id)
        messages.success(request, f"The import of {one} is discarded.")
        return visit.redirect("import-runs")
    if one and one.is_under_way:
        return visit.render("trials/importing.html", "runs", shown_import=one)
    if "HX-Request" in request.headers:
        # The page that showed the progress.
        return HttpResponse(status=204, headers={"HX-Redirect": request.path})
    if one is None:
        messages.error(request, "That import has been discarded or sent again.")
        return visit.redirect("import-runs")
    if one.state == Import.State.DONE and one.remarks:
        return visit.render("trials/imported.html", "runs", shown_import=one)
    if one.state == Import.State.DONE:
        messages.success(request, f"Imported: {one.imported}.")
        return redirect(one.page)
    form = FilesForm(visit.actor, DELIVERY_BYTES)
    form.uploads = services.uploads_of(one)
    said: dict[str, object]
    if one.state == Import.State.REFUSED:
        said = {"refusals": [plainly_quoted(line) for line in one.remarks]}
    else:
        said = {"questions": one.remarks, "asked": digest_of(one.remarks)}
    return visit.render("trials/run_import.html", "runs", form=form, shown_import=one, **said)
