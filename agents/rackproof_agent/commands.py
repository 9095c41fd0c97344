"""What each subcommand does with its options."""

from __future__ import annotations

import os
import re
import shlex
import ssl
import time
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from rackproof_agent import (
    doctor,
    each,
    each_port,
    hostlist,
    inventory,
    marks,
    progress,
    rounds,
    run_plan,
    spool,
)
from rackproof_agent.burn_in.reboot import Reboot
from rackproof_agent.client import Client, patiently
from rackproof_agent.companions import joint_id
from rackproof_agent.files import safe_name
from rackproof_agent.home import Enrolment, Home
from rackproof_agent.messages import AgentError, say
from rackproof_agent.part import OPENING, Part, parts_under
from rackproof_agent.recorder import Recorder
from rackproof_agent.request import Request
from rackproof_agent.sender import check_in
from rackproof_agent.signed_plan import SignedPlan, current_plan

#: For how long after a reboot the GPUs' driver is waited for.
_DRIVER_WAIT_SECONDS = 300


def enrol(home: Home, options: Namespace) -> int:
    url = options.url.rstrip("/")
    if not re.match(r"https?://[^/\s]", url):
        raise AgentError("Give the portal's address, such as https://rackproof.example.")
    if url.startswith("http:") and not re.match(r"http://(localhost|127\.|\[::1\])", url):
        say("This address is not encrypted: anyone on the way can read the token and the evidence.")
    ca = options.ca.read_text(encoding="ascii", errors="ignore") if options.ca else ""
    asked = Enrolment(url, _one_node(options.node or home.node), ca=ca, proxy=options.proxy)
    try:
        client = Client(asked)
    except ssl.SSLError:
        raise AgentError(f"{options.ca} holds no certificate in PEM form.") from None
    body = {"code": options.code, "node": asked.node}
    if home.enrolment and home.enrolment.url == url:
        # So that a line which is pasted again does not enrol the node twice.
        body["token"] = home.enrolment.token
    answer = patiently(lambda: client.call("POST", "enrol/", body), 5, lambda: 0)
    given = replace(
        asked, **{key: str(answer[key]) for key in ("token", "trial", "title", "party")}
    )
    home.enrol(given)
    home.keep_code(options.code)
    say(f"{given.node} is enrolled for the {given.party} in {given.title}.")
    check_in(Client(given), home)
    return 0


def _one_node(name: str) -> str:
    if hostlist.expand(name) != [name]:
        raise AgentError(f"`{name}` is not the name of one node.")
    return name


def examine(home: Home, options: Namespace) -> int:
    spool.recover(home)
    return doctor.report(home, inventory.find_cards(), current_plan(home, options.plan))


def _request(home: Home, options: Namespace, stage: str) -> Request:
    """From the options that every recording takes."""
    node = _one_node(options.node or home.node)
    lines = options.redact_file.read_text("utf-8-sig").splitlines() if options.redact_file else []
    return Request(
        stage=stage,
        node=node,
        nodes=[node],
        parts=[node],
        out=options.out,
        plan_file=options.plan,
        context=dict(options.context),
        labels=dict(options.label),
        keep=options.keep,
        redact=[*options.redact, *filter(str.strip, lines)],
        send_originals=options.send_originals,
        sudo=options.sudo,
        rehearsal=options.rehearsal,
        profiled=options.profiled,
        schedule=options.schedule or "",
        note=options.note,
        idle_seconds=options.idle,
    )


def take_inventory(home: Home, options: Namespace) -> int:
    plan = current_plan(home, options.plan)
    request = _request(home, options, options.stage or "inventory")
    if plan and (options.stage or request.stage in plan.stages):
        request = replace(request, settings=plan.stage(request.stage), plan_digest=plan.digest)
    elif plan:
        # It must not be numbered with the trial's runs, among which it would then be missing.
        say("The plan has no stage `inventory`, so this stays here. To send it, give --stage.")
        home.enrolment = None
        request = replace(request, rehearsal=True)
    spool.recover(home)
    recorded = Recorder(home, inventory.find_cards(), request).record()
    spool.send_unsent(home, options.wait)
    return recorded.exit_status


