"""Node pairs in turns, within each of which no node is used twice."""

from __future__ import annotations

from collections.abc import Sequence

Pair = tuple[str, str]


def all_pairs(nodes: Sequence[str]) -> list[list[Pair]]:
    """As a round-robin tournament does it, and then back the other way."""
    ring = [*nodes, *[""] * (len(nodes) % 2)]
    turns = []
    for _ in range(len(ring) - 1):
        turns.append([pair for pair in zip(ring[: len(ring) // 2], ring[::-1]) if all(pair)])
        ring.insert(1, ring.pop())
    return turns + [[(dst, src) for src, dst in turn] for turn in turns]


def in_turns(pairs: Sequence[Pair]) -> list[list[Pair]]:
    turns: list[list[Pair]] = []
    busy: list[set[str]] = []
    for pair in pairs:
        place = next((n for n, used in enumerate(busy) if used.isdisjoint(pair)), len(turns))
        if place == len(turns):
            turns.append([])
            busy.append(set())
        turns[place].append(pair)
        busy[place].update(pair)
    return turns
