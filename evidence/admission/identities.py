"""Ties the cards that outputs name to each other. A card is its UUID."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from evidence.admission import amd_names
from evidence.admission.files import FoundOutput
from evidence.cards import Card, count_distinct, in_order, named_card

# These tools list every card of the host, whatever CUDA_VISIBLE_DEVICES says.
_HOST_ORDER = ("nvidia-smi", "dcgm", "amd-smi", "rocm-smi")
# These print no index: `gpu` is the position in the file, which `-i` shifts.
_POSITIONAL = ("nvidia-smi-query", "nvidia-smi-xml")
# Their indices are CUDA's, which need not be the host's.
_CUDA_ORDER = ("p2p-bandwidth-latency", "nccl-tests", "nvbandwidth", "babelstream", "rvs")
# Their indices are HIP's, and they print nothing else of a card.
_HIP_ORDER = ("transferbench", "rocblas-bench", "hipblaslt-bench")
_MASKED = re.compile(r"xxx|\*|<", re.IGNORECASE)


class _Listing:
    """Identities from some outputs. A name that they give to two cards resolves to neither."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self._cards: dict[tuple[str, str], set[Card]] = defaultdict(set)
        for card in cards:
            for name in _names(card):
                self._cards[name].add(card)
        self.size = count_distinct(cards)
        self.complete = cache(self._complete)

    def _complete(self, card: Card) -> Card:
        # A UUID or a bus address is certain, so an index beside it is not looked up.
        names = _names(card)
        for name in [name for name in names if name[0] != "index"] or names:
            found = self._cards.get(name, set())
            if len({other.uuid for other in found} - {None}) <= 1:
                card = Card(
                    card.uuid or _only(other.uuid for other in found),
                    card.index or _only(other.index for other in found),
                    card.bus_id or _only(other.bus_id for other in found),
                )
        return card

    def indexed(self) -> list[Card]:
        return [self.complete(Card(index=text)) for kind, text in self._cards if kind == "index"]


# A node's runs list the same cards again and again.
_listing = lru_cache(maxsize=256)(_Listing)


@lru_cache(maxsize=4096)
def _names(card: Card) -> list[tuple[str, str]]:
    names = (("uuid", card.uuid), ("bus_id", card.bus_id), ("index", card.index))
    return [(kind, text) for kind, text in names if text]


def _only(texts: Iterable[str | None]) -> str | None:
    distinct = set(texts) - {None}
    return distinct.pop() if len(distinct) == 1 else None


