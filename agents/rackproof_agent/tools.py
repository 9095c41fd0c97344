"""Runs the node's own tools, and never waits on them for ever."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from rackproof_agent.files import system_root

Result = TypeVar("Result")
_MORE_FOLDERS = ("usr/sbin", "sbin", "opt/rocm/bin", "usr/local/cuda/bin")
_SUDO_REFUSES = re.compile(rb"^(sudo: |Sorry, user |\S+ is not (in the sudoers|allowed to))", re.M)
_sudo_is_allowed = threading.Event()


class Printed(NamedTuple):
    output: bytes
    #: Why it failed; empty if it did not.
    failure: str = ""
    #: None if it did not start, or did not end.
    status: int | None = None
    errors: bytes = b""


def allow_sudo() -> None:
    _sudo_is_allowed.set()


def may_sudo() -> bool:
    return _sudo_is_allowed.is_set()


def find(tool: str) -> str | None:
    more = (str(system_root() / folder) for folder in _MORE_FOLDERS)
    return shutil.which(tool, path=os.pathsep.join([*os.get_exec_path(), *more]))


def ask(command: str, timeout: float = 60, *, as_root: bool = False) -> Printed:
    """`as_root` takes effect only if the operator has allowed sudo."""
    tool, *arguments = shlex.split(command)
    path = find(tool)
    if path is None:
        return Printed(b"", f"{tool} is not installed")
    if as_root and may_sudo() and (sudo := find("sudo")):
        printed = _run(tool, [sudo, "-n", path, *arguments], timeout)
        # sudoers may list only some of the tools, and some of the others work without it.
        if printed.status != 1 or printed.output or not _SUDO_REFUSES.search(printed.errors):
            return printed
    return _run(tool, [path, *arguments], timeout)


def _run(tool: str, command: list[str], timeout: float) -> Printed:
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "LC_ALL": "C"},
            start_new_session=True,  # Ctrl-C is meant for the workload
        )
        output, errors = process.communicate(timeout=timeout)
    except OSError as error:
        return Printed(b"", f"{tool} could not be started: {error.strerror}")
    except subprocess.TimeoutExpired as expired:
        # Not awaited: a tool that hangs in a driver cannot even be killed, nor can one of root's.
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        return Printed(expired.output or b"", f"{tool} gave no answer in {timeout:.0f} s")
    if process.returncode == 0:
        return Printed(output, "", 0, errors)
    words = (errors.strip() or output.strip()).decode(errors="replace").splitlines() or [""]
    failure = f"exit code {process.returncode}: {words[-1][:200]}".rstrip(": ")
    return Printed(output, failure, process.returncode, errors)


def within(seconds: float, work: Callable[[], Result]) -> Result | None:
    """None if it does not return in time, as calls into a failing driver may not."""
    results: list[Result] = []
    thread = threading.Thread(target=lambda: results.append(work()), daemon=True)
    thread.start()
    thread.join(seconds)
    return results[0] if results else None
