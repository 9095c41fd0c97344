"""What a hardware tool's output covers. These tools name a host or a time only in a reading."""

from collections.abc import Iterable

from evidence.cards import printed_card
from evidence.formats.hardware.cells import Labels
from evidence.formats.reader import Collector
from evidence.outputs import Coverage, NamedCard


def coverage(
    found: Collector, *, has_closing: bool, cards: Iterable[Labels] | None = None
) -> Coverage:
    """`cards` are the labels of each card described. By default, all that observations name."""
    return Coverage(
        hosts=found.hosts(),
        cards=found.cards() if cards is None else _named(cards),
        span=found.span(),
        ending=found.ending(has_closing=has_closing),
        problems=found.problems(),
    )


def _named(cards: Iterable[Labels]) -> tuple[NamedCard, ...]:
    printed = ({name: str(text) for name, text in c.items() if text is not None} for c in cards)
    return tuple(dict.fromkeys(NamedCard(None, c) for c in map(printed_card, printed) if c))
