"""A dry run of the draft on sample files."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.common.forms import posted, refusals_shown_on
from acceptance.editor import drafts
from acceptance.editor.forms import DryRunForm
from acceptance.editor.views import own_draft
from acceptance.trials.access import Visit, trial_page
from evidence.dry_run import Tried, dry_run, proposed
from evidence.hosts import name_some

#: The page waits for it.
MOST_BYTES = 100 * 2**20


@trial_page
def try_draft(visit: Visit) -> HttpResponse:
    document = own_draft(visit).document
    form = DryRunForm(list(document["stages"]), **posted(visit.request))
    shown: dict[str, Any] = {}
    if form.is_valid():
        stage, samples, margin = (form.cleaned_data[key] for key in ("stage", "samples", "margin"))
        with refusals_shown_on(form):
            if not samples or sum(blob.size for blob in samples.values()) > MOST_BYTES:
                raise Refused(
                    f"Choose one or more files, of up to {MOST_BYTES // 2**20} MiB together."
                )
            paths = {name: blobs.verified_path(blob.sha256) for name, blob in samples.items()}
            tried, files = dry_run(document, stage, paths)
            shown = {"tried": tried, "files": files}
            if margin is not None:
                _propose(visit, tried, samples, margin)
    return visit.render("editor/dry_run.html", "plan", form=form, **shown)


def _propose(
    visit: Visit, tried: Sequence[Tried], samples: Mapping[str, blobs.Blob], margin: Decimal
) -> None:
    """A reference that lacks a card or reports its own failure proposes nothing."""
    sound = (one for one in tried if not one.result.reasons)
    bounds = {
        one.result.id: {key: text for key in one.blanks if (text := proposed(one, key, margin))}
        for one in sound
    }
    filled = [name for name, own in bounds.items() if own]
    if not filled:
        raise Refused("These files give no whole result for a threshold that is blank.")
    note = f"The worst value in {name_some(list(samples), 3)}, with a margin of {margin} %"
    with drafts.changing(visit.actor, samples) as document:
        for item in (item for item in document["requirements"] if item.get("id") in filled):
            item |= bounds[item["id"]] | {"source": "reference_server", "source_note": note}
    messages.success(
        visit.request, f"Proposed thresholds for {name_some(filled, 20)} are in the draft."
    )
