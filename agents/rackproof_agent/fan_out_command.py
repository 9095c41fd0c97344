"""What `fan-out` does with its options."""

from __future__ import annotations

from argparse import Namespace

from rackproof_agent import fan_out, hostlist, rounds, run_plan
from rackproof_agent.commands import agreed_plan
from rackproof_agent.culprits.driver import Searches
from rackproof_agent.home import Home
from rackproof_agent.launchers import Job, choice
from rackproof_agent.launchers import options as launcher_options
from rackproof_agent.messages import AgentError, say
from rackproof_agent.rounds import Work
from rackproof_agent.signed_plan import SignedPlan


def fan_out_the_plan(home: Home, options: Namespace) -> int:
    launcher_options.check(options)
    if options.manifests == "role":
        choice.print_role(options)
        return 0
    plan = agreed_plan(home, options)
    if options.nodes and all(map(plan.nodes, plan.stages)):
        raise AgentError(
            "The plan names its nodes, so leave out --nodes. Only the nodes that still owe a run "
            "get a job. For one node alone, start `run-plan` on it."
        )
    tasks = [(work, _turns(plan, work, options)) for work in rounds.chosen(home, plan, options)]
    jobs = [job for _, turns in tasks for turn in turns for job in turn]
    if options.manifests:
        choice.print_manifests(home, options, plan, jobs)
        return 0
    nodes = list(dict.fromkeys(node for job in jobs for node in job.nodes))
    run_plan.confirm(plan, [s for work, _ in tasks for s in work.stages], (), options.digest)
    records = home.trial_folder / "jobs"
    tally = fan_out.Tally()
    with home.alone("fan-out"), choice.opened(home, options, records, plan, nodes) as launcher:
        searches = Searches(home, plan, launcher, options)
        if options.search_only:
            return searches.on_request(jobs)
        for work, turns in tasks:
            again = options.again or bool(work.schedule and not work.round)
            fan_out.run_turns(home, plan, work, turns, launcher, searches, tally, again=again)
    if tally.completed or tally.troubled:
        say(
            f"{tally.completed} of {tally.completed + tally.troubled} jobs gave a result, which "
            f"is not yet a verdict. Their records and output are in {records}"
        )
    else:
        say("No stage was run, since none is owed. A repair or void counts once both agree it.")
    return int(tally.troubled > 0)


def _turns(plan: SignedPlan, work: Work, options: Namespace) -> list[list[Job]]:
    arguments = ["run-plan", f"--digest={plan.digest}", "--again", *options.pass_on]
    if options.tranche:
        arguments.append(f"--tranche={options.tranche}")
    if work.schedule:
        arguments.append(f"--schedule={work.schedule}")
    nodes = hostlist.expand(options.nodes or "")
    return [turn for s in work.stages for turn in fan_out.turns_of(plan, s, nodes, arguments)]
