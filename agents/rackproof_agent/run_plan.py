"""Runs this node's share of the agreed plan, once the operator has confirmed that plan."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from rackproof_agent import hostlist, spool
from rackproof_agent.burn_in import leg, relay
from rackproof_agent.cards import Card, Cards
from rackproof_agent.companions import joint_id
from rackproof_agent.files import read_json, safe_name, write_json
from rackproof_agent.home import Home
from rackproof_agent.messages import AgentError, printable, say, span
from rackproof_agent.progress import Counted
from rackproof_agent.recorder import Recorder
from rackproof_agent.request import Request
from rackproof_agent.signed_plan import SignedPlan, seconds

#: A stage with this command needs no program.
INVENTORY = "rackproof-agent inventory"
_REHEARSAL_SECONDS = 600


@dataclass(frozen=True)
class Step:
    name: str
    request: Request
    #: The pause before it, and how long the plan says that it lasts.
    cool_down: float
    duration: float
    repeat: int
    #: Its UUID or number, if the stage runs card by card.
    card: str

    @property
    def is_a_burn_in(self) -> bool:
        """A rehearsal of one is an ordinary run."""
        request = self.request
        return bool(request.settings.get("window") and request.command) and not request.rehearsal


def steps_of(
    plan: SignedPlan, stages: Sequence[str], cards: Cards, base: Request
) -> Iterator[Step]:
    for name in stages:
        stage = plan.stage(name)
        if base.diagnosis:
            yield _diagnosis(plan, name, base)
            continue
        if obstacle := obstacle_to(plan, name, base.node, base.via, base.nodes):
            say(f"Stage {name} is left out: {obstacle}")
            continue
        request = _request(plan, name, base)
        chosen: list[Card | None] = [*cards.all] if stage.get("per") == "gpu" else [None]
        if not chosen:
            raise AgentError(
                f"Stage {name} runs card by card, and no GPU is found: {cards.absent}."
            )
        repeats = stage.get("repeats", 1)
        pause, duration = seconds(stage.get("cool_down")), plan.seconds_of_a_run(name)
        if window := plan.window(name):
            tried = {
                **request.environment,
                leg.SECONDS: str(round(min(window, _REHEARSAL_SECONDS))),
            }
            words = f"{name}, a burn-in of {stage['window']}"
            length = duration if request.rehearsal else window
            yield Step(words, replace(request, environment=tried), 0, length, 1, "")
            continue
        for repeat in range(1, repeats + 1):
            for card in chosen:
                words = f"{name}, repeat {repeat} of {repeats}"
                words += f", {' to '.join(request.nodes)}" * (stage.get("per") == "node_pair")
                gpu = str(card.uuid or card.number) if card else ""
                words += f", GPU {gpu}" if card else ""
                own = replace(request, environment=cards.only(card)) if card else request
                if own.via:
                    own = replace(own, id=joint_id(name))
                yield Step(words, own, pause, duration, repeat, gpu)


def _diagnosis(plan: SignedPlan, stage: str, base: Request) -> Step:
    """One run of the stage's own command, on some of its nodes."""
    if not (plan.stage(stage).get("command") and plan.is_one_collective(stage)):
        raise AgentError(
            f"--diagnosis is for a stage that spans the cluster, and {stage} does not."
        )
    if strangers := [node for node in base.nodes if not plan.includes(stage, node)]:
        raise AgentError(f"{strangers[0]} is not one of the nodes of stage {stage}.")
    if len(base.nodes) > 1 and not base.via:
        raise AgentError("A test of several nodes needs --via.")
    limit = plan.seconds_until_hung(stage)
    request = replace(
        _request(plan, stage, base), id=joint_id(f"{stage}-test"), limit_seconds=limit
    )
    return Step(f"{stage}, to find a culprit", request, 0, plan.seconds_of_a_run(stage), 1, "")


def obstacle_to(
    plan: SignedPlan, stage: str, node: str, via: str, chosen: Sequence[str] = ()
) -> str | None:
    if not plan.includes(stage, node):
        return f"{node} is not one of its nodes."
    if not plan.stages[stage].get("command"):
        return "the plan gives it no command. Use `run`."
    if plan.spans_nodes(stage):
        if plan.window(stage):
            return "it is a burn-in whose runs span several nodes. Use `run` for each."
        if plan.waits(stage) or (len(chosen) < 2 and hostlist.find(node, [*plan.absent])):
            return "it waits for a later tranche."
        if plan.stages[stage].get("per") == "node_pair" and len(chosen) != 2:
            return "it runs pair by pair. Use `fan-out`, or name a pair with --nodes."
        if not plan.nodes(stage) and len(chosen) < 2:
            return "the plan only counts its nodes. Name them with --nodes."
        if not via:
            return "it spans several nodes. Run it from one of them, with --via."
    return None


