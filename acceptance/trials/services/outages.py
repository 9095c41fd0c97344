"""An outage that both parties agree to leave out of the burn-ins."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.signing.models import Proposal
from acceptance.trials.models import Trial
from acceptance.trials.services.joint import propose
from acceptance.trials.services.trials import lock
from acceptance.trials.verdicts.parts import burn_ins_of
from evidence.hosts import name_some
from evidence.views.burn_in import BurnInView


@transaction.atomic
def leave_out(
    actor: Actor, *, nodes: Sequence[str], start: datetime, end: datetime, why: str
) -> Proposal:
    """With no `nodes`, on all. A signature is not withdrawn, so a slip is refused here."""
    trial = lock(actor)
    if end <= start:
        raise Refused("The outage must end after it begins.")
    if end > clock.now():
        raise Refused("An outage is agreed once it is over. That time lies in the future.")
    if trial.evaluation is None or not (burn_ins := burn_ins_of(trial.evaluation)):
        raise Refused("The agreed plan has no burn-in to leave an outage out of.")
    plan = trial.evaluation.plan_version.plan
    named = list(dict.fromkeys(map(plan.host_names.spelt, nodes)))
    windows = [window for one in burn_ins for window in one.nodes]
    known = {*(one.node for one in windows), *(node for one in burn_ins for node in one.not_begun)}
    if unknown := [node for node in named if node not in known]:
        raise Refused(f"No burn-in of the plan has {name_some(unknown)}.")
    chosen = set(named or known)
    down = {
        window.node
        for window in windows
        if window.node in chosen
        for one in window.downtimes
        if not one.is_left_out and one.start < end and start < one.end
    }
    if not down:
        raise Refused(
            "None of these servers has an interruption in that time that still counts. One shows "
            "here once its server runs again. Check the times and their zone."
        )
    times = " to ".join(f"{one.astimezone(UTC):%Y-%m-%d %H:%M:%S}" for one in (start, end))
    summary = (
        f"Leave out of the burn-in the time from {times} UTC for which "
        f"{name_some(named) if named else 'any server'} {'were' if len(named) > 1 else 'was'} "
        f"down. So far that concerns {name_some(sorted(down))}. The window grows by as much, and "
        "errors in that time still count."
    )
    summary = " ".join(filter(None, (summary, caution(trial, named, start, end), f"Reason: {why}")))
    content = {"from": clock.iso(start), "to": clock.iso(end), "why": why}
    return propose(actor, "outage", summary, None, **content, **({"nodes": named} if named else {}))


def caution(trial: Trial, nodes: Sequence[str], start: datetime, end: datetime) -> str:
    """What both parties should know before they leave this time out, if anything."""
    if trial.evaluation is None:
        return ""
    named = list(map(trial.evaluation.plan_version.plan.host_names.spelt, nodes))
    views = map(BurnInView, burn_ins_of(trial.evaluation))
    return " ".join(filter(None, (one.against_leaving_out(named, start, end) for one in views)))


def cautions_on(trial: Trial, proposals: Iterable[Proposal]) -> dict[Proposal, str]:
    """By the latest evidence, which may be newer than the proposal's own words."""
    found = {}
    for proposal in (one for one in proposals if one.kind == "outage"):
        start, end = (datetime.fromisoformat(proposal.content[key]) for key in ("from", "to"))
        found[proposal] = caution(trial, proposal.content.get("nodes", ()), start, end)
    return found
