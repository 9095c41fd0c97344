"""The options by which `fan-out` is told how to start its jobs."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from rackproof_agent.messages import AgentError

#: Those that only some launchers take.
_TAKEN_BY = {
    "slurm": ("sbatch", "out"),
    "ssh": ("ssh", "connections", "out", "env", "python", "port"),
    "kubernetes": (
        *("image", "namespace", "kubectl", "privileged", "resource", "tolerate", "pod_patch"),
        *("manifests", "env", "python", "port"),
    ),
}


def add_to(parser: ArgumentParser) -> None:
    parser.add_argument("--via", choices=_TAKEN_BY, default="slurm", help="default: slurm")
    words = "with no portal, through Slurm or SSH: keep the runs under DIR"
    parser.add_argument("--out", type=Path, metavar="DIR", help=words)

    add = parser.add_argument_group("through Slurm").add_argument
    add("--sbatch", action="append", default=[], metavar="OPTION", help="as --sbatch=--time=60")

    add = parser.add_argument_group("through SSH").add_argument
    add("--ssh", action="append", default=[], metavar="OPTION", help="as --ssh='-l root'")
    add("--connections", type=_number, metavar="N", help="how many to open at once (default: 16)")

    add = parser.add_argument_group("through Kubernetes").add_argument
    add("--image", metavar="NAME@sha256:DIGEST", help="has Python, sshd and the plan's programs")
    add("--namespace", type=_namespace, help="default: that of kubectl's context")
    add("--kubectl", action="append", default=[], metavar="OPTION", help="as --kubectl=--context=a")
    add("--privileged", action="store_true", help="let the pods read the kernel log, BMC and disks")
    words = "ask for this in place of what a node offers; 0 for none"
    add("--resource", action="append", default=[], type=_setting, metavar="NAME=COUNT", help=words)
    add("--tolerate", action="append", default=[], metavar="KEY", help="a taint besides the GPUs'")
    add("--pod-patch", type=Path, metavar="FILE", help="JSON to merge into the pod template")
    words = "print the least role and each stage's first job, or only the role; apply nothing"
    add("--manifests", nargs="?", const="all", choices=("all", "role"), help=words)

    add = parser.add_argument_group("through SSH or Kubernetes").add_argument
    words = "a variable for the jobs, as --env 'PATH=/opt/bin:$PATH'"
    add("--env", action="append", default=[], type=_setting, metavar="NAME=VALUE", help=words)
    add("--python", metavar="PROGRAM", help="the nodes' Python (default: python3)")
    add("--port", type=_number, help="where a job's nodes call each other (default: from 20000)")


def check(options: Namespace) -> None:
    """An option for another launcher most likely means that --via was forgotten."""
    for via, names in _TAKEN_BY.items():
        for name in names:
            if getattr(options, name) and name not in _TAKEN_BY[options.via]:
                flag = "--" + name.replace("_", "-")
                raise AgentError(f"{flag} goes with --via {via}, not with {options.via}.")


def _number(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise ArgumentTypeError(f"{text!r} is not a number from 1 to 65535")
    return int(text)


def _namespace(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise ArgumentTypeError(f"{text!r} is not the name of a namespace")
    return text


def _setting(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([\w./-]+)=(.*)", text, re.DOTALL)):
        raise ArgumentTypeError(f"write {text!r} as NAME=VALUE")
    return found[1], found[2]
