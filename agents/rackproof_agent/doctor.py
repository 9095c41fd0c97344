"""What this node can supply, before any time is spent on it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PurePath

from rackproof_agent import (
    each,
    inventory,
    kernel_log,
    launch,
    programs,
    rdma,
    run_plan,
    runnable,
    tools,
)
from rackproof_agent.cards import Cards
from rackproof_agent.client import Client
from rackproof_agent.home import Home
from rackproof_agent.host import Inlet
from rackproof_agent.messages import AgentError, printable
from rackproof_agent.sender import check_in
from rackproof_agent.signed_plan import SignedPlan
from rackproof_agent.sources import NEEDS_ROOT, Answer, Source

#: Whether all is well (None: worth knowing), and what was found.
Finding = tuple["bool | None", str]
_CLOCK_TOLERANCE = 5
#: The commands of an inventory that report a metric, or else its family. None needs no tool.
_COMMANDS_FOR: dict[str, tuple[str, ...] | None] = {
    "psu": ("dmidecode",),
    "psu.health": ("ipmitool sdr",),
    "memory.module_size": ("dmidecode",),
    "memory.module_speed": ("dmidecode",),
    "sensor": ("ipmitool sdr",),
    "sel": ("ipmitool sel",),
    "bmc": ("ipmitool mc",),
    "pci": ("lspci",),
    "ib": ("ibstat", "ibstatus", "ibv_devinfo"),
    "ib.rate": ("ibstat", "ibstatus", "mlxlink"),
    "ib.errors": None,
    "ib.bit_error_rate": ("mlxlink",),
    "optic": ("mlxlink",),
    "cable": ("iblinkinfo", "lldpctl"),
    "link": ("iblinkinfo", "lldpctl"),
    "nic": ("ethtool",),
    **dict.fromkeys(("nic.speed", "nic.state", "nic.link_downs", "disk.size", "disk.model")),
    "disk": ("smartctl", "nvme"),
    "disk.status": ("smartctl",),
}
_ROOT = "Run the agent as root, or with --sudo."
#: Several stages start the same program, and asking one may take a minute.
_fault_of = cache(runnable.fault_of_program)


def report(home: Home, cards: Cards, plan: SignedPlan | None) -> int:
    """Exits with 1 if the plan will lack something."""
    answers = inventory.ask_all(cards)
    sections = {"Portal": list(_portal(home)), "This node": list(_node(home, cards, answers))}
    sections["The plan"] = [(None, "None is known.")]
    if plan:
        sections["The plan"] = list(_plan(home, cards, plan, answers))
    for title, findings in sections.items():
        print(title)
        for well, text in findings:
            word = "note" if well is None else "ok" if well else "LACKING"
            print(f"  {word:8}{printable(text)}")
    return int(any(well is False for findings in sections.values() for well, _ in findings))


def _portal(home: Home) -> Iterator[Finding]:
    if not (enrolment := home.enrolment):
        yield None, "Not enrolled. Runs are kept on this node until `enrol` and `upload`."
        return
    try:
        offset = check_in(Client(enrolment), home)
    except AgentError as error:
        yield False, str(error)
    else:
        yield True, f"Enrolled as {home.node} for the {enrolment.party} in {enrolment.title}."
        direction = "ahead of" if offset > 0 else "behind"
        words = f"The clock is {abs(offset):.1f} s {direction} the portal's."
        yield abs(offset) <= _CLOCK_TOLERANCE, words
    if unsent := len(list(home.unsent())):
        yield None, f"Runs not sent yet: {unsent}. `upload` sends them."


def _node(home: Home, cards: Cards, answers: Mapping[Source, Answer]) -> Iterator[Finding]:
    models = ", ".join(sorted({card.model or "unknown" for card in cards.all}))
    yield (
        (True, f"{len(cards.all)} GPUs: {models}.")
        if cards.all
        else (None, f"No GPU: {cards.absent}.")
    )
    for tool in dict.fromkeys(source.tool for source in answers):
        failures = {
            s.command: a.failure for s, a in answers.items() if s.tool == tool and a.failure
        }
        if not failures:
            yield True, tool
        elif fault := runnable.fault_of_tool(tool, cards.vendor):
            yield None, fault
        elif set(failures.values()) == {NEEDS_ROOT}:
            yield None, f"{tool} needs root. {_ROOT}"
        else:
            yield from ((None, f"`{command}` fails: {why}") for command, why in failures.items())
    command, _, failure = kernel_log.first_reading()
    yield (True, f"Kernel log: {command}") if command else (None, f"No kernel log: {failure}.")
    free = shutil.disk_usage(home.folder).free / 2**30
    yield free > 1, f"{free:.0f} GiB are free in {home.folder}."


def _plan(
    home: Home, cards: Cards, plan: SignedPlan, answers: Mapping[Source, Answer]
) -> Iterator[Finding]:
    yield True, f"{plan.title}, digest {plan.digest}"
    stages = [name for name in plan.stages if plan.includes(name, home.node)]
    if not stages:
        yield False, f"It does not list {home.node}. Enrol with --node NAME, as the plan spells it."
    unreadable, said = _unreadable(cards), set()
    for name in stages:
        stage, command = plan.stages[name], plan.stages[name].get("command", "")
        lacks = []
        if len(cards.all) < plan.gpus(name):
            lacks.append(f"it needs {plan.gpus(name)} GPUs, and {len(cards.all)} are found.")
        started = programs.started_by(command)
        if "rackproof-agent each-rank" in command and (fault := _fault_of_launcher(cards)):
            lacks.append(fault)
        for program in started:
            if (fault := _fault_of(program, cards.vendor)) and program.is_uncertain:
                yield None, f"Stage {name}, unless its command sees to it: {fault}"
            elif fault:
                lacks.append(fault)
        for requirement in plan.items("requirements", name):
            metric = requirement["metric"]
            why = unreadable.get(metric) or unreadable.get(metric.partition(".")[0])
            why = why or _why_no_tool_tells(metric, answers, started)
            if why and not requirement.get("informational"):
                lacks.append(f"{requirement['id']} needs {metric}, but {why}.")
        new = [lack for lack in dict.fromkeys(lacks) if lack not in said]
        said.update(new)
        yield from ((False, f"Stage {name}: {lack}") for lack in new)
        if lacks and not new:
            yield False, f"Stage {name}: the same as above."
        try:
            launch.require_frozen(stage, launch.context_of(stage, {}, ["-c", command], cards)[0])
        except AgentError as error:
            yield None if "--context" in str(error) else False, f"Stage {name}: {error}"
        if obstacle := run_plan.obstacle_to(plan, name, home.node, via=""):
            yield None, f"Stage {name} is left out by `run-plan`: {obstacle}"
        elif not lacks:
            yield True, f"Stage {name}"


def _unreadable(cards: Cards) -> dict[str, str]:
    """Why each metric or family that the agent would collect cannot be had here."""
    reasons = {}
    if not kernel_log.first_reading()[0]:
        reasons["kernel"] = "the kernel log cannot be read"
    if Inlet().sample() == [[None]]:
        reasons["host.inlet_temperature"] = "no inlet sensor can be read"
    if not rdma.ports():
        reasons["ib.errors"] = "no RDMA port is found"
    sampled = (pair for row in cards.sample() for pair in zip(cards.columns, row))
    for name, value in (*sampled, *((fact.metric, fact.value) for fact in cards.facts())):
        if value is None:
            reasons[name.split()[0].partition("{")[0]] = "not every card reports it"
    return reasons


def _why_no_tool_tells(
    metric: str, answers: Mapping[Source, Answer], started: list[programs.Program]
) -> str | None:
    commands = _COMMANDS_FOR.get(metric, _COMMANDS_FOR.get(metric.partition(".")[0]))
    names = {PurePath(program.name).name for program in started}
    # The stage's own command may print it, as a sweep of the fabric does.
    if not commands or names & {"ibnetdiscover", *(command.split()[0] for command in commands)}:
        return None
    asked = {
        source: answer
        for source, answer in answers.items()
        if any(f"{source.command} ".startswith(f"{command} ") for command in commands)
    }
    if any(answer.content for answer in asked.values()):
        return None
    why = {source.tool: answer.failure or "it printed nothing" for source, answer in asked.items()}
    words = (
        text if text.startswith(tool) else f"{tool} fails: {text}" for tool, text in why.items()
    )
    return "; ".join(words) or "this node has no such part"


def _fault_of_launcher(cards: Cards) -> str | None:
    """`each-rank` takes the operator's own launcher, else srun in a job, else mpirun."""
    if os.environ.get(each.MPI) or tools.find("srun"):
        return None
    return runnable.fault_of_tool("mpirun", cards.vendor)
