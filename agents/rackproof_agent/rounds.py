"""Which stages to run: those asked for, a schedule's, or those of the rounds that are open."""

from __future__ import annotations

from argparse import Namespace
from typing import NamedTuple

from rackproof_agent.client import Client, patiently
from rackproof_agent.home import Home
from rackproof_agent.messages import AgentError
from rackproof_agent.signed_plan import SignedPlan


class Work(NamedTuple):
    stages: list[str]
    schedule: str = ""
    #: Progress is kept under it.
    round: str = ""


def chosen(home: Home, plan: SignedPlan, options: Namespace) -> list[Work]:
    """The portal only says which rounds are open. What they run comes from the confirmed plan."""

    def work(schedule: str, round: str = "") -> Work:
        stages = plan.stages_of(schedule) if schedule else options.stage or list(plan.stages)
        return Work([s for s in stages if s in (options.stage or stages)], schedule, round)

    for stage in options.stage or ():
        plan.stage(stage)  # refuses a name that the plan lacks
    if not options.due:
        return [work(options.schedule or "")]
    if not home.enrolment:
        raise AgentError("--due asks the portal, so enrol first. Offline, name a --schedule.")
    client = Client(home.enrolment)
    found = patiently(lambda: client.call("GET", "rounds/", open="true"), options.wait, lambda: 0)
    # A schedule's runs go to its newest round.
    newest = {one["schedule"]: str(one["id"]) for one in reversed(found["results"])}
    wanted = [options.schedule] if options.schedule else plan.schedules
    return [work(name, newest[name]) for name in wanted if name in newest]
