"""Why a node was not available, as far as its evidence shows."""

from evidence.doubts import Source
from evidence.judging.burn_in.windows import NodeWindow, Part
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS, Event, has_failed
from evidence.spans import Span

#: An event so long before the last reading may still be what ended them.
_LEAD_MS = 10 * 60_000


def cause_of(window: NodeWindow, hole: Span) -> tuple[str, str, Source | None]:
    """In words, with the run and the line to look at."""
    start, end = hole
    begun = [part for part in window.parts if part.start <= start]
    last = max(begun, key=lambda part: part.end)
    later = [part for part in window.parts if start < part.start <= end]
    words = [*_silences([last, *later], hole), _ending(window, last, later, hole)]
    part, event = _event(last, later, hole)
    if event:
        words.insert(0, event.words if event.at is not None else f"{event.words}, in that run")
    told = ". ".join(filter(None, words)) or "Unknown: the run went on, with no readings"
    return f"{told[0].upper()}{told[1:]}.", part.run.id, event.source if event else None


def _event(last: Part, later: list[Part], hole: Span) -> tuple[Part, Event | None]:
    for part in (last, *later):
        for event in part.uptime.events:
            if event.at is not None and hole[0] - _LEAD_MS <= part.start + event.at <= hole[1]:
                return part, event
    return last, next((event for event in last.uptime.events if event.at is None), None)


def _silences(parts: list[Part], hole: Span) -> list[str]:
    silent = (
        f"No readings from {one.cards}"
        for part in parts
        for one in part.uptime.silences
        if part.start + one.start < hole[1] and part.start + one.end > hole[0]
    )
    return list(dict.fromkeys(silent))[:2]


def _ending(window: NodeWindow, last: Part, later: list[Part], hole: Span) -> str:
    run = last.run.measured.run
    boots = [one.start + one.uptime.booted for one in later if one.uptime.booted is not None]
    if any(boot > max(hole[0] - LONGEST_HOLE_MS, last.start) for boot in boots):
        return "The node restarted"
    if any(part.run.measured.run.status == "running" for part in (last, *later[:-1])):
        return "Its run has not ended, so its readings may still come"
    if last.uptime.last_row is None and last.end - last.start > LONGEST_HOLE_MS:
        return "The run has no readings"
    if last.end > hole[1]:
        return ""
    if last.end - hole[0] > LONGEST_HOLE_MS and not last.uptime.silences:
        return "The readings stopped before the run did"
    if has_failed(run, window.stage):
        return (
            f"The load ended with exit code {run.exit_code}" if run.exit_code else "The run failed"
        )
    if run.status == "aborted":
        return "The agent was stopped, with no restart" if boots else "The run was aborted"
    return "No run was going" if last.end < hole[1] - LONGEST_HOLE_MS else ""
