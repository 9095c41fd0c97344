"""What was done to the machines: entered by a person, or detected from the inventory."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.common.tags import utc
from acceptance.fleet.models import Maintenance
from acceptance.jobs import services as jobs
from acceptance.trials.models import Trial
from acceptance.trials.services import rounds
from acceptance.trials.services.trials import lock, locked_trial
from evidence.fleet.context import changes
from evidence.fleet.sheets import Sheet
from evidence.hosts import name_some


@transaction.atomic
def enter(actor: Actor, *, kind: str, what: str, at: datetime, nodes: Sequence[str]) -> Maintenance:
    trial = lock(actor)
    _require_past(at)
    given = {"kind": kind, "what": what, "at": at, "nodes": list(nodes)}
    event = trial.maintenance.filter(**given).first()
    if event is None:
        event = trial.maintenance.create(**given, entered_by=actor.user.name)
        _announce(trial, event, actor, at)
        jobs.enqueue("survey_fleet", trial.id)
    return event


@transaction.atomic
def correct(
    actor: Actor, number: int, *, kind: str, what: str, at: datetime, nodes: Sequence[str], why: str
) -> None:
    """The audit trail keeps what the entry said before."""
    trial = lock(actor)
    _require_past(at)
    event = _entered(trial, number)
    before, all_nodes = _in_words(event), list(dict.fromkeys([*event.nodes, *nodes]))
    if (event.kind, event.what, event.at, event.nodes) == (kind, what, at, list(nodes)):
        return
    event.kind, event.what, event.at, event.nodes, event.effects = kind, what, at, list(nodes), []
    event.entered_by = actor.user.name
    event.save()
    change = {"before": before, "after": _in_words(event)}
    words = f"Corrected a maintenance entry: {why}"
    audit.append(trial.id, "maintenance.corrected", actor, words, "", nodes=all_nodes, **change)
    jobs.enqueue("survey_fleet", trial.id)


@transaction.atomic
def withdraw(actor: Actor, number: int, why: str) -> None:
    trial = lock(actor)
    event = _entered(trial, number)
    words = f"Withdrew the entry “{_in_words(event)}”: {why}"
    audit.append(trial.id, "maintenance.withdrawn", actor, words, nodes=event.nodes)
    event.delete()


def _entered(trial: Trial, number: int) -> Maintenance:
    event = trial.maintenance.filter(id=number).first()
    if event is None:
        raise Refused("That entry has been withdrawn.")
    if not event.entered_by:
        raise Refused("That change was detected in the runs' files, so it cannot be altered.")
    return event


def _require_past(at: datetime) -> None:
    if at > clock.now():
        raise Refused("Maintenance is entered once it is done. That time lies in the future.")


def _in_words(event: Maintenance) -> str:
    return f"{event.kind.capitalize()} on {name_some(event.nodes)} at {utc(event.at)}: {event}"


def detect(trial: Trial, sheets: Sequence[Sheet]) -> None:
    """Each node is held against its own last run of the same stage, which read the same tools."""
    last: dict[tuple[str, str], tuple[datetime, dict[str, str]]] = {}
    found: dict[tuple[datetime, str, str], dict[str, datetime]] = defaultdict(dict)
    for sheet in sorted(sheets, key=lambda sheet: sheet.at):
        firsts = (device.nodes[0] for device in sheet.devices)
        for node, context in dict(zip(firsts, sheet.contexts, strict=True)).items():
            since, before = last.get((sheet.stage, node), (sheet.at, context))
            for kind, what in changes(before, context) if before != context else ():
                found[sheet.at, kind, what][node] = since
            last[sheet.stage, node] = sheet.at, before | context
    with transaction.atomic():
        trial = locked_trial(trial.id)
        for (at, kind, what), nodes in found.items():
            earliest = min(nodes.values())
            told = list(trial.maintenance.filter(what=what, at__gt=earliest))
            known = {node for event in told for node in event.nodes}
            if not (new := [node for node in nodes if node not in known]):
                continue
            # A round that is still filling shows the same change on more and more nodes.
            if same := next((e for e in told if max(nodes.values()) < e.at <= at), None):
                same.nodes += new
                same.save(update_fields=["nodes"])
            else:
                event = trial.maintenance.create(kind=kind, what=what, at=at, nodes=new)
                _announce(trial, event, None, earliest)


def _announce(trial: Trial, event: Maintenance, actor: Actor | None, earliest: datetime) -> None:
    words = f"{event.kind.capitalize()} on {name_some(event.nodes)}: {event}"
    action = "maintenance.entered" if actor else "maintenance.detected"
    audit.append(trial.id, action, actor, words, nodes=event.nodes, at=clock.iso(event.at))
    # A retest may have begun before someone entered the work that it follows.
    start = (event.at if actor else clock.now()).replace(microsecond=0)
    for schedule in (one for one in trial.schedules if one.after):
        if not _is_tested(trial, schedule.id, earliest):
            rounds.open_round(trial, schedule, start, words)


def _is_tested(trial: Trial, schedule: str, earliest: datetime) -> bool:
    """A round tests a change if it opened afterwards, or is open and has no run from before."""
    own = trial.rounds.filter(schedule=schedule)
    unspoilt = own.filter(due_at__gt=clock.now()).exclude(trial__runs__started_at__lte=earliest)
    return own.filter(opens_at__gt=earliest).exists() or unspoilt.exists()
