"""A packing list, held against the serial numbers that the tools found."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from evidence.hosts import HostNames, name_some
from evidence.runs.record import Repair, RepairedPart
from evidence.serials.comparison import Comparison, Line, Standing
from evidence.serials.inventory import Inventory, Sighting
from evidence.serials.packing_list import Listed
from evidence.serials.repairs import new_part, repair_name
from evidence.serials.spelling import Kind, rounded_range, serial_key

_PLURALS = {Kind.SERVER: "servers", Kind.CARD: "cards", Kind.DISK: "disks"}


def compare(
    items: Sequence[Listed],
    inventory: Inventory,
    repairs: Sequence[Repair],
    *,
    undelivered: Collection[str] = (),
    left_out: Collection[str] = (),
) -> Comparison:
    """Only a whole serial, in the one node that the list means, is matched.

    What concerns only `undelivered` nodes is no difference yet. The `left_out` get no lines.
    """
    matcher = _Matcher(items, inventory, repairs)
    # Whole serials go first, so that a rounded one accounts for none that they name.
    in_turn = sorted(items, key=matcher.is_rounded)
    listed = [(matcher.line_of(item), matcher.kind_of(item)) for item in in_turn]
    lines = []
    for line, nodes in _paired([*listed, *matcher.unlisted()], inventory):
        if all(node in left_out for node in nodes):
            continue
        if all(node in undelivered for node in nodes):
            so_far = f"So far: {line.standing.words.lower()}. {line.why}".strip()
            why = "" if line.standing is Standing.UNTOLD else so_far
            lines.append(replace(line, standing=Standing.NOT_DELIVERED, why=why))
        else:
            lines.append(line)
    ranks = {standing: rank for rank, standing in enumerate(Standing)}
    order = {node: place for place, node in enumerate(inventory.nodes)}
    lines.sort(key=lambda line: (ranks[line.standing], order.get(line.node, len(order))))
    found = {one.kind for one in inventory.sightings} - matcher.listed_kinds
    not_compared = [words for kind, words in _PLURALS.items() if kind in found]
    counts = dict(Counter(line.standing for line in lines))
    return Comparison(lines, counts, not_compared, is_of_a_part=bool(undelivered or left_out))


def _paired(
    lines: Sequence[tuple[Line, Kind]], inventory: Inventory
) -> Iterator[tuple[Line, set[str]]]:
    """A server's only missing part and only unlisted one of a kind are one difference.

    Each line comes with the nodes that it concerns: where it is listed, and where it was found.
    """
    alike: dict[tuple[Standing, str, Kind], list[Line]] = defaultdict(list)
    for line, kind in lines:
        alike[line.standing, line.node, kind].append(line)
    for line, kind in lines:
        missing = alike[Standing.NOT_FOUND, line.node, kind]
        unlisted = alike[Standing.NOT_LISTED, line.node, kind]
        is_paired = len(missing) == len(unlisted) == 1
        if is_paired and line is missing[0]:
            (found,) = unlisted
            why = f"{found.node} has {found.serial} instead, which is not listed. {line.why}"
            pair = replace(line, standing=Standing.DIFFERS, part=found.part, why=why, run=found.run)
            yield pair, {line.node}
        elif not (is_paired and line is unlisted[0]):
            yield line, {line.node, *(one.node for one in inventory.holders_of(line.serial))}


class _Server(NamedTuple):
    """A server as one sheet speaks of it. Each rack's sheet may have its own "Server 1"."""

    sheet: str
    label: str


def _server_of(item: Listed) -> _Server | None:
    is_whole = item.chassis and not rounded_range(item.chassis)
    label = item.host or (serial_key(item.chassis) if is_whole else "")
    if not label and item.is_in_a_servers_row:
        label = item.place
    return _Server(item.sheet, label) if label else None


