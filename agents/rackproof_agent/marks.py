"""Events that a workload's script stamps, and the times between them."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from rackproof_agent.messages import AgentError
from rackproof_agent.tables import Fact
from rackproof_agent.telemetry import RunClock

VARIABLE = "RACKPROOF_MARKS"
FILE = "marks.jsonl"
_USEFUL = "first_useful_step"
_EARLIER = ("requested", "provisioned", "image_ready")
#: Columns of a measurement table.
_TAKEN = ("metric", "value", "unit", "time", "event", "node")


class Mark(NamedTuple):
    event: str
    at: float
    state: dict[str, str]


def stamp(path: Path, event: str, state: Sequence[tuple[str, str]], at: datetime | None) -> None:
    """`at` is for an event from before the run, such as the request for the machine."""
    name = re.sub(r"[\s-]+", "_", event.strip().lower())
    if not re.fullmatch(r"[a-z]\w{0,59}", name, re.ASCII):
        raise AgentError("An event is a few plain words, such as `first-useful-step`.")
    for key in (k for k, _ in state if not re.fullmatch(r"[a-z]\w{0,39}", k) or k in _TAKEN):
        raise AgentError(f"`{key}` cannot be a key of a mark.")
    if at and (name not in _EARLIER or at.timestamp() > time.time()):
        raise AgentError(f"--at takes a past time, and goes only with {', '.join(_EARLIER)}.")
    when = time.monotonic() - (time.time() - at.timestamp() if at else 0)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        raise AgentError("The run that this mark belongs to has ended.") from None
    with os.fdopen(descriptor, "w") as file:
        file.write(json.dumps([name, when, dict(state)]) + "\n")


def read_marks(path: Path) -> list[Mark]:
    marks = []
    for line in path.read_text(errors="replace").splitlines():
        with suppress(ValueError, TypeError):  # a kill may have cut it
            event, at, state = json.loads(line)
            marks.append(Mark(str(event), float(at), dict(state)))
    return sorted(marks, key=lambda mark: mark.at)


def events(marks: list[Mark], clock: RunClock) -> list[Fact]:
    return [
        Fact("mark.event", name, "", {"event": name, "time": clock.iso(at), **state})
        for name, at, state in marks
    ]


def durations(marks: list[Mark], clock: RunClock) -> Iterator[Fact]:
    """An interruption that nothing follows has an unavailable time, not a short one."""

    def until(event: str, since: float) -> float | None:
        return next((at - since for name, at, _ in marks if name == event and at >= since), None)

    yield Fact("mark.time_to_first_result", until(_USEFUL, clock.origin), "s")
    interruptions = (at for name, at, _ in marks if name == "interrupted")
    for number, at in enumerate(interruptions, 1):
        yield Fact("mark.resume_time", until("resumed", at), "s", {"interruption": number})
        yield Fact("mark.recovery_time", until(_USEFUL, at), "s", {"interruption": number})