class Identities:
    """The cards of one run."""

    def __init__(
        self,
        named: Mapping[tuple[FoundOutput, str], Sequence[Card]],
        declared: Sequence[str],
        nodes: Sequence[str],
        gpus: int,
    ) -> None:
        """`named` holds the cards that each output names on each node."""
        self._gpus = gpus
        self._in_output: dict[tuple[FoundOutput, str], _Listing] = {}
        ranked: dict[str, list[list[Card]]] = defaultdict(lambda: [[], [], []])
        self._driver_ids: dict[str, dict[Card, Card]] = defaultdict(dict)
        self._hip_order: dict[str, list[Card]] = {}
        for (found, node), printed in named.items():
            if found.output.format == "amd-smi":
                self._driver_ids[node] |= amd_names.driver_ids(found.output)
                if len(order := amd_names.hip_order(found.output)) >= gpus:
                    self._hip_order.setdefault(node, order)
            cards = [card for card in map(_unmasked, printed) if card.key]
            self._in_output[found, node] = _listing(tuple(cards))
            rank, cards = _as_inventory(found, cards, gpus)
            ranked[node][rank] += cards
        self._inventories = {
            node: tuple(_listing(tuple(dict.fromkeys(cards))) for cards in ranks)
            for node, ranks in ranked.items()
        }
        self._resolved: dict[tuple[str, _Listing, str, Card], Card] = {}
        cards = [named_card(text) or Card(uuid=text) for text in declared]
        #: The cards that the tool could see, if the run says so.
        self.declared = [self._complete(nodes[0], c) for c in cards] if len(nodes) == 1 else []

    def card(self, found: FoundOutput, node: str, printed: Card) -> Card:
        tool, listing = found.output.format, self._in_output.get((found, node)) or _listing(())
        if (card := self._resolved.get(key := (tool, listing, node, printed))) is None:
            card = self._resolved[key] = self._resolve(tool, listing, node, _unmasked(printed))
        return card

    def visible(self, node: str) -> list[Card]:
        """The cards that the run declares, else those in its inventory."""
        listings = (listing.indexed() for listing in self._inventories.get(node, ()))
        listed = next(filter(None, listings), [])
        return self.declared or in_order(self._complete(node, card) for card in listed)

    def _resolve(self, tool: str, listing: _Listing, node: str, printed: Card) -> Card:
        """`listing` has the cards that the same output names."""
        position = int(printed.index) if printed.index and printed.index.isdecimal() else -1
        declared = self.declared[position] if 0 <= position < len(self.declared) else None
        if printed in self._driver_ids[node]:
            return self._complete(node, self._driver_ids[node][printed])
        hip_order = self._hip_order.get(node, []) if tool in _HIP_ORDER else []
        if not declared and 0 <= position < len(hip_order):
            return self._complete(node, hip_order[position])
        # gpu-burn's header is `nvidia-smi -L`, but its columns follow CUDA_VISIBLE_DEVICES.
        by_columns = tool == "gpu-burn" and 1 < listing.size == len(self.declared)
        bare = by_columns or not (printed.uuid or printed.bus_id)
        if declared and bare and not tool.startswith(_HOST_ORDER):
            return declared
        listed = listing.complete(printed)
        if listed.uuid and tool == "gpu-burn" and listing.size < self._gpus:
            listed = replace(listed, index=None)  # each card that burns alone is its GPU 0
        return _as_the_host_has_it(self._inventories.get(node, ()), listed, declared)

    def _complete(self, node: str, partial: Card) -> Card:
        return _completed(self._inventories.get(node, ()), partial)


@lru_cache(maxsize=4096)
def _completed(inventory: tuple[_Listing, ...], card: Card) -> Card:
    for listing in inventory:
        card = listing.complete(card)
    return card


@lru_cache(maxsize=4096)
def _as_the_host_has_it(
    inventory: tuple[_Listing, ...], listed: Card, declared: Card | None
) -> Card:
    """A card that is otherwise known takes the host's index, not its tool's."""
    certain = _completed(inventory, Card(listed.uuid, None, listed.bus_id))
    if certain.uuid or certain.index:
        return Card(certain.uuid, certain.index or listed.index, certain.bus_id)
    by_index = _completed(inventory, Card(index=listed.index))
    if listed.bus_id and by_index.bus_id not in (None, listed.bus_id):
        return listed
    card = replace(by_index, bus_id=by_index.bus_id or listed.bus_id)
    return card if card.uuid or not declared else declared


def _unmasked(card: Card) -> Card:
    """Redaction gives every card the same `GPU-xxxx…`, which identifies none of them."""
    return replace(card, uuid=None) if card.uuid and _MASKED.search(card.uuid) else card


def _as_inventory(found: FoundOutput, cards: list[Card], gpus: int) -> tuple[int, list[Card]]:
    """How far an output's identities are trusted for the whole run: lower ranks come first."""
    tool = found.output.format
    cards = [card for card in cards if len(_names(card)) > 1]
    if tool in _CUDA_ORDER or (tool in (*_POSITIONAL, "gpu-burn") and len(cards) < gpus):
        return 2, [replace(card, index=None) for card in cards]
    # Indices shift when a card drops out, so the picture after the run comes last.
    return (2 if found.snapshot == "after" else 1 if tool in _POSITIONAL else 0), cards
