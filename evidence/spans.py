"""Stretches of time, in whole milliseconds so that their sums are exact."""

from collections.abc import Iterable, Sequence

Span = tuple[int, int]
#: Later than any run.
FOREVER = 2**60


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def length(spans: Iterable[Span]) -> int:
    return sum(end - start for start, end in spans)


def joined(spans: Iterable[Span], bridge: int = 0) -> list[Span]:
    """In order, and as one wherever at most `bridge` lies between them."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start - found[-1][1] <= bridge:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def common(first: Sequence[Span], second: Sequence[Span]) -> list[Span]:
    """The time in both, also where that is one instant. Each is in order and has no overlaps."""
    found, one, other = [], 0, 0
    while one < len(first) and other < len(second):
        start = max(first[one][0], second[other][0])
        end = min(first[one][1], second[other][1])
        if start <= end:
            found.append((start, end))
        if first[one][1] < second[other][1]:
            one += 1
        else:
            other += 1
    return found


def within(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    return [(a, b) for a, b in common(spans, [(start, end)]) if a < b]


def between(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    """The rest of the time from `start` to `end`."""
    edges = [start, *(edge for span in common(spans, [(start, end)]) for edge in span), end]
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]


def without(spans: Sequence[Span], others: Sequence[Span]) -> list[Span]:
    """Each is in order and has no overlaps."""
    return [(a, b) for a, b in common(spans, between(others, -FOREVER, FOREVER)) if a < b]


def longer(spans: Iterable[Span], than: int) -> list[Span]:
    return [(start, end) for start, end in spans if end - start > than]
