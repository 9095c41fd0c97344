from collections import Counter

from django.http import Http404, HttpResponse

from acceptance.common.views import page_of
from acceptance.fleet.devices import device_history
from acceptance.fleet.nodes.history import history_of
from acceptance.fleet.nodes.listing import lines_of, place_of
from acceptance.fleet.nodes.problems import Examined
from acceptance.fleet.nodes.steps import steps_for
from acceptance.fleet.nodes.verdicts import bases_of, verdict_of
from acceptance.nodes.presence import presences
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.views.hardware import address_of, compared


@trial_page
def nodes(visit: Visit) -> HttpResponse:
    trial, query = visit.trial, visit.request.GET
    bases = bases_of(trial)
    lines = lines_of(trial, bases)
    words, chosen = query.get("q", "").strip(), query.get("verdict", "")
    fitting = [line for line in lines if line.fits(words) and chosen in ("", line.verdict)]
    result = trial.evaluation.result if trial.evaluation else None
    return visit.render(
        "nodes/nodes.html",
        "nodes",
        page=page_of(visit.request, fitting),
        total=len(lines),
        counts=list(Counter(line.verdict for line in lines if line.verdict).items()),
        words=words,
        chosen=chosen,
        has_agents=any(line.agents for line in lines),
        changes=[(change, address_of(change)) for change in result.changes] if result else [],
        configuration=bases[0].evaluation.result.configuration if bases else {},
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
    verdict, history = verdict_of(bases, node), history_of(trial, bases, examined)
    marked = query.get("requirement")
    return visit.render(
        "nodes/node.html",
        "nodes",
        node=node,
        place=place_of(trial, node),
        verdict=verdict,
        sentence=examined.sentence(verdict, has_runs=bool(history.runs)),
        examined=examined,
        marked=next((one for one in examined.checks if one.row.requirement.id == marked), None),
        steps=steps_for(trial, examined),
        history=history,
        rounds=[one for one in bases if one.round],
        basis=basis,
        review=review,
        changes=[c for one in bases for c in one.evaluation.result.changes if node in c.first_runs],
        agents=presences(trial.parent or trial, lambda name: trial.node_named(name) == node),
        device=device_history(trial, node, query.get("measure")) if trial.is_scheduled else None,
        **compared(visit, review.snapshots if review else []),
    )
