"""The programs that a stage's command starts, as far as reading it can tell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from rackproof_agent import installing
from rackproof_agent.shell_words import UNKNOWN, simple_commands

_BUILT_IN = re.compile(
    r"cd|pushd|popd|export|unset|set|shopt|source|\.|:|\[\[?|test|true|false|echo|printf|read|pwd"
    r"|mapfile|readarray|local|declare|typeset|readonly|let|eval|exit|return|break|continue|shift"
    r"|wait|kill|trap|jobs|disown|ulimit|umask|type|hash|alias|getopts|for|select|module|ml"
    r"|time|exec|command|rackproof-agent"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
#: After these, programs and libraries may be found where the agent would not look.
_CHANGES_THE_SEARCH = re.compile(
    r"source|\.|module|ml|eval|conda|spack|(LD_LIBRARY_)?PATH\+?=.*", re.DOTALL
)
#: Programs that start the rest of their line, with the options of theirs that take a value.
_WRAPPERS = {
    "timeout": "-k -s --kill-after --signal",
    "env": "-u -C --unset --chdir",
    "sudo": "-u -g -p -C -D --user --group",
    "xargs": "-a -d -E -I -L -n -P -s",
    "numactl": "-C -N -m -i -p --physcpubind --cpunodebind --membind --interleave --preferred",
    "time": "-f -o",
    "stdbuf": "-i -o -e",
    **dict.fromkeys(("nice", "ionice", "taskset", "nohup", "setsid", "exec", "command"), ""),
}
_MPI_LAUNCHERS = ("srun", "mpirun", "mpiexec")
#: A launcher's other options are taken to have a value.
_LAUNCHER_FLAGS = re.compile(
    r"-[lKQsuvO]|--?(allow-run-as-root|oversubscribe|overlap|exclusive|exact|label|unbuffered|pty"
    r"|overcommit|kill-on-bad-exit|tag-output|report-bindings|display-map|verbose|quiet)"
)
_TWO_VALUES = re.compile(r"--?(g?mca|prtemca|pmixmca|g?env)")


class Program(NamedTuple):
    name: str
    under_mpi: bool = False
    under_sudo: bool = False
    #: The command changes where it or its libraries are sought.
    is_uncertain: bool = False


def started_by(command: str) -> list[Program]:
    return list(dict.fromkeys(_in_script(command, Program(""))))


def _in_script(script: str, around: Program) -> Iterator[Program]:
    has_moved = False
    for words in simple_commands(script):
        searched = [words[0], *filter(_ASSIGNMENT.match, words)]
        if any(map(_CHANGES_THE_SEARCH.fullmatch, searched)):
            around = around._replace(is_uncertain=True)
        for program in _in_words(words, around):
            is_relative = "/" in program.name and not program.name.startswith(("/", "~"))
            yield program._replace(is_uncertain=True) if has_moved and is_relative else program
        has_moved = has_moved or words[0] in ("cd", "pushd")


def _in_words(words: Sequence[str], around: Program) -> Iterator[Program]:
    while words and _ASSIGNMENT.match(words[0]):
        words = words[1:]
    if not words or re.search(rf"[{UNKNOWN}*?]|{{}}", words[0]):
        return
    name, rest = PurePath(words[0]).name, words[1:]
    if not _BUILT_IN.fullmatch(words[0]):
        yield around._replace(name=words[0])
    if name in ("sh", "bash"):
        for flag, script in zip(rest, rest[1:]):
            if re.fullmatch(r"-[a-z]*c", flag):
                yield from _in_script(script, around)
    elif name == "rackproof-agent" and "--" in rest:
        if rest[0] == "each-rank":
            around = around._replace(under_mpi=True)
        yield from _in_words(rest[rest.index("--") + 1 :], around)
    elif name in _MPI_LAUNCHERS:
        if not any(word.startswith("--container") for word in rest):
            yield from _in_words(_launched(rest), around._replace(under_mpi=True))
    elif name in _WRAPPERS and not (name == "command" and {"-v", "-V"} & set(rest[:1])):
        around = around._replace(under_sudo=around.under_sudo or name == "sudo")
        yield from _in_words(_wrapped(name, rest), around)


def _wrapped(wrapper: str, words: Sequence[str]) -> Sequence[str]:
    """What follows its options, and a number such as timeout's."""
    while words and re.fullmatch(rf"-.*|(0x[\da-f]+|[\d.,{UNKNOWN}-]+)[smhd]?", words[0]):
        if words[0].startswith(UNKNOWN) and wrapper not in ("timeout", "taskset"):
            break
        words = words[2:] if words[0] in _WRAPPERS[wrapper].split() else words[1:]
    return words


def _launched(words: Sequence[str]) -> Sequence[str]:
    """A launcher has too many options to list, so a program that the agent knows ends them."""
    place = 0
    while place < len(words) - 1 and (option := words[place]).startswith("-"):
        following = PurePath(words[place + 1]).name
        is_known = following in (*_WRAPPERS, "sh", "bash") or installing.how_to_get(following)
        has_value = "=" in option or re.fullmatch(r"-[A-Za-z]\d+|--", option)
        if _TWO_VALUES.fullmatch(option):
            place += 3
        elif is_known or has_value or _LAUNCHER_FLAGS.fullmatch(option):
            place += 1
        else:
            place += 2
    return [] if words[place:] and words[place].startswith("-") else words[place:]
