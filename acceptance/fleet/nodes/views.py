from collections import Counter

from django.http import Http404, HttpResponse

from acceptance.common.views import page_of
from acceptance.fleet.devices import device_history
from acceptance.fleet.nodes.hardware import address_of, compared
from acceptance.fleet.nodes.history import decision_on, history_of
from acceptance.fleet.nodes.listing import Listing, place_of, with_agents
from acceptance.fleet.nodes.problems import Examined
from acceptance.fleet.nodes.steps import steps_for
from acceptance.nodes.presence import presences
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.node_verdicts import bases_of


@trial_page
def nodes(visit: Visit) -> HttpResponse:
    trial, query = visit.trial, visit.request.GET
    bases = bases_of(trial)
    listing = Listing(trial, bases)
    words, chosen = query.get("q", "").strip(), query.get("verdict", "")
    page = page_of(visit.request, listing.fitting(words, chosen), 50)
    return visit.render(
        "nodes/nodes.html",
        "nodes",
        page=page,
        rows=with_agents(trial, map(listing.line_of, page)),
        total=len(listing.nodes),
        counts=list(Counter(filter(None, map(listing.verdict_of, listing.nodes))).items()),
        words=words,
        chosen=chosen,
        has_agents=(trial.parent or trial).agents.exists(),
        changes=[(source, change, address_of(change)) for source, change in listing.changes],
        configuration=bases[0].evaluation.brief.configuration if bases else {},
    )


@trial_page
def node(visit: Visit, name: str) -> HttpResponse:
    trial, query = visit.trial, visit.request.GET
    if (node := trial.node_named(name)) is None:
        raise Http404
    bases = bases_of(trial)
    examined = Examined(bases, node)
    # Of several rounds, the one that saw most of the hardware.
    basis, review = max(
        examined.reviews,
        key=lambda pair: (len(pair[1].slots), len(pair[1].planned)),
        default=(None, None),
    )
    decision = decision_on(trial, node)
    marked = query.get("requirement")
    return visit.render(
        "nodes/node.html",
        "nodes",
        node=node,
        place=place_of(trial, node),
        verdict=examined.verdict,
        examined=examined,
        marked=next((one for one in examined.checks if one.row.requirement.id == marked), None),
        steps=steps_for(trial, examined, decision),
        decision=decision,
        exceptions=decision.exceptions if decision else {},
        history=history_of(trial, examined),
        rounds=[one for one in bases if one.round],
        basis=basis,
        review=review,
        changes=[change for _, result in examined.results for change in result.changes],
        agents=presences(trial.parent or trial, lambda name: trial.node_named(name) == node),
        device=device_history(trial, node, query.get("measure")) if trial.is_scheduled else None,
        **compared(visit, review.snapshots if review else []),
    )
