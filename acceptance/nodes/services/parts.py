"""A part's opening."""

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.nodes.models import Agent, Part
from acceptance.trials.models import Run
from acceptance.trials.services import rounds
from acceptance.trials.services.trials import lock
from acceptance.trials.storing import runs
from evidence.documents.model import document_from
from evidence.runs import recording
from evidence.runs.description import RunDescription


@transaction.atomic
def open_part(actor: Actor, agent: Agent, run_id: str, node: str, text: str) -> Part:
    """The first part to arrive registers the run. Opening a part again changes nothing."""
    opening = recording.parse(recording.Opening, text)
    description = document_from(RunDescription, opening.run | {"status": "running", "ended": None})
    if (description.id, opening.node) != (run_id, node) or opening.trial not in (
        "",
        str(actor.scope),
    ):
        raise Refused("The opening is that of another run, node or trial.")
    if node not in opening.parts or not set(opening.parts) <= set(description.hosts):
        raise Refused("A run's parts must be among its nodes.")
    if opening.run["started"] != description.start.isoformat(timespec="milliseconds"):
        raise Refused("An opening gives `started` in ISO 8601, with milliseconds and a zone.")
    if "\0" in opening.spool:
        raise Refused("The name of an opening's spool cannot hold a NUL.")
    actor = rounds.routed(actor, description)
    run = lock(actor).runs.filter(name=run_id).first()
    if run is None:
        run, _ = runs.register_run(actor, description, by_agents=True)
    else:
        _check_fits(actor, run, opening, description)
    if (part := run.parts.filter(node=node).first()) is None:
        part = Part(run=run, node=node, agent=agent, opening_text=text)
        _add_to_chain(part, opening)
        return part
    if part.opening_text != text:
        raise Refused(f"Run {run} already has another recording from {node}.")
    # Only who holds the run's folder has its opening, and may go on where another agent stopped.
    Part.objects.filter(id=part.id, closing_text="").update(agent=agent, last_seen=clock.now())
    return part


def _add_to_chain(part: Part, opening: recording.Opening) -> None:
    """Saves it. Parts arrive in any order, so it may also close a gap before a later one."""
    part.spool, part.number = opening.spool, opening.number
    chain = Part.objects.filter(agent__trial=part.agent.trial_id, spool=part.spool)
    before = chain.filter(number__lt=part.number).order_by("number").last()
    part.chain_break = _break_between(before, part)
    part.save(force_insert=True)
    if after := chain.filter(number__gt=part.number).order_by("number").first():
        after.chain_break = _break_between(part, after)
        after.save(update_fields=["chain_break"])


def _break_between(before: Part | None, part: Part) -> str:
    links = [recording.Link.of(one.opening_text.encode()) for one in (before, part) if one]
    return dict(recording.breaks_in(links)).get(links[-1], "")


def _check_fits(
    actor: Actor, run: Run, opening: recording.Opening, description: RunDescription
) -> None:
    other, first = run.parts.first(), run.description
    if other is None or run.party != actor.party:
        raise Refused(f"The id {run} belongs to a run that your party's agents did not record.")
    keys = ("stage", "rehearsal", "diagnosis")
    same = (getattr(first, key) == getattr(description, key) for key in keys)
    nodes = (set(first.hosts), set(other.opening.parts))
    if not all(same) or nodes != (set(description.hosts), set(opening.parts)):
        raise Refused(f"Run {run} is on record with another stage, other nodes or another purpose.")
