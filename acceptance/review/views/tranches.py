"""Marking a tranche as delivered."""

from django.contrib import messages
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from acceptance.trials.access import Visit, trial_page
from acceptance.trials.services import tranches


@require_POST
@trial_page
def mark_delivered(visit: Visit) -> HttpResponse:
    proposal = tranches.mark_delivered(visit.actor, visit.request.POST.get("tranche", ""))
    if proposal and (awaited := proposal.awaited):
        messages.success(visit.request, f"It counts as delivered once the {awaited[0]} confirms.")
    else:
        messages.success(visit.request, "It is marked as delivered.")
    return visit.redirect("trial")
