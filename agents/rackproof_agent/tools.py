"""Runs the node's own tools, and never waits on them for ever."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import threading
from collections.abc import Callable
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
_MORE_FOLDERS = ("/usr/sbin", "/sbin", "/opt/rocm/bin", "/usr/local/cuda/bin")


class Printed(NamedTuple):
    output: bytes
    #: Why it failed; empty if it did not.
    failure: str = ""


def find(tool: str) -> str | None:
    return shutil.which(tool, path=os.pathsep.join([*os.get_exec_path(), *_MORE_FOLDERS]))


def ask(command: str, timeout: float = 60) -> Printed:
    tool, *arguments = shlex.split(command)
    path = find(tool)
    if path is None:
        return Printed(b"", f"{tool} is not installed")
    try:
        process = subprocess.Popen(
            [path, *arguments],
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
        # Not awaited: a tool that hangs in a driver cannot even be killed.
        process.kill()
        return Printed(expired.output or b"", f"{tool} gave no answer in {timeout:.0f} s")
    if process.returncode == 0:
        return Printed(output)
    words = (errors.strip() or output.strip()).decode(errors="replace").splitlines() or [""]
    return Printed(output, f"exit code {process.returncode}: {words[-1][:200]}".rstrip(": "))


def within(seconds: float, work: Callable[[], Result]) -> Result | None:
    """None if it does not return in time, as calls into a failing driver may not."""
    results: list[Result] = []
    thread = threading.Thread(target=lambda: results.append(work()), daemon=True)
    thread.start()
    thread.join(seconds)
    return results[0] if results else None