class _Matcher:
    def __init__(
        self, items: Sequence[Listed], inventory: Inventory, repairs: Sequence[Repair]
    ) -> None:
        self._inventory, self._hosts = inventory, HostNames(inventory.nodes)
        parts = [
            (one, part) for one in sorted(repairs, key=lambda one: one.at) for part in one.parts
        ]
        self._taken_out = {serial_key(p.serial_out): (one, p) for one, p in parts if p.serial_out}
        self._put_in = {(one.node, serial_key(p.serial_in)): one for one, p in parts if p.serial_in}
        #: What other parts of the same name turned out to be.
        self._kinds = {
            item.part: seen.kind for item in items for seen in inventory.history_of(item.serial)
        }
        self.listed_kinds = set(map(self.kind_of, items))
        self._nodes = self._nodes_of_servers(items)
        self._first: dict[str, Listed] = {}
        self._accounted_for = {serial_key(item.serial) for item in items}
        self._incomplete = {
            kind: [node for node in inventory.nodes if not inventory.complete_at(node, kind)]
            for kind in Kind
        }
        self._numbers: dict[str, list[tuple[int, Kind]]] = defaultdict(list)
        for one in inventory.sightings:
            if one.is_present and one.key.isdecimal() and one.key not in self._accounted_for:
                for node in (one.node, ""):
                    self._numbers[node].append((int(one.key), one.kind))
        for numbers in self._numbers.values():
            numbers.sort()

    def kind_of(self, item: Listed) -> Kind:
        if seen := self._inventory.history_of(item.serial):
            return seen[0].kind
        unnamed = Kind.OTHER if item.part else Kind.CARD
        return self._kinds.get(item.part) or item.kind or unnamed

    def _nodes_of_servers(self, items: Sequence[Listed]) -> dict[_Server | None, str]:
        """A listed server is the node of its name, of its serial, or with most of its parts."""
        nodes: dict[_Server | None, str] = {}
        votes: Counter[tuple[_Server, str]] = Counter()
        taken = set()
        for item in items:
            if (server := _server_of(item)) is None:
                continue
            housings = self._inventory.holders_of(item.chassis)
            node = self._hosts.find(item.host) or (housings[0].node if len(housings) == 1 else None)
            if node:
                taken.add((item.sheet, nodes.setdefault(server, node)))
            else:
                votes.update((server, one.node) for one in self._inventory.holders_of(item.serial))
        for (server, node), _ in votes.most_common():
            if server not in nodes and (server.sheet, node) not in taken:
                nodes[server] = node
                taken.add((server.sheet, node))
        return nodes

    def is_rounded(self, item: Listed) -> bool:
        return bool(rounded_range(item.serial)) and not self._inventory.history_of(item.serial)

    def line_of(self, item: Listed) -> Line:
        node = self._nodes.get(_server_of(item), "")
        seen = self._inventory.history_of(item.serial)
        standing, why = self._standing(item, node)
        last = seen[-1] if seen else None
        part = last.part if last and standing is Standing.MATCHED else item.part or "Not named"
        where = node or (last.node if last else item.host)
        return Line(
            standing, item.serial, part, where, why, item.place, last.last_run if last else ""
        )

    def _standing(self, item: Listed, node: str) -> tuple[Standing, str]:
        key, kind = serial_key(item.serial), self.kind_of(item)
        if self.is_rounded(item):
            if self._takes_a_number(item, node, kind) or self._unknowable(node, kind):
                return Standing.UNTOLD, (
                    "The spreadsheet rounded this serial. Ask for the list with serials as text."
                )
            return (
                Standing.NOT_FOUND,
                "The spreadsheet rounded this serial, and none that was found fits it.",
            )
        if (first := self._first.setdefault(key, item)) is not item:
            return (
                Standing.TWICE,
                f"It is also in {first.place}."
                if first.place != item.place
                else "Its row has it twice.",
            )
        holders = self._inventory.holders_of(item.serial)
        if key in self._taken_out:
            repair, part = self._taken_out[key]
            if all(one.last_seen <= repair.at for one in holders):
                return self._of_a_repaired_part(repair, part, kind)
        if holders:
            return self._of_a_found_part(item, node, holders)
        if seen := self._inventory.history_of(item.serial):
            last = seen[-1]
            return Standing.NOT_FOUND, f"It was in {last.node}, but a later run no longer shows it."
        if why := self._unknowable(node, kind):
            return Standing.UNTOLD, why
        return Standing.NOT_FOUND, "No server reports this serial."

    def _of_a_repaired_part(
        self, repair: Repair, part: RepairedPart, kind: Kind
    ) -> tuple[Standing, str]:
        taken_out = f"Taken out in {repair_name(repair)}."
        if (new := new_part(self._inventory, repair, part)) and new.is_present:
            self._accounted_for.add(new.key)
            return Standing.REPLACED, f"{taken_out} {new.serial} took its place."
        if (new.key if new else serial_key(part.serial_in)) in self._taken_out:
            return Standing.REPLACED, f"{taken_out} Its successor was replaced in turn."
        looked = self._inventory.complete_at(repair.node, kind)
        if looked and looked > repair.at:
            return Standing.NOT_FOUND, f"{taken_out} The node does not show its replacement."
        return Standing.REPLACED, f"{taken_out} No run has shown its replacement yet."

    def _of_a_found_part(
        self, item: Listed, node: str, holders: Sequence[Sighting]
    ) -> tuple[Standing, str]:
        found = holders[-1]
        if len(holders) > 1:
            return Standing.ELSEWHERE, f"{name_some([h.node for h in holders])} each report it."
        if node == found.node or _server_of(item) is None:
            return Standing.MATCHED, ""
        if repair := self._put_in.get((found.node, found.key)):
            return Standing.REPLACED, f"Put in by {repair_name(repair)}."
        return Standing.ELSEWHERE, f"It was found in {found.node}, as {found.part.lower()}."

    def _unknowable(self, node: str, kind: Kind) -> str:
        """Why a part that was not found may yet be there."""
        if kind is Kind.OTHER:
            return "No tool reports the serials of such parts. Check it by eye."
        lacking = self._incomplete[kind]
        if node:
            lacking = [] if self._inventory.complete_at(node, kind) else [node]
        if lacking or not self._inventory.nodes:
            nodes = name_some(lacking, 3) or "the nodes"
            return f"No run has shown all the {kind} serials of {nodes} yet."
        return ""

    def _takes_a_number(self, item: Listed, node: str, kind: Kind) -> bool:
        """Sets aside one found serial that this rounded one may stand for."""
        fitting, numbers = rounded_range(item.serial), self._numbers[node]
        assert fitting
        at = bisect_left(numbers, fitting.start, key=lambda one: one[0])
        while at < len(numbers) and numbers[at][0] in fitting:
            number, own_kind = numbers[at]
            if own_kind is not kind and kind is not Kind.OTHER:
                at += 1
                continue
            del numbers[at]
            if str(number) not in self._accounted_for:
                self._accounted_for.add(str(number))
                return True
        return False

    def unlisted(self) -> Iterator[tuple[Line, Kind]]:
        for one in self._inventory.sightings:
            if (
                one.is_present
                and one.kind in self.listed_kinds
                and one.key not in self._accounted_for
            ):
                standing, why = Standing.NOT_LISTED, ""
                if repair := self._put_in.get((one.node, one.key)):
                    standing, why = Standing.REPLACED, f"Put in by {repair_name(repair)}."
                yield (
                    Line(standing, one.serial, one.part, one.node, why, run=one.last_run),
                    one.kind,
                )
