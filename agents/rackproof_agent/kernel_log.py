"""Follows the kernel log through a run, so that neither a crash nor a full ring loses events."""

from __future__ import annotations

import os
import threading
from typing import Optional

from rackproof_agent import tools
from rackproof_agent.keeper import Keeper
from rackproof_agent.sources import UNPRIVILEGED_POD

_COMMANDS = ("dmesg", "journalctl -k -b -q --no-pager -o short-monotonic")
#: Rackproof takes a log with this line as no evidence that nothing happened.
_LOST = b"rackproof-agent: kernel messages may be missing here\n"
BEFORE, AFTER = "before/kernel.log", "after/kernel.log"
#: The command that works and its output, or why none does.
Reading = tuple[Optional[str], bytes, str]


def first_reading() -> Reading:
    failures = []
    for command in _COMMANDS:
        output, failure, *_ = tools.ask(command, as_root=True)
        if b"Starting gVisor" in output:
            return None, b"", "this sandbox shows a made-up log, not the host's"
        if output.strip() and not failure and not output.startswith(b"-- No entries"):
            return command, output, ""
        failures.append(f"{command.split()[0]}: {failure or 'it printed nothing'}")
    needed = "a privileged pod" if UNPRIVILEGED_POD in os.environ else "root"
    return None, b"", f"it may need {needed} ({'; '.join(failures)})"


class KernelLog:
    def __init__(self, keeper: Keeper, taken_over: Reading | None = None) -> None:
        self._keeper = keeper
        self._lock = threading.Lock()
        self._command, output, failure = taken_over or first_reading()
        self._tail = _tail(output)
        if self._command:
            keeper.put(BEFORE, output)
            keeper.put(AFTER, output)
        else:
            keeper.unread["kernel log"] = failure

    def hand_over(self) -> Reading | None:
        """Its last reading, with which the next run begins so that no message falls between."""
        command, output = self._command, self.catch_up(last=True)
        return (command, output, "") if output else None

    def catch_up(self, *, last: bool = False) -> bytes:
        """Returns the log as it now is, if it could be read."""
        with self._lock:
            if self._command is None:
                return b""
            output, failure, *_ = tools.ask(self._command, as_root=True)
            if failure:
                new = _LOST * last
            elif (place := output.find(self._tail)) >= 0:
                new = output[place + len(self._tail) :]
            else:  # the ring has come round, or someone cleared it
                new = _LOST + output
            if new:
                self._keeper.put(AFTER, new)
                self._tail = _tail(output) or _LOST
            if last:
                self._command = None
            return b"" if failure else output


def _tail(output: bytes) -> bytes:
    return b"".join(output[-4096:].splitlines(keepends=True)[-3:])
