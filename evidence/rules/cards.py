"""Ties observations to nodes and cards. A card is its UUID."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from evidence.hosts import HostNames
from evidence.rules.figures import Card
from evidence.rules.outputs import Output, label_groups
from evidence.runs.description import RunDescription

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
# These tools list every card of the host, whatever CUDA_VISIBLE_DEVICES says.
_HOST_ORDER = ("nvidia-smi", "dcgm", "amd-smi", "rocm-smi")
# These print no index: `gpu` is the position in the file, which `-i` shifts.
_POSITIONAL = ("nvidia-smi-query", "nvidia-smi-xml")
# Its indices are CUDA's, which need not be the host's.
_CUDA_ORDER = ("p2p-bandwidth-latency",)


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
    card = Card()
    if (gpu := labels.get("gpu")) and not _NO_CARD.fullmatch(gpu.strip()):
        card = named_card(gpu) or Card(index=gpu)
    if (uuid := labels.get("uuid")) and not _NO_CARD.fullmatch(uuid.strip()):
        card = replace(card, uuid=(named_card(uuid) or card).uuid or uuid)
    if bus_id := labels.get("bus_id"):
        card = replace(card, bus_id=(named_card(bus_id) or card).bus_id or bus_id)
    return card if card.key else None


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


class _Listing:
    """Identities from some outputs. A name that they give to two cards resolves to neither."""

    def __init__(self, cards: Iterable[Card] = ()) -> None:
        self._cards: dict[tuple[str, str], set[Card]] = defaultdict(set)
        for card in cards:
            for name in _names(card):
                self._cards[name].add(card)

    def complete(self, card: Card) -> Card:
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


def _names(card: Card) -> list[tuple[str, str]]:
    names = (("uuid", card.uuid), ("bus_id", card.bus_id), ("index", card.index))
    return [(kind, text) for kind, text in names if text]


def _only(texts: Iterable[str | None]) -> str | None:
    distinct = set(texts) - {None}
    return distinct.pop() if len(distinct) == 1 else None


class Identities:
    """The nodes and cards of one run."""

    def __init__(
        self, run: RunDescription, nodes: Sequence[str], outputs: Sequence[Output], gpus: int
    ) -> None:
        self._hosts = HostNames(nodes)
        self.run_labels = run.labels
        #: The node whose files these are, if the run names only one.
        self._only = nodes[0] if len(run.hosts) == 1 or len(nodes) == 1 else None
        self._masked: set[str] = set()
        self._in_output: dict[tuple[Output, str], list[Card]] = defaultdict(list)
        for output in outputs:
            for node, card in self._cards_in(output):
                self._in_output[output, node].append(card)
        self._drop_masked_uuids()
        self._own = {key: _Listing(cards) for key, cards in self._in_output.items()}
        ranked: dict[str, list[list[Card]]] = defaultdict(lambda: [[], [], []])
        for (output, node), cards in self._in_output.items():
            rank, cards = _as_inventory(output, cards, gpus)
            ranked[node][rank] += cards
        self._inventories = {node: list(map(_Listing, ranks)) for node, ranks in ranked.items()}
        self._resolved: dict[tuple[Output, str, Card], Card] = {}
        declared = (named_card(text) or Card(uuid=text) for text in run.gpus)
        #: The cards that the tool could see, if the run says so.
        self.declared = [self._complete(nodes[0], c) for c in declared] if len(nodes) == 1 else []

    def node(self, output: Output, printed: str | None) -> str | None:
        """The run's node that an observation is about; None if that cannot be told."""
        printed = printed or output.section.node
        if printed and printed != "localhost":
            return self._hosts.find(printed)
        in_folders = (self._hosts.find(folder) for folder in output.folders)
        return next(filter(None, in_folders), self._only)

    def host(self, printed: str) -> str | None:
        return self._hosts.find(printed)

    def card(self, output: Output, node: str, printed: Card) -> Card:
        key = (output, node, printed)
        if key not in self._resolved:
            self._resolved[key] = self._resolve(output, node, printed)
        return self._resolved[key]

    def visible(self, node: str) -> list[Card]:
        """The cards that the run declares, else those in its inventory."""
        listings = (listing.indexed() for listing in self._inventories.get(node, ()))
        listed = next(filter(None, listings), [])
        return self.declared or in_order(self._complete(node, card) for card in listed)

    def named_in(self, output: Output, node: str) -> list[Card]:
        cards = self._in_output.get((output, node), ())
        return in_order(self.card(output, node, card) for card in cards)

    def _resolve(self, output: Output, node: str, printed: Card) -> Card:
        tool = output.section.format
        if printed.uuid in self._masked:
            printed = replace(printed, uuid=None)
        position = int(printed.index) if printed.index and printed.index.isdecimal() else -1
        declared = self.declared[position] if 0 <= position < len(self.declared) else None
        # gpu-burn's header is `nvidia-smi -L`, but its columns follow CUDA_VISIBLE_DEVICES.
        bare = tool == "gpu-burn" or not (printed.uuid or printed.bus_id)
        if declared and bare and not tool.startswith(_HOST_ORDER):
            return declared
        own = self._own.get((output, node), _Listing()).complete(printed)
        # A card that is otherwise known takes the host's index, not this tool's.
        certain = self._complete(node, replace(own, index=None))
        if certain.uuid or certain.index:
            return replace(certain, index=certain.index or own.index)
        by_index = self._complete(node, Card(index=own.index))
        if own.bus_id and by_index.bus_id not in (None, own.bus_id):
            return own
        card = replace(by_index, bus_id=by_index.bus_id or own.bus_id)
        return card if card.uuid or not declared else declared

    def _complete(self, node: str, card: Card) -> Card:
        for listing in self._inventories.get(node, ()):
            card = listing.complete(card)
        return card

    def _cards_in(self, output: Output) -> Iterator[tuple[str, Card]]:
        seen = set()
        for batch in output.section.batches:
            if not batch.labels.keys() & CARD_LABELS:
                continue
            for labels, rows in label_groups(batch, ("node", *CARD_LABELS)):
                if batch.metric == "gpu.uuid" and isinstance(batch.values[rows[0]], str):
                    labels["uuid"] = batch.values[rows[0]]
                node, card = self.node(output, labels.get("node")), printed_card(labels)
                if node and card and (node, card) not in seen:
                    seen.add((node, card))
                    yield node, card

    def _drop_masked_uuids(self) -> None:
        """Redaction gives every card the same `GPU-xxxx…`, which identifies none of them."""
        for cards in self._in_output.values():
            self._masked |= {
                c.uuid for c in cards if c.uuid and re.search(r"xxx|\*|<", c.uuid.lower())
            }
        for key, cards in self._in_output.items():
            unmasked = (replace(c, uuid=None) if c.uuid in self._masked else c for c in cards)
            self._in_output[key] = [card for card in unmasked if card.key]


def _as_inventory(output: Output, cards: list[Card], gpus: int) -> tuple[int, list[Card]]:
    """How far an output's identities are trusted for the whole run: lower ranks come first."""
    tool = output.section.format
    cards = [card for card in cards if len(_names(card)) > 1]
    if tool in _CUDA_ORDER or (tool in _POSITIONAL and len(cards) < gpus):
        return 2, [replace(card, index=None) for card in cards]
    # Indices shift when a card drops out, so the picture after the run comes last.
    return (2 if output.snapshot == "after" else 1 if tool in _POSITIONAL else 0), cards