def _command(options: Namespace) -> list[str]:
    command: list[str] = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        raise AgentError("Give the command after `--`.")
    return command


def for_each_card(_: Home, options: Namespace) -> int:
    return each.each_card(inventory.find_cards(), _command(options), together=options.together)


def for_each_rank(_: Home, options: Namespace) -> int:
    return each.each_rank(inventory.find_cards(), _command(options))


def for_each_port(home: Home, options: Namespace) -> int:
    if not options.serve:
        each_port.move_to_the_sender(home.node)
    command, cards = _command(options), inventory.find_cards()
    rails = each_port.rails_of(cards, options.link_layer, options.count)
    return (each_port.serve if options.serve else each_port.each_port)(cards, rails, command)


def run(home: Home, options: Namespace) -> int:
    command = [] if options.companion else _command(options)
    if options.diagnosis and not options.companion:
        raise AgentError("A diagnosis runs only the signed plan's commands. Use `run-plan`.")
    if bool(options.replaces) != bool(options.fault.strip()):
        raise AgentError("--replaces and --fault go together.")
    plan = current_plan(home, options.plan)
    request = replace(
        _request(home, options, options.stage),
        command=command,
        shown_command=options.shown_command or shlex.join(command),
        settings=plan.stage(options.stage) if plan else {},
        plan_digest=plan.digest if plan else None,
        replaces=options.replaces,
        fault=options.fault,
        companion=options.companion,
        diagnosis=options.diagnosis,
    )
    request = _across_nodes(request, options)
    if plan and not options.companion:
        plan.require_approval([request.stage], options.approved)
    if plan and not plan.includes(request.stage, request.node):
        say(f"The plan does not list {request.node} for this stage, so the run cannot pass it.")
    spool.recover(home)
    recorded = Recorder(home, inventory.find_cards(), request).record()
    spool.send_unsent(home, 0 if recorded.interrupted else options.wait)
    return recorded.exit_status


def _across_nodes(request: Request, options: Namespace) -> Request:
    run_id, listed, slurm = options.id, options.nodes, os.environ.get
    if slurm("SLURM_LOCALID", "0") != "0":
        raise AgentError(
            "Start one agent on each node (--ntasks-per-node=1), or start srun from the agent: "
            "run --nodes $SLURM_JOB_NODELIST --via srun -- srun COMMAND."
        )
    if options.together:
        if not slurm("SLURM_STEP_NODELIST"):
            raise AgentError("--together works under srun. Elsewhere give --id and --nodes.")
        listed = slurm("SLURM_STEP_NODELIST")
        job = f"{slurm('SLURM_JOB_ID')}.{slurm('SLURM_RESTART_COUNT', 0)}.{slurm('SLURM_STEP_ID')}"
        run_id = run_id or safe_name(f"{request.stage}-{job}")
    if run_id and run_id != safe_name(run_id):
        raise AgentError("An --id has up to 100 letters, digits, dots, dashes and underscores.")
    nodes = hostlist.expand(listed or request.node)
    node = hostlist.find(request.node, nodes)
    if node is None:
        raise AgentError(f"This node, {request.node}, is not among --nodes.")
    via = options.via if len(nodes) > 1 else ""
    if via and not run_id:
        run_id = joint_id(request.stage)
    return replace(
        request, id=run_id, node=node, nodes=nodes, parts=nodes if run_id else [node], via=via
    )


def agreed_plan(home: Home, options: Namespace) -> SignedPlan:
    if (plan := current_plan(home, options.plan)) is None:
        raise AgentError(
            "No agreed plan is known. Enrol first, or give the signed plan with --plan."
        )
    if options.tranche:
        plan.deliver_up_to(options.tranche)
    return plan


