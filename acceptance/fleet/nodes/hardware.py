"""Which machine was tested: one card's page, and what changed in a node."""

from functools import partial

from django.http import Http404, HttpResponse

from acceptance.common.errors import Refused
from acceptance.common.forms import posted
from acceptance.fleet.nodes.shares import result_for
from acceptance.trials.access import Visit, trial_page
from acceptance.trials.forms import WhyForm
from acceptance.trials.models import Evaluation
from acceptance.trials.reading.studies import MOST_RUNS, sightings_of, studies_of
from acceptance.trials.reading.summaries import DESCRIBED
from acceptance.trials.services import joint
from acceptance.trials.verdicts.evaluation import summaries_of
from acceptance.trials.verdicts.parts import outline_of
from acceptance.trials.views.joint import short_form
from acceptance.trials.views.telemetry import evaluation_of
from evidence.documents.canonical import digest
from evidence.judging.evaluation import Change
from evidence.metrics import xid
from evidence.views.pictures import hardware

_MOST_RESULTS = 200


def address_of(change: Change) -> str:
    return digest(change.model_dump())[:16]


@trial_page
def equivalence(visit: Visit, address: str) -> HttpResponse:
    changes = outline_of(evaluation_of(visit)).changes
    change = next((one for one in changes if address_of(one) == address), None)
    if change is None:
        raise Refused("The evidence has changed since. Open the Nodes page again.")
    lead = (
        f"{change.words}. Once both parties agree that this makes no difference, earlier passes "
        "hold again. The report prints the change and your reason."
    )
    propose = partial(joint.agree_equivalence, visit.actor, change)
    return short_form(
        visit,
        WhyForm(**posted(visit.request)),
        propose,
        heading="Propose an equivalence",
        lead=lead,
    )


def compared(visit: Visit, taken: list[hardware.Snapshot]) -> dict[str, object]:
    if len(taken) < 2:
        return {}
    by_id = {snapshot.id: snapshot for snapshot in taken}
    first = by_id.get(visit.request.GET.get("first", ""), taken[0])
    second = by_id.get(visit.request.GET.get("second", ""), taken[-1])
    differences = list(hardware.differences(first, second))
    return {"snapshots": taken, "first": first, "second": second, "differences": differences}


@trial_page
def card(visit: Visit, uuid: str) -> HttpResponse:
    evaluation = evaluation_of(visit)
    if not (sightings := sightings_of(evaluation, uuid)):
        raise Http404
    shares = {node: result_for(evaluation, node) for node in sorted({n for _, n in sightings})}
    runs = [
        (run, node)
        for node, share in shares.items()
        for run in share.runs
        if (run.id, node) in sightings
    ]
    registered = visit.trial.runs.filter(name__in={name for name, _ in sightings})
    starts = dict(registered.values_list("name", "started_at"))
    runs.sort(key=lambda seen: starts[seen[0].id])
    latest = runs[-MOST_RUNS:]
    by_node = {
        node: studies_of(evaluation, [run.id for run, held in latest if held == node], node)
        for node in shares
    }
    studies = [by_node[node][run.id] for run, node in latest]
    taken = hardware.snapshots(studies, card=uuid)
    results = [
        (one, row)
        for share in shares.values()
        for one in share.requirements
        for row in one.values
        if uuid in (row.gpu, *row.event_cards)
    ]
    return visit.render(
        "hardware/card.html",
        "nodes",
        uuid=uuid,
        runs=runs,
        facts=hardware.listed(hardware.latest(taken)),
        results=results[:_MOST_RESULTS],
        xids=_xids_of(evaluation, uuid, [run.id for run, _ in latest]),
        observations=[
            (study.run, one) for study in studies for one in study.observations if uuid in one.cards
        ],
        **compared(visit, taken),
    )


def _xids_of(evaluation: Evaluation, uuid: str, runs: list[str]) -> list[tuple[str, str]]:
    """Each with its run, whether or not a requirement asks about it."""
    summaries = summaries_of(evaluation, runs, DESCRIBED)
    return [
        (run, xid.explain(fact.text))
        for run in runs
        for fact in summaries[run].facts
        if fact.metric == "kernel.xid" and fact.card and fact.card.key == uuid
    ]
