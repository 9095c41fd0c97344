"""What this node can supply, before any time is spent on it."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator

from rackproof_agent import inventory, kernel_log, launch, run_plan, tools
from rackproof_agent.cards import Cards
from rackproof_agent.client import Client
from rackproof_agent.home import Home
from rackproof_agent.host import Inlet
from rackproof_agent.messages import AgentError, printable
from rackproof_agent.sender import check_in
from rackproof_agent.signed_plan import SignedPlan

#: Whether all is well (None: worth knowing), and what was found.
Finding = tuple["bool | None", str]
_CLOCK_TOLERANCE = 5
_SHELL_WORDS = ("cd", "export", "for", "if", "set", "source", ".", "while", "ulimit", "exit")
_WRAPPERS = ("env", "nice", "sudo", "timeout", "time", "exec")
#: The tool that reports each family of metrics in an inventory.
_TOOL_FOR = {"psu": "dmidecode", "sensor": "ipmitool", "bmc": "ipmitool", "ib": "ibstat"}


def report(home: Home, cards: Cards, plan: SignedPlan | None) -> int:
    """Exits with 1 if the plan will lack something."""
    sections = {"Portal": list(_portal(home)), "This node": list(_node(home, cards))}
    sections["The plan"] = list(_plan(home, cards, plan)) if plan else [(None, "None is known.")]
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


def _node(home: Home, cards: Cards) -> Iterator[Finding]:
    models = ", ".join(sorted({card.model or "unknown" for card in cards.all}))
    yield (
        (True, f"{len(cards.all)} GPUs: {models}.")
        if cards.all
        else (None, f"No GPU: {cards.absent}.")
    )
    sources = {source.tool: source for source in inventory.sources_for(cards)}
    for tool, source in sources.items():
        if not (path := tools.find(tool)):
            yield None, f"{tool} is not installed."
        elif source.needs_root and os.geteuid() != 0:
            yield None, f"{tool} is installed, but usually needs root."
        else:
            yield True, path
    command, _, failure = kernel_log.first_reading()
    yield (True, f"Kernel log: {command}") if command else (None, f"No kernel log: {failure}.")
    free = shutil.disk_usage(home.folder).free / 2**30
    yield free > 1, f"{free:.0f} GiB are free in {home.folder}."


def _plan(home: Home, cards: Cards, plan: SignedPlan) -> Iterator[Finding]:
    yield True, f"{plan.title}, digest {plan.digest}"
    stages = [name for name in plan.stages if plan.includes(name, home.node)]
    if not stages:
        yield False, f"It does not list {home.node}. Enrol with --node NAME, as the plan spells it."
    unreadable = _unreadable(cards)
    for name in stages:
        stage, command = plan.stages[name], plan.stages[name].get("command", "")
        lacks = []
        if len(cards.all) < plan.gpus(name):
            lacks.append(f"it needs {plan.gpus(name)} GPUs, and {len(cards.all)} are found.")
        if command != run_plan.INVENTORY and (program := _missing_program(command)):
            lacks.append(f"{program} is not installed, or not on the PATH.")
        for requirement in plan.items("requirements", name):
            metric = requirement["metric"]
            why = unreadable.get(metric) or unreadable.get(metric.partition(".")[0])
            if why and not requirement.get("informational"):
                lacks.append(f"{requirement['id']} needs {metric}, but {why}.")
        yield from ((False, f"Stage {name}: {lack}") for lack in lacks)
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
    for family, tool in _TOOL_FOR.items():
        if not tools.find(tool) or (tool != "ibstat" and os.geteuid() != 0):
            reasons[family] = f"{tool} needs root" if tools.find(tool) else f"{tool} is missing"
    sampled = (pair for row in cards.sample() for pair in zip(cards.columns, row))
    for name, value in (*sampled, *((fact.metric, fact.value) for fact in cards.facts())):
        if value is None:
            reasons[name.split()[0].partition("{")[0]] = "not every card reports it"
    return reasons


def _missing_program(command: str) -> str | None:
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    for word in words:
        if word in _SHELL_WORDS or any(sign in word for sign in "$(`~"):
            return None
        if "=" not in word and word not in _WRAPPERS and not word.startswith(tuple("-0123456789")):
            return None if shutil.which(word) else word
    return None
