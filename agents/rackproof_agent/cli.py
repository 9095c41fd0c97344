"""The `rackproof-agent` command."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from rackproof_agent import __version__, commands, marks, tools
from rackproof_agent.fan_out_command import fan_out_the_plan
from rackproof_agent.home import Home
from rackproof_agent.launchers import offline_runs, on_node
from rackproof_agent.launchers import options as launcher_options
from rackproof_agent.messages import AgentError, say

#: `run` exits with its command's status, so its own failure takes one that commands rarely use.
_RUN_FAILED, _FAILED = 125, 2


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if getattr(options, "sudo", False):
        tools.allow_sudo()
    try:
        if options.act is commands.mark and (path := os.environ.get(marks.VARIABLE)):
            marks.stamp(Path(path), options.event, options.state, options.at)
            return 0
        status: int = options.act(Home(), options)
        return status
    except AgentError as error:
        say(str(error))
    except OSError as error:
        say(f"{error.filename or 'error'}: {error.strerror or error}.")
    except UnicodeError:
        say("A file that was given is not UTF-8 text.")
    except KeyboardInterrupt:
        return 130
    return _RUN_FAILED if options.act is commands.run else _FAILED


def _pair(text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value or len(key) > 200:
        raise argparse.ArgumentTypeError(f"write {text!r} as KEY=VALUE")
    return key, value


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 up")
    return int(text)


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone()


def _name(text: str) -> str:
    if not 0 < len(text.strip()) <= 200:
        raise argparse.ArgumentTypeError("a name has 1 to 200 characters")
    return text.strip()


def _add_plan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plan", type=Path, metavar="FILE", help="the signed plan, when offline")


def _add_sudo(parser: argparse.ArgumentParser) -> None:
    words = "read what needs root through `sudo -n`; the workload still runs as you"
    parser.add_argument("--sudo", action="store_true", help=words)


def _add_wait(parser: argparse.ArgumentParser, default: int) -> None:
    words = f"how long to keep trying a portal that does not answer (default: {default})"
    parser.add_argument("--wait", type=_seconds, default=default, metavar="SECONDS", help=words)


def _add_choice(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--digest", help="the signed plan's SHA-256; without it, you are asked")
    add("--stage", action="append", help="only this stage")
    add("--tranche", help="the latest that is delivered; by default, as the portal says")
    add("--due", action="store_true", help="only what the open rounds of its schedules need")
    add("--again", action="store_true", help="repeat runs that are done")


def _add_search(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("when a stage that spans the cluster goes badly")
    either = group.add_mutually_exclusive_group().add_argument
    either("--no-search", action="store_true", help="do not search for the culprit")
    either("--search-only", action="store_true", help="search for it now, and run nothing else")
    words = "end a search after so many tests (default: 80, and more above 256 nodes)"
    group.add_argument("--most-tests", type=_count, metavar="N", help=words)


def _add_recording(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument

    def several(flag: str, metavar: str, words: str) -> None:
        kind = _pair if "=" in metavar else str
        add(flag, action="append", default=[], type=kind, metavar=metavar, help=words)

    add("--out", type=Path, metavar="DIR", help="keep the run's folder under DIR")
    add("--node", help="this node as the plan spells it (default: as enrolled, or its host name)")
    several("--context", "KEY=VALUE", "state a frozen value that the agent cannot tell")
    several("--label", "KEY=VALUE", "label the run's results")
    several("--keep", "GLOB", "keep the result files that the command writes there")
    several("--redact", "REGEX", "take this out of the evidence too")
    add("--redact-file", type=Path, metavar="FILE", help="patterns to take out, one on each line")
    add("--send-originals", action="store_true", help="also upload them, for your party only")
    add("--rehearsal", action="store_true", help="listed, but never judged")
    add("--schedule", type=_name, help="for a round of this schedule of the plan")
    add("--profiled", action="store_true", help="it runs under a profiler: kept, but never judged")
    add("--approved", action="store_true", help="offline: the operator approved a disruptive stage")
    add("--note", default="", help="words for the run's page")
    add("--idle", type=_seconds, default=2.0, metavar="SECONDS", help="length of the idle baseline")
    _add_sudo(parser)
    _add_plan(parser)
    _add_wait(parser, 60)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rackproof-agent", description="Collects this node's evidence for a Rackproof trial."
    )
    parser.add_argument("--version", action="version", version=f"rackproof-agent {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, act: object, words: str) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(name, help=words, description=words, allow_abbrev=False)
        sub.set_defaults(act=act)
        return sub

    via = "start agents on the other nodes: srun, ssh, or a command with {node} in it"

    sub = command("enrol", commands.enrol, "trade a code from the trial's Agents page for a token")
    sub.add_argument("url", metavar="URL")
    sub.add_argument("code", metavar="CODE")
    sub.add_argument("--node", help="this node as the plan spells it (default: its host name)")
    sub.add_argument("--ca", type=Path, metavar="FILE", help="a private CA's certificate, in PEM")
    sub.add_argument("--proxy", default="", metavar="URL", help="default: https_proxy")

    sub = command("doctor", commands.examine, "say what the plan will lack on this node")
    _add_sudo(sub)
    _add_plan(sub)

    sub = command("inventory", commands.take_inventory, "record what this node consists of")
    sub.add_argument("--stage", type=_name, help="default: inventory")
    _add_recording(sub)

    sub = command("run", commands.run, "run a command and record it")
    sub.add_argument("--stage", type=_name, required=True)
    _add_recording(sub)
    sub.add_argument("--replaces", type=_name, metavar="RUN", help="the run that this one repeats")
    sub.add_argument("--fault", default="", help="what spoiled that run")
    sub.add_argument("--nodes", metavar="HOSTLIST", help="every node of a job on several")
    sub.add_argument("--id", default="", help="the run's id, the same on each of its nodes")
    sub.add_argument("--together", action="store_true", help="under srun: one run for all nodes")
    sub.add_argument("--via", default="", help=via)
    sub.add_argument("--companion", action="store_true", help=argparse.SUPPRESS)
    sub.add_argument("--diagnosis", action="store_true", help=argparse.SUPPRESS)
    sub.add_argument("--shown-command", help=argparse.SUPPRESS)
    sub.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")

    sub = command("run-plan", commands.run_the_plan, "run this node's stages of the agreed plan")
    _add_choice(sub)
    sub.add_argument(
        "--nodes", metavar="HOSTLIST", help="those of a run on several; a pair in order"
    )
    words = "one test of some of a stage's nodes, to find a culprit; it passes nothing"
    sub.add_argument("--diagnosis", action="store_true", help=words)
    sub.add_argument("--keep-going", action="store_true", help="go on after a run that fails")
    words = "do not take a burn-in up again after a reboot"
    sub.add_argument("--no-resume", action="store_true", help=words)
    sub.add_argument("--resume-from", help=argparse.SUPPRESS)
    sub.add_argument("--resume-until", type=int, default=0, help=argparse.SUPPRESS)
    sub.add_argument("--via", default="", help=via)
    _add_recording(sub)

    sub = command("fan-out", fan_out_the_plan, "run the plan on every node of a cluster")
    _add_choice(sub)
    add = sub.add_argument
    add("--schedule", type=_name, help="only this schedule's stages")
    add("--nodes", metavar="HOSTLIST", help="where the plan gives only their number")
    words = "give up a job that has not started by then (default: 14400)"
    add("--queue-wait", type=_seconds, default=14400, metavar="SECONDS", help=words)
    words = "an option for each node's run-plan, as --pass-on=--context=cooling=air"
    add("--pass-on", action="append", default=[], metavar="OPTION", help=words)
    _add_search(sub)
    _add_plan(sub)
    _add_wait(sub, 60)
    launcher_options.add_to(sub)

    # A fan-out through SSH or Kubernetes starts these two on its nodes. The help leaves them out.
    sub = subparsers.add_parser("node-job")
    sub.add_argument("order", nargs="?", type=Path)
    sub.set_defaults(act=on_node.carry_out)
    subparsers.add_parser("node-runs").set_defaults(act=offline_runs.hand_over)

    def within_a_run(name: str, act: object, words: str) -> argparse.ArgumentParser:
        sub = command(name, act, f"in a stage's command: {words}")
        sub.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
        return sub

    sub = within_a_run("each-card", commands.for_each_card, "run a tool on every card")
    sub.add_argument("--together", action="store_true", help="on all cards at once")
    within_a_run("each-rank", commands.for_each_rank, "start an MPI rank for each card of the run")
    sub = within_a_run("each-port", commands.for_each_port, "run perftest on every card's port")
    sub.add_argument("--link-layer", choices=("InfiniBand", "Ethernet"), default="InfiniBand")
    sub.add_argument("--count", type=int, help="how many ports (default: one for each card)")
    sub.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)

    sub = command("upload", commands.upload, "send unsent runs, and those under DIR")
    sub.add_argument("folder", nargs="?", type=Path, metavar="DIR")
    _add_wait(sub, 600)

    sub = command("recover", commands.recover, "close runs whose agent died, and join their parts")
    sub.add_argument("folder", nargs="?", type=Path, metavar="DIR")

    command("stop-resuming", commands.stop_resuming, "no longer take up a burn-in after a reboot")

    sub = command("mark", commands.mark, "stamp an event in the run that is being recorded")
    sub.add_argument("event", metavar="EVENT", help="interrupted, resumed, first-useful-step, …")
    sub.add_argument("state", nargs="*", type=_pair, metavar="KEY=VALUE", help="such as step=500")
    sub.add_argument("--at", type=_time, metavar="TIME", help="when, if it was before the run")
    return parser