def _request(plan: SignedPlan, name: str, base: Request) -> Request:
    stage = plan.stages[name]
    node = hostlist.find(base.node, plan.nodes(name)) or base.node
    nodes = list(base.nodes) if len(base.nodes) > 1 or base.diagnosis else plan.delivered(name)
    nodes = nodes if plan.spans_nodes(name) else [node]
    if (node := hostlist.find(node, nodes) or "") == "":
        raise AgentError(f"This node, {base.node}, is not among --nodes.")
    ends = dict(zip(("src", "dst"), nodes)) if stage.get("per") == "node_pair" else {}
    # Without pipefail, `benchmark | tee log` would hide the benchmark's failure.
    shell = ["bash", "-o", "pipefail", "-c"] if shutil.which("bash") else ["sh", "-c"]
    return replace(
        base,
        stage=name,
        node=node,
        nodes=nodes,
        parts=nodes,
        labels={**base.labels, **ends},
        environment={f"RACKPROOF_{end.upper()}": name for end, name in ends.items()},
        via=base.via if len(nodes) > 1 else "",
        command=() if stage["command"].strip() == INVENTORY else [*shell, stage["command"]],
        shown_command=stage["command"],
        settings=stage,
        plan_digest=plan.digest,
        keep=[*base.keep, *_artifact_files(plan, name)],
    )


def _artifact_files(plan: SignedPlan, stage: str) -> list[str]:
    """Only those within the working folder."""
    files = (artifact.get("files", "") for artifact in plan.items("artifacts", stage))
    return [one for one in files if one and one[0] != "/" and ".." not in one]


def confirm(
    plan: SignedPlan, stages: Sequence[str], keep: Sequence[str], digest: str | None
) -> None:
    if digest is not None:
        if digest.strip().lower().removeprefix("sha256:") != plan.digest:
            raise AgentError(
                f"Nothing was run: this plan's digest is {plan.digest}, not the one that you gave."
            )
        return
    lines = [f"Plan: {plan.title}", f"Digest: {plan.digest}"]
    for name in dict.fromkeys(stages):
        lines += [f"\nStage {name} runs, as you:"]
        lines += [f"    {line}" for line in plan.stage(name).get("command", "").split("\n")]
        if window := plan.stage(name).get("window"):
            lines += [f"  again and again for {window}, also after a reboot"]
        kept = (*keep, *_artifact_files(plan, name))
        lines += [f"  and sends the files that it writes as: {one}" for one in kept]
    print(printable("\n".join(lines)), end="\n\n", file=sys.stderr)
    if not sys.stdin.isatty():
        raise AgentError("Nothing was run. If this is the plan that was signed, pass its --digest.")
    print(
        "Is this the plan that was signed? Type yes to run it: ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    if sys.stdin.readline().strip().lower() != "yes":
        raise AgentError("Nothing was run.")


def run_steps(
    home: Home,
    cards: Cards,
    task: str,
    steps: list[Step],
    ask: Callable[[], Counted | None],
    *,
    again: bool,
    keep_going: bool,
    resumes: bool,
) -> int:
    """What is done is also noted under `task`, for when the portal cannot say."""
    progress = home.trial_folder / f"progress-{safe_name(task)}.json"
    done, counted = set(read_json(progress, [])), ask()
    if counted:
        done -= {step.name for step in steps}
        for step in steps:
            if counted.repeats(step.request.stage, step.request.nodes, step.card) >= step.repeat:
                done.add(step.name)
    left = [step for step in steps if again or not step.request.counts or step.name not in done]
    if len(left) < len(steps):
        say(
            f"{len(steps) - len(left)} of {len(steps)} runs are done already. --again repeats them."
        )
    # A frozen value that is missing stops the plan before its first hour.
    for step in left:
        Recorder(home, cards, step.request)
    taken: dict[str, float] = {}
    status, previous_end = 0, None
    for number, step in enumerate(left):
        to_come = [
            (one.cool_down, taken.get(one.request.stage, one.duration)) for one in left[number:]
        ]
        needed = sum(map(sum, to_come)) - step.cool_down
        if previous_end is not None and step.cool_down:
            say(f"Cooling down for {span(step.cool_down)}.")
            time.sleep(max(previous_end + step.cool_down - time.monotonic(), 0))
        start = time.monotonic()
        show = partial(_show, f"Run {number + 1} of {len(left)}: {step.name}.", start + needed)
        show()
        if step.is_a_burn_in:
            notes = progress.with_name(f"burn-in-{safe_name(task)}-{safe_name(step.request.stage)}")
            owed = None if again else _seconds_left(step, lambda: counted) or read_json(notes)
            done.discard(step.name)
            write_json(progress, sorted(done))
            burn_in = relay.BurnIn(step.request, notes, partial(_seconds_left, step, ask), resumes)
            if own := relay.run(home, cards, burn_in, owed or step.duration):
                status = own
                if own >= 128 or not keep_going:
                    break
            else:
                done.add(step.name)
                write_json(progress, sorted(done))
            previous_end = time.monotonic()
            continue
        recorded = Recorder(home, cards, step.request).record(while_running=show)
        previous_end = time.monotonic()
        taken[step.request.stage] = previous_end - start
        if recorded.completed and step.request.counts:
            done.add(step.name)
            write_json(progress, sorted(done))
        spool.send_unsent(home, patience=0)
        if recorded.interrupted:
            return recorded.exit_status
        if not recorded.completed:
            status = 1
            code = f" (exit code {recorded.exit_status})" if recorded.exit_status else ""
            ended = f"Run {recorded.part.run_id} did not complete{code}."
            if not keep_going:
                say(f"{ended} Stopping here.")
                break
            say(ended)
    return status


def _seconds_left(step: Step, ask: Callable[[], Counted | None]) -> float | None:
    counted = ask()
    return counted.seconds_left(step.request.stage, step.request.node) if counted else None


def _show(what: str, end: float) -> None:
    left = end - time.monotonic()
    say(what + (f" About {span(left)} left." if left >= 1 else ""))
