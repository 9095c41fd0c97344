"""Runs a stage on every node, card or pair. Each job is an agent's `run-plan`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from rackproof_agent import pairing
from rackproof_agent.burn_in import resubmitting
from rackproof_agent.culprits.driver import Searches
from rackproof_agent.files import read_json, safe_name, write_json
from rackproof_agent.home import Home
from rackproof_agent.launchers import Ended, Job, Launcher, Outcome
from rackproof_agent.messages import AgentError, say
from rackproof_agent.progress import counted
from rackproof_agent.rounds import Work
from rackproof_agent.run_plan import INVENTORY
from rackproof_agent.signed_plan import SignedPlan, seconds

#: Allowed for a run whose length the plan does not give, and for each run's snapshots and upload.
_UNSTATED_SECONDS, _AROUND_A_RUN_SECONDS = 1800, 300


@dataclass
class Tally:
    """How many jobs completed, and how many did not."""

    completed: int = 0
    troubled: int = 0


def turns_of(
    plan: SignedPlan, stage: str, nodes: Sequence[str], arguments: Sequence[str]
) -> list[list[Job]]:
    """The jobs of one turn share no node, and run at the same time."""
    if plan.waits(stage):
        say(f"Stage {stage} is left out: it waits for a later tranche.")
        return []
    nodes = plan.delivered(stage) or nodes
    if not nodes:
        raise AgentError(f"The plan only counts the nodes of stage {stage}. Name them: --nodes.")
    command = [*arguments, f"--stage={stage}"]
    if not plan.stage(stage).get("command"):
        raise AgentError(f"The plan gives stage {stage} no command.")
    length = _length(plan, stage)
    if plan.window(stage):
        if plan.spans_nodes(stage):
            raise AgentError(
                f"Stage {stage} is a burn-in whose runs span several nodes. Use `run`."
            )
        # The fan-out starts a lost node's agent again, so the node itself must not.
        command.append("--no-resume")
    if not plan.spans_nodes(stage):
        return [[Job(f"{stage} on {node}", [node], command, stage, length) for node in nodes]]

    def together(name: str, own: Sequence[str]) -> Job:
        joint = [*command, f"--nodes={','.join(own)}"]
        return Job(f"{stage} on {name}", own, joint, stage, length)

    if plan.stage(stage).get("per") != "node_pair":
        return [[together("all its nodes", nodes)]]
    planned = plan.pairs(stage)
    present = [pair for pair in planned if plan.absent.isdisjoint(pair)]
    turns = pairing.in_turns(present) if planned else pairing.all_pairs(nodes)
    return [[together(" to ".join(pair), pair) for pair in turn] for turn in turns]


def _length(plan: SignedPlan, name: str) -> float:
    """The seconds that one job's runs should take, with their pauses."""
    stage = plan.stage(name)
    runs: int = stage.get("repeats", 1) * (plan.gpus(name) if stage.get("per") == "gpu" else 1)
    each = plan.seconds_of_a_run(name)
    if not each and stage["command"].strip() != INVENTORY:
        each = _UNSTATED_SECONDS
    if window := plan.window(name):
        return window + each + 2 * _AROUND_A_RUN_SECONDS
    return runs * (each + _AROUND_A_RUN_SECONDS) + (runs - 1) * seconds(stage.get("cool_down"))


def run_turns(
    home: Home,
    plan: SignedPlan,
    work: Work,
    turns: list[list[Job]],
    launcher: Launcher,
    searches: Searches,
    tally: Tally,
    *,
    again: bool,
) -> None:
    """Started again, it takes up only the jobs that did not complete."""
    progress = home.trial_folder / f"fanned-{plan.digest}-{safe_name(work.round or 'once')}.json"
    done = set() if again else set(read_json(progress, []))
    if not again and (portal := counted(home, plan, work)):
        jobs = [job for turn in turns for job in turn]
        done -= {job.name for job in jobs}
        done |= {job.name for job in jobs if portal.has_all(job.stage, job.nodes)}
    for number, turn in enumerate(turns, 1):
        left, ending = [job for job in turn if job.name not in done], None
        if len(turn) == 1 and not again and searches.resume(turn[0]):
            tally.troubled += len(left)
            continue
        if left:
            say(f"Turn {number} of {len(turns)}: {len(left)} jobs, from {left[0].name}.")
        start: Callable[[Sequence[Job]], Iterator[Ended]] = launcher.run
        if left and plan.window(left[0].stage):
            start = partial(resubmitting.run, launcher, again=again)
        for count, (job, outcome, cause) in enumerate(start(left), 1):
            if (ending := outcome) is not Outcome.COMPLETED:
                tally.troubled += 1
                say(f"No result of {job.name}: {cause}.")
            else:
                tally.completed += 1
                done.add(job.name)
                write_json(progress, sorted(done))
            if count % math.ceil(len(left) / 10) == 0 or count == len(left):
                say(f"Turn {number} of {len(turns)}: {count} of {len(left)} jobs have ended.")
        if len(turn) == 1:
            searches.follow(turn[0], ending)
