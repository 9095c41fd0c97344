"""How a workload was started, and what it was."""

from __future__ import annotations

import os
import re
import resource
import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rackproof_agent import host_facts, tools
from rackproof_agent.cards import Cards
from rackproof_agent.files import read_line, sha256_of
from rackproof_agent.messages import AgentError, say
from rackproof_agent.redaction import Filter

#: In a pod of a fan-out: the image that it runs, with its digest.
IMAGE = "RACKPROOF_IMAGE"
_LIMITS = ("AS", "CORE", "CPU", "DATA", "FSIZE", "MEMLOCK", "NOFILE", "NPROC", "STACK")
#: A larger file among the arguments is data, not a program.
_LARGEST_HASHED = 512 * 2**20


def words_of(command: Sequence[str]) -> list[str]:
    """The arguments, and those within the script of `sh -c`."""
    words = list(command)
    for flag, script in zip(command, command[1:]):
        if flag == "-c":
            try:
                words += shlex.split(script)
            except ValueError:
                words += script.split()
    return words


def visible_cards(
    cards: Cards, command: Sequence[str], environment: Mapping[str, str]
) -> list[str] | None:
    settings = (re.fullmatch(r"(\w+_VISIBLE_DEVICES)=([\w,/-]*)", w) for w in words_of(command))
    inline = [(one[1], one[2]) for one in settings if one]
    # A script that picks different cards in turn has no one order.
    return cards.visible({**environment, **dict(inline)}) if len(set(inline)) < 2 else None


def describe(
    command: Sequence[str], environment: Mapping[str, str], cards: Cards, filter: Filter
) -> dict[str, Any]:
    status = read_line(Path("/proc/self/status")) or ""
    bindings = dict(re.findall(r"(Cpus|Mems)_allowed_list:\s*(\S+)", status))
    policy = (read_line(Path("/proc/self/numa_maps")) or "").split()[1:2]
    limits = {
        name.lower(): resource.getrlimit(getattr(resource, f"RLIMIT_{name}")) for name in _LIMITS
    }
    visible = visible_cards(cards, command, environment)
    return {
        "command": filter.text(shlex.join(command)),
        "folder": str(Path.cwd()),
        "user_id": os.geteuid(),
        "sha256": _programs(command),
        "visible_devices": [card.uuid for card in cards.all] if visible is None else visible,
        "cpus": bindings.get("Cpus"),
        "numa_nodes": bindings.get("Mems"),
        "numa_policy": next(iter(policy), None),
        "limits": {
            name: [None if one == resource.RLIM_INFINITY else one for one in pair]
            for name, pair in limits.items()
        },
        "environment": {name: filter.variable(name, v) for name, v in sorted(environment.items())},
    }


def _programs(command: Sequence[str]) -> dict[str, str]:
    """The binary, and whatever else the command names: `timeout 60 python train.py` has three."""
    hashes = {}
    for word in dict.fromkeys(words_of(command)[:200]):
        try:
            path = Path(shutil.which(word) or word).resolve()
            if path.is_file() and 0 < path.stat().st_size <= _LARGEST_HASHED:
                hashes[str(path)] = sha256_of(path)
        except (OSError, RuntimeError):
            continue
    return hashes


def context_of(
    stage: Mapping[str, Any], stated: Mapping[str, str], command: Sequence[str], cards: Cards
) -> tuple[dict[str, str], dict[str, str]]:
    """What was run, and how each value is known. Nothing is copied from the plan."""
    frozen = stage.get("frozen", {})
    measured = {**host_facts.software(), **cards.versions()}
    found = {key: (value, "stated") for key, value in stated.items()}
    words = words_of(command)
    for key in frozen:
        if value := measured.get(key.lower().removesuffix("_version")):
            # A container may bring a toolkit of its own, but never a driver or a kernel.
            if key not in stated or key.lower().startswith(("driver", "kernel")):
                found[key] = (value, "measured")
        elif value := _pin(key, words):
            found[key] = (value, "measured")
        elif value := _in_command(key, words):
            found[key] = (value, "in the command")
        elif key.lower() == "image" and (value := os.environ.get(IMAGE)):
            found[key] = (value, "stated")
        if key in stated and found[key][0] != stated[key]:
            say(f"{key} is {found[key][0]} ({found[key][1]}), not {stated[key]} as stated.")
    return {k: v for k, (v, _) in found.items()}, {k: how for k, (_, how) in found.items()}


def of_the_job(context: Mapping[str, str], how_known: Mapping[str, str]) -> dict[str, str]:
    """What holds for all of a job's nodes. Each measures its own driver and toolkit."""
    return {
        key: value
        for key, value in context.items()
        if how_known.get(key) != "measured" or key.endswith((".sha256", ".revision"))
    }


def _pin(key: str, words: Sequence[str]) -> str | None:
    """`NAME.sha256` is the hash of the program NAME, and `NAME.revision` its checkout's commit."""
    name, _, what = key.rpartition(".")
    named = (shutil.which(word) or word for word in words if name and Path(word).name == name)
    path = next((Path(one).resolve() for one in named if Path(one).is_file()), None)
    if path is None or what not in ("sha256", "revision"):
        return None
    if what == "sha256":
        return sha256_of(path)
    git = f"git -C {shlex.quote(str(path.parent))}"
    # A program on the PATH may lie under an unrelated checkout, such as one of a home folder.
    tracked = tools.ask(f"{git} ls-files .")
    head = tools.ask(f"{git} describe --always --dirty --abbrev=64 --exclude=*")
    is_known = tracked.output and not (tracked.failure or head.failure)
    return head.output.decode(errors="replace").strip() if is_known else None


def _in_command(key: str, words: Sequence[str]) -> str | None:
    if key.lower() == "image":
        return next((word for word in words if re.search(r"@sha\d+:[0-9a-f]+$", word)), None)
    name = re.escape(key).replace("_", "[_-]")
    values = re.findall(
        rf"\0(?:--{name}\0|(?:--)?{name}=)([^\0\s]+)(?=\0)", "\0".join(["", *words, ""])
    )
    return values[-1] if values and not values[-1].startswith(("--", "$")) else None


def require_frozen(stage: Mapping[str, Any], context: Mapping[str, str]) -> None:
    """Such a run would not be judged, and would hold its stage up until both parties void it."""
    for key, value in stage.get("frozen", {}).items():
        others = stage.get("substitutions", {}).get(key, [])
        if key not in context:
            raise AgentError(
                f"The plan freezes {key} at {value}, which the agent cannot tell by itself. "
                f"State what you are running: --context {key}=VALUE."
            )
        if context[key] not in (value, *others):
            raise AgentError(
                f"{key} is {context[key]}, but the plan freezes it at {value}. "
                "To run it all the same, add --rehearsal."
            )
