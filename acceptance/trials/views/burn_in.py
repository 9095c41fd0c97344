"""The timelines of a trial's burn-ins, and the form that leaves an outage out of them."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.http import HttpResponse

from acceptance.common.forms import posted
from acceptance.common.views import page_of
from acceptance.signing.models import Proposal
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import OutageForm
from acceptance.trials.services import joint, outages
from acceptance.trials.verdicts.parts import burn_ins_of
from acceptance.trials.views.joint import short_form
from evidence.views.burn_in import BurnInView

_NODES_ON_A_PAGE, _MOST_SHARED = 50, 10


def _views(visit: Visit) -> list[BurnInView]:
    evaluation = visit.trial.evaluation
    return list(map(BurnInView, burn_ins_of(evaluation))) if evaluation else []


@trial_page
def index(visit: Visit) -> HttpResponse:
    views, asked = _views(visit), visit.request.GET
    view = next((one for one in views if one.result.stage == asked.get("stage")), None)
    view, search = view or next(iter(views), None), asked.get("node", "").strip()
    windows = [one for one in view.windows if search.lower() in one.node.lower()] if view else []
    return visit.render(
        "trials/burn_in.html",
        "burn-in",
        view=view,
        stages=[one.result.stage for one in views],
        shared=view.shared[:_MOST_SHARED] if view else [],
        search=search,
        most_downtimes=":" if search else ":8",
        page=page_of(visit.request, windows, _NODES_ON_A_PAGE),
        waiting=joint.proposals_of(visit.trial).filter(kind="outage", state=Proposal.State.OPEN),
    )


@trial_page
def outage(visit: Visit) -> HttpResponse:
    lead = (
        "For a cause outside the delivery, such as the building's power. Once both parties agree, "
        "the time for which these servers were down is left out, and their windows grow by as "
        "much. Errors in that time still count, and the report's first page tells of it."
    )
    initial = _of_the_interruption(visit) if visit.request.method == "GET" else {}
    form = OutageForm(initial=initial, **posted(visit.request))
    propose = partial(outages.leave_out, visit.actor)
    return short_form(visit, form, propose, heading="Leave an outage out of the burn-in", lead=lead)


def _of_the_interruption(visit: Visit) -> dict[str, Any]:
    """The one that began in the second `at`: of `node`, or else of several."""
    node, at = visit.request.GET.get("node"), visit.request.GET.get("at")
    for view in _views(visit) if at else ():
        found = [(one.nodes, one.start, one.end) for one in view.shared if not node]
        for window in (one for one in view.result.nodes if one.node == node):
            found += [((window.node,), one.start, one.end) for one in window.downtimes]
        for nodes, start, end in found:
            if str(int(start.timestamp())) == at:
                is_everyone = len(nodes) == len(view.result.nodes) > 1
                # The form shows whole seconds.
                end += timedelta(microseconds=-end.microsecond % 10**6)
                return {
                    "nodes": "" if is_everyone else ", ".join(nodes),
                    "start": start,
                    "end": end,
                }
    return {}
