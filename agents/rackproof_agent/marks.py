"""Events that a workload's script stamps, and the times between them."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from rackproof_agent.messages import AgentError
from rackproof_agent.tables import Fact
from rackproof_agent.telemetry import RunClock

VARIABLE = "RACKPROOF_MARKS"
FILE = "marks.jsonl"
_USEFUL = "first_useful_step"


def stamp(path: Path, event: str) -> None:
    name = re.sub(r"[\s-]+", "_", event.strip().lower())
    if not re.fullmatch(r"[a-z]\w{0,59}", name, re.ASCII):
        raise AgentError("An event is a few plain words, such as `first-useful-step`.")
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        raise AgentError("The run that this mark belongs to has ended.") from None
    with os.fdopen(descriptor, "w") as file:
        file.write(json.dumps([name, time.monotonic()]) + "\n")


def read_marks(path: Path) -> list[tuple[str, float]]:
    lines = path.read_text(errors="replace").splitlines()
    found = (re.fullmatch(r'\["(\w+)", (\d+\.\d+)\]', line) for line in lines)
    return sorted(((one[1], float(one[2])) for one in found if one), key=lambda mark: mark[1])


def events(marks: list[tuple[str, float]], clock: RunClock) -> list[Fact]:
    return [
        Fact("mark.event", name, "", {"event": name, "time": clock.iso(at)}) for name, at in marks
    ]


def durations(marks: list[tuple[str, float]], clock: RunClock) -> Iterator[Fact]:
    """An interruption that nothing follows has an unavailable time, not a short one."""

    def until(event: str, since: float) -> float | None:
        return next((at - since for name, at in marks if name == event and at >= since), None)

    yield Fact("mark.time_to_first_result", until(_USEFUL, clock.origin), "s")
    interruptions = (at for name, at in marks if name == "interrupted")
    for number, at in enumerate(interruptions, 1):
        yield Fact("mark.resume_time", until("resumed", at), "s", {"interruption": number})
        yield Fact("mark.recovery_time", until(_USEFUL, at), "s", {"interruption": number})
