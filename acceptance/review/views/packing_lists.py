"""The packing list, held against the serial numbers that were found."""

from django import forms
from django.contrib import messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from acceptance.accounts.models import Role
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.common.views import page_of, stored_attachment
from acceptance.review.services import comparisons, packing_lists
from acceptance.trials.access import Visit, trial_page
from evidence.serials.comparison import Standing
from evidence.serials.packing_list import MOST_BYTES
from evidence.serials.spelling import serial_key


class UploadForm(forms.Form):
    file = forms.FileField(
        label="The packing list", help_text="CSV or xlsx, just as the supplier sent it."
    )
    is_addition = forms.BooleanField(
        label="It lists a further delivery",
        required=False,
        help_text="Otherwise it replaces the earlier lists, which stay on record.",
    )


@trial_page
def page(visit: Visit) -> HttpResponse:
    trial, request = visit.trial, visit.request
    lists = list(trial.packing_lists.defer("reading"))
    form = UploadForm(**posted(request))
    if not lists:
        del form.fields["is_addition"]
    if form.is_bound:
        visit.actor.require(Role.ENGINEER)
    if form.is_valid():
        file, is_addition = form.cleaned_data["file"], form.cleaned_data.get("is_addition", False)
        with refusals_shown_on(form, "file"):
            added = packing_lists.add_list(
                visit.actor, file.name, file.read(MOST_BYTES + 1), is_addition=is_addition
            )
            messages.success(request, f"{added.name} is on record as {added}.")
            return visit.redirect("packing-list")
    if not lists:
        return visit.render("review/packing_list.html", "packing-list", form=form)
    standing = comparisons.in_force(lists)
    comparison = comparisons.comparison_of(standing, trial.evaluation)
    counts, lines = comparison.counts, comparison.lines
    shown, search = request.GET.get("show", ""), request.GET.get("q", "").strip()[:200]
    if shown in counts:
        lines = comparison.having(Standing(shown))
    if search:
        key, word = serial_key(search), search.casefold()
        lines = [
            one
            for one in lines
            if key in serial_key(one.serial)
            or word in one.node.casefold()
            or (one.standing is Standing.DIFFERS and word in one.why.casefold())
        ]
    return visit.render(
        "review/packing_list.html",
        "packing-list",
        form=form,
        comparison=comparison,
        counts=[(one, counts[one]) for one in Standing if one in counts],
        shown=shown if shown in counts else "",
        search=search,
        page=page_of(request, lines, 50),
        nodes=trial.evaluation.brief.nodes if trial.evaluation else {},
        lists=[
            (one, one in standing, comparisons.notes_on(one) if one in standing else [])
            for one in reversed(lists)
        ],
    )


@require_POST
@trial_page
def raise_finding(visit: Visit) -> HttpResponse:
    return visit.redirect("finding", packing_lists.raise_finding(visit.actor).number)


@trial_page
def download(visit: Visit, number: int) -> FileResponse:
    chosen = get_object_or_404(visit.trial.packing_lists.defer("reading"), number=number)
    return stored_attachment(chosen.sha256, chosen.name)
