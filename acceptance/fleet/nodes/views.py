from collections import Counter

from django.http import Http404, HttpResponse

from acceptance.common.views import page_of
from acceptance.fleet.devices import device_history
from acceptance.fleet.nodes.hardware import address_of, compared
from acceptance.fleet.nodes.history import decision_on, history_of
from acceptance.fleet.nodes.listing import lines_of, place_of, with_agents
from acceptance.fleet.nodes.problems import Examined
from acceptance.fleet.nodes.steps import steps_for
from acceptance.nodes.presence import presences
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.node_verdicts import bases_of
from acceptance.trials.verdicts.parts import outline_of


@trial_page
def nodes(visit: Visit) -> HttpResponse:
    trial, query = visit.trial, visit.request.GET
    bases = bases_of(trial)
    lines = lines_of(trial, bases)
    words, chosen = query.get("q", "").strip(), query.get("verdict", "")
    fitting = [line for line in lines if line.fits(words) and chosen in ("", line.verdict)]
    page = page_of(visit.request, fitting, 50)
    changes = [
        (basis.trial, change, address_of(change))
        for basis in bases
        for change in outline_of(basis.evaluation).changes
    ]
    return visit.render(
        "nodes/nodes.html",
        "nodes",
        page=page,
        rows=with_agents(trial, page),
        total=len(lines),
        counts=list(Counter(line.verdict for line in lines if line.verdict).items()),
        words=words,
        chosen=chosen,
        has_agents=(trial.parent or trial).agents.exists(),
        changes=changes,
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
