"""A GPU's identity, in the ways that tools and people write it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

CARD_LABELS = ("gpu", "uuid", "bus_id")

_INDEX = re.compile(r"(?:gpu|card|cuda|device)?[\s:_#-]*0*(\d{1,4})(?:\.0)?", re.IGNORECASE)
_BUS_ID = re.compile(r"(?:pci:)?(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2})(\.[0-7])?")
_UUID = re.compile(r"(?:gpu-)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
# A table's summary row, or a blank, must not stand in for a card that is missing.
_NO_CARD = re.compile(
    r"\[?(?:all|total|sum|avg|average|mean|median|min|max|overall|n/?a|none|null|nan|unknown|-1?|\?)"
    r"(?: (?:gpus|cards))?\]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Card:
    """Whatever is known of one GPU's identity."""

    uuid: str | None = None
    index: str | None = None
    bus_id: str | None = None

    @property
    def key(self) -> str:
        return self.uuid or self.index or self.bus_id or ""

    def __str__(self) -> str:
        return f"card {self.index or self.key}"


@lru_cache(maxsize=4096)
def named_card(text: str) -> Card | None:
    """The card in `3`, `GPU3`, a bus address or a UUID; None if it is none of these."""
    text = text.strip()
    if uuid := _UUID.fullmatch(text.lower()):
        return Card(uuid=f"GPU-{uuid[1]}")
    if bus := _BUS_ID.fullmatch(text.lower()):
        return Card(bus_id=f"{(bus[1] or '0000')[-4:]}:{bus[2]}{bus[3] or '.0'}")
    if index := _INDEX.fullmatch(text):
        return Card(index=index[1])
    return Card(uuid=text) if text.upper().startswith(("GPU-", "MIG-")) else None


def printed_card(labels: Mapping[str, str]) -> Card | None:
    return _printed_card(*map(labels.get, (*CARD_LABELS, "gpu_id")))


@lru_cache(maxsize=4096)
def _printed_card(
    gpu: str | None, uuid: str | None, bus_id: str | None, gpu_id: str | None
) -> Card | None:
    card = Card()
    if gpu and not _NO_CARD.fullmatch(gpu.strip()):
        card = named_card(gpu) or Card(index=gpu)
    if uuid and not _NO_CARD.fullmatch(uuid.strip()):
        card = replace(card, uuid=(named_card(uuid) or card).uuid or uuid)
    if bus_id:
        card = replace(card, bus_id=(named_card(bus_id) or card).bus_id or bus_id)
    if not card.key and gpu_id:
        card = by_driver_id(gpu_id)
    return card if card.key else None


def by_driver_id(gpu_id: str) -> Card:
    """An AMD card of which only the driver's id is known. Like an index, that holds on one node."""
    return Card(index=f"id {gpu_id}")


def count_distinct(cards: Iterable[Card]) -> int:
    """How many cards these provably are. A UUID and a bare index may be the same one."""
    cards = list(cards)
    indices = {card.index for card in cards}
    # Beside numbered cards, a name such as `0-7` is no further one.
    numbered: set[str | None] = {index for index in indices if index and index.isdecimal()}
    kinds = ({c.uuid for c in cards}, numbered or indices, {c.bus_id for c in cards})
    return max(len(kind - {None}) for kind in kinds)


def in_order(cards: Iterable[Card]) -> list[Card]:
    unique = {card.key: card for card in cards}.values()
    return sorted(unique, key=lambda card: ((card.index or "").zfill(5), card.key))


def is_card(card: Card, name: str) -> bool:
    return (named_card(name) or Card(index=name)).key in (card.uuid, card.index, card.bus_id)