def run_the_plan(home: Home, options: Namespace) -> int:
    if options.resume_from and not _is_ready_to_resume(home, options):
        return 0
    if options.diagnosis and not (options.stage and options.nodes):
        raise AgentError("--diagnosis goes with --stage and --nodes.")
    plan, cards = agreed_plan(home, options), inventory.find_cards()
    base = replace(_request(home, options, ""), via=options.via, diagnosis=options.diagnosis)
    base = replace(base, nodes=hostlist.expand(options.nodes or base.node))
    tasks = [
        (
            one,
            list(run_plan.steps_of(plan, one.stages, cards, replace(base, schedule=one.schedule))),
        )
        for one in _from_the_burn_in(rounds.chosen(home, plan, options), options.resume_from)
    ]
    stages = [step.request.stage for _, steps in tasks for step in steps]
    if not stages and not options.due:
        raise AgentError(f"The plan leaves nothing for `run-plan` to do on {base.node}.")
    plan.require_approval(stages, options.approved)
    run_plan.confirm(plan, stages, base.keep, options.digest)
    spool.recover(home)
    status = 0
    with home.alone("run-plan") if options.due else nullcontext():
        for work, steps in tasks:
            again = options.again or bool(work.schedule and not work.round)
            again = again and not options.resume_from
            if status < 128:
                ask = partial(progress.counted, home, plan, work, base.node)
                own = run_plan.run_steps(
                    home,
                    cards,
                    work.round or plan.digest,
                    steps,
                    (lambda: None) if again else ask,
                    again=again,
                    keep_going=options.keep_going,
                    # Under a scheduler, a node that has come back may be someone else's.
                    resumes=not (options.no_resume or "SLURM_JOB_ID" in os.environ),
                )
                status = max(status, own)
    if options.resume_from and status < 128:
        Reboot(home).remove()
    sent = spool.send_unsent(home, options.wait if status < 128 else 0)
    return status or int(not sent)


def _is_ready_to_resume(home: Home, options: Namespace) -> bool:
    if time.time() > options.resume_until:
        say("The burn-in should have ended long ago, so it is not taken up again.")
        Reboot(home).remove()
        return False
    deadline = time.monotonic() + _DRIVER_WAIT_SECONDS
    while not inventory.find_cards().all and time.monotonic() < deadline:
        time.sleep(5)
    return True


def _from_the_burn_in(works: list[rounds.Work], stage: str | None) -> list[rounds.Work]:
    """After a reboot, a stage before it that did not complete is not tried again."""
    if not stage:
        return works
    having = (one for one in works if stage in one.stages)
    return [one._replace(stages=one.stages[one.stages.index(stage) :]) for one in having]


def stop_resuming(home: Home, _: Namespace) -> int:
    Reboot(home).remove()
    return 0


def _parts_in(home: Home, folder: Path) -> list[Part]:
    busy = {one.resolve() for one in spool.in_progress(home)}
    if not (parts := parts_under(folder)):
        raise AgentError(f"{folder} holds no run from an agent. Import other runs in the portal.")
    return [part for part in parts if part.folder.resolve() not in busy]


def upload(home: Home, options: Namespace) -> int:
    if not home.enrolment:
        raise AgentError("Enrol first, with the line on the trial's Agents page.")
    whole = spool.send_unsent(home, options.wait)
    for part in _parts_in(home, options.folder) if options.folder else ():
        if part.closing is None:
            # On a shared disk, another node's agent may still be at work on it.
            say(f"Run {part.run_id} on {part.node} is not closed. If it has died, use `recover`.")
        whole = part.closing is not None and spool.send(home, part, options.wait) and whole
    if whole:
        check_in(Client(home.enrolment), home)
        say("The portal has every run.")
    return int(not whole)


def recover(home: Home, options: Namespace) -> int:
    spool.recover(home)
    for part in _parts_in(home, options.folder) if options.folder else ():
        spool.close_abandoned(home, part)
    return 0


def mark(home: Home, options: Namespace) -> int:
    folders = [folder for folder in spool.in_progress(home) if (folder / OPENING).exists()]
    if len(folders) != 1:
        raise AgentError(
            f"{len(folders)} runs are being recorded on this node. Call `mark` from the workload, "
            f"or pass it {marks.VARIABLE}."
        )
    marks.stamp(
        home.private(Part(folders[0]).key) / marks.FILE, options.event, options.state, options.at
    )
    return 0
