"""Why a node was not available, as far as its evidence shows."""

import re

from evidence.doubts import Source
from evidence.judging.burn_in.parts import Part
from evidence.judging.burn_in.results import Downtime
from evidence.judging.burn_in.windows import NodeWindow
from evidence.measuring.burn_in.uptime import LONGEST_HOLE_MS, Event, has_failed
from evidence.metrics import xid
from evidence.spans import Span

#: An event so long before the last reading may still be what ended them.
_LEAD_MS = 10 * 60_000
_SILENT = "No readings from "
_BY_ADDRESS = re.compile(r"card ([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")


def cause_of(window: NodeWindow, hole: Span) -> tuple[str, str, Source | None]:
    """In words, with the run and the line to look at."""
    last, later = _around(window, hole)
    part, event = _event(last, later, hole)
    signs = [*([_in_words(window, event)] if event else []), *_silences([last, *later], hole)]
    ending = _ending(window, last, later, hole, is_explained=bool(signs))
    told = ". ".join(filter(None, (*signs, ending))) or "Unknown: the run went on, with no readings"
    return f"{told[0].upper()}{told[1:]}.", part.run.id, event.source if event else None


def event_beside(window: NodeWindow, hole: Span) -> str:
    _, event = _event(*_around(window, hole), hole)
    return _in_words(window, event) if event else ""


def shows_a_fault(downtime: Downtime) -> bool:
    """The node logged an event beside it, or only some of its cards fell silent."""
    return not downtime.is_left_out and (downtime.source is not None or _SILENT in downtime.cause)


def _around(window: NodeWindow, hole: Span) -> tuple[Part, list[Part]]:
    """The run that it followed or lay in, and those that began in it."""
    start, end = hole
    later = [part for part in window.parts if start < part.start <= end]
    return window.run_at(start), later


def _in_words(window: NodeWindow, event: Event) -> str:
    words = _BY_ADDRESS.sub(lambda found: _card_at(window, found[1]), event.words)
    if event.at is None:
        words += ", at some time in that run"
    if code := re.match(r"Xid (\d+)\b", words):
        meaning = xid.explain(code[1]).partition(": ")[2].rstrip(".")
        return f"The driver reported {words}. {meaning}"
    return words


def _card_at(window: NodeWindow, address: str) -> str:
    """A card that has dropped off the bus is in no list of its run, but may be in another's."""
    cards = (card for part in window.parts for card in part.run.measured.cards.get(window.node, ()))
    numbers = {card.index for card in cards if card.bus_id == address and card.index}
    return f"card {numbers.pop()}" if len(numbers) == 1 else f"the card at PCI address {address}"


def _event(last: Part, later: list[Part], hole: Span) -> tuple[Part, Event | None]:
    for part in (last, *later):
        for event in part.uptime.events:
            if event.at is not None and hole[0] - _LEAD_MS <= part.start + event.at <= hole[1]:
                return part, event
    return last, next((event for event in last.uptime.events if event.at is None), None)


def _silences(parts: list[Part], hole: Span) -> list[str]:
    silent = (
        f"{_SILENT}{one.cards}"
        for part in parts
        for one in part.uptime.silences
        if part.start + one.start < hole[1] and part.start + one.end > hole[0]
    )
    return list(dict.fromkeys(silent))[:2]


def _ending(
    window: NodeWindow, last: Part, later: list[Part], hole: Span, *, is_explained: bool
) -> str:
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
        code = f" (exit code {run.exit_code})" if run.exit_code else ""
        return f"The test program stopped with an error{code}"
    if run.status == "aborted" and boots:
        return "The test was stopped, while the node stayed on"
    if run.status == "aborted":
        return "The test broke off" if is_explained else "The test broke off, for no known reason"
    return "No test was running" if last.end < hole[1] - LONGEST_HOLE_MS else ""
