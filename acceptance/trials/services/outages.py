"""An outage that both parties agree to leave out of the burn-ins."""

from collections.abc import Sequence
from datetime import UTC, datetime

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.signing.models import Proposal
from acceptance.trials.services.joint import propose
from acceptance.trials.services.trials import lock
from acceptance.trials.verdicts.parts import burn_ins_of
from evidence.hosts import name_some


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
        f"errors in that time still count. Reason: {why}"
    )
    content = {"from": clock.iso(start), "to": clock.iso(end), "why": why}
    return propose(actor, "outage", summary, None, **content, **({"nodes": named} if named else {}))
