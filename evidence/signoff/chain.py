"""Checks an audit chain against itself."""

from collections.abc import Iterable, Mapping
from typing import Any

from evidence.documents.canonical import digest

GENESIS = "0" * 64


def first_break(
    chain: str, entries: Iterable[Mapping[str, Any]], length: int, head: str
) -> str | None:
    """Each entry has an `event`, its `hash`, and its `detail` unless that was erased."""
    previous, sequence = GENESIS, 0
    for sequence, entry in enumerate(entries, 1):
        event = entry["event"]
        if (event["sequence"], event["previous"], event["chain"]) != (sequence, previous, chain):
            return f"Event {sequence} is missing or out of place."
        if digest(event) != entry["hash"]:
            return f"Event {sequence} was altered."
        if entry["detail"] is not None and digest(entry["detail"]) != event["detail"]:
            return f"The details of event {sequence} were altered."
        previous = entry["hash"]
    return None if (sequence, previous) == (length, head) else "The last events are missing."
