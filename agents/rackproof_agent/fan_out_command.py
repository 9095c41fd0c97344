"""What `fan-out` does with its options."""

from __future__ import annotations

from argparse import Namespace

from rackproof_agent import fan_out, hostlist, rounds, run_plan
from rackproof_agent.commands import agreed_plan
from rackproof_agent.culprits.driver import Searches
from rackproof_agent.home import Home
from rackproof_agent.launchers import Job, choice
from rackproof_agent.launchers import options as launcher_options
from rackproof_agent.messages import say
from rackproof_agent.rounds import Work
from rackproof_agent.signed_plan import SignedPlan


def fan_out_the_plan(home: Home, options: Namespace) -> int:
    launcher_options.check(options)
    if options.manifests == "role":
        choice.print_role(options)
        return 0
    plan = agreed_plan(home, options)
    tasks = [(work, _turns(plan, work, options)) for work in rounds.chosen(home, plan, options)]
    jobs = [job for _, turns in tasks for turn in turns for job in turn]
    if options.manifests:
        choice.print_manifests(home, options, plan, jobs)
        return 0
    nodes = list(dict.fromkeys(node for job in jobs for node in job.nodes))
    run_plan.confirm(plan, [s for work, _ in tasks for s in work.stages], (), options.digest)
    records, troubled = home.trial_folder / "jobs", 0
    with home.alone("fan-out"), choice.opened(home, options, records, plan, nodes) as launcher:
        searches = Searches(home, plan, launcher, options)
        if options.search_only:
            return searches.on_request(jobs)
        for work, turns in tasks:
            again = options.again or bool(work.schedule and not work.round)
            troubled += fan_out.run_turns(home, plan, work, turns, launcher, searches, again=again)
    say(f"{troubled or 'No'} jobs failed. The records and output are in {records}")
    return int(troubled > 0)


def _turns(plan: SignedPlan, work: Work, options: Namespace) -> list[list[Job]]:
    arguments = ["run-plan", f"--digest={plan.digest}", "--again", *options.pass_on]
    if options.tranche:
        arguments.append(f"--tranche={options.tranche}")
    if work.schedule:
        arguments.append(f"--schedule={work.schedule}")
    nodes = hostlist.expand(options.nodes or "")
    return [turn for s in work.stages for turn in fan_out.turns_of(plan, s, nodes, arguments)]
