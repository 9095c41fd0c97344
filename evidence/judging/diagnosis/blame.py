"""What the tests prove, whoever chose them and in whatever order. In doubt, nothing is named."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from evidence.judging.diagnosis.outcomes import Cluster, Test
from evidence.judging.diagnosis.results import Kind, Outcome

#: Fewer bad tests might be noise. A node whose fault comes and goes might pass for a path.
PROOFS, PROOFS_OF_A_PATH = 3, 5
Names = frozenset[str]


@dataclass(frozen=True)
class Blamed:
    kind: Kind
    #: The node, the nodes behind the uplink, or those at each end of the path.
    sides: tuple[Names, ...]
    #: The places of the bad tests that prove it.
    proofs: tuple[int, ...]
    #: It also did well.
    comes_and_goes: bool = False

    def explains(self, nodes: Names) -> bool:
        """Whether a test of these nodes had to go through it."""
        if self.kind is Kind.UPLINK and nodes <= self.sides[0]:
            return False
        return not any(map(nodes.isdisjoint, self.sides))

    def accounts_for(self, test: Test, tests: Sequence[Test]) -> bool:
        """What is only known to be slow accounts for no crash, hang or wrong result."""
        breaks_down = sum(tests[at].outcome is not Outcome.SLOW for at in self.proofs) > 1
        is_its_kind = breaks_down or test.outcome is Outcome.SLOW
        return test.outcome.is_bad and is_its_kind and self.explains(test.nodes)


def blamed(cluster: Cluster, tests: Sequence[Test]) -> list[Blamed]:
    """The run that began the search is among the tests."""
    evidence = _Evidence(cluster, tests)
    for find in (evidence.nodes_alone, evidence.nodes, evidence.uplinks, evidence.paths):
        # What one explains is not held against the next.
        while found := next(find(), None):
            evidence.found.append(found)
    return evidence.found


def blamed_for_good(cluster: Cluster, tests: Sequence[Test], ends: Collection[int]) -> list[Blamed]:
    """Also what was proved when the search came to an end, since later luck mends nothing.

    That was after as many tests as `ends` has, and when all but the culprits did well together.
    """
    found = {one.sides: one for one in blamed(cluster, tests)}
    for count, last in enumerate(tests[:-1], 1):
        is_most = last.outcome is Outcome.GOOD and len(last.nodes) > len(cluster.nodes) / 2
        if count in ends or is_most:
            then = blamed(cluster, tests[:count])
            rests = (cluster.nodes.difference(*(one.sides[at] for one in then)) for at in (0, -1))
            if count in ends or last.nodes in rests:
                found = {one.sides: one for one in then} | found
    return list(found.values())


def _outweighs(bad_pairs: Sequence[Names], well: int) -> bool:
    """With more than one partner, and twice more for each time that it did well."""
    return len(bad_pairs) >= PROOFS + 2 * well and len(set(bad_pairs)) > 1


class _Evidence:
    def __init__(self, cluster: Cluster, tests: Sequence[Test]) -> None:
        self._cluster, self._tests = cluster, tests
        self._racks = [cluster.racks(test.nodes) for test in tests]
        self._good = [at for at, test in enumerate(tests) if test.outcome is Outcome.GOOD]
        self._rack_sizes = Counter(cluster.rack_of.get(node, "") for node in cluster.nodes)
        self.found: list[Blamed] = []

    def _unexplained(self) -> list[int]:
        return [
            at
            for at, test in enumerate(self._tests)
            if test.outcome.is_bad and not any(one.explains(test.nodes) for one in self.found)
        ]

    def _nodes(self, at: int) -> Names:
        return self._tests[at].nodes

    def _uplinks(self, at: int) -> Names:
        return self._racks[at] if len(self._racks[at]) > 1 else frozenset()

    def _with_good_partners(
        self, bad: Sequence[int], members: Callable[[int], Names]
    ) -> Iterator[tuple[str, list[int]]]:
        """Each node or rack, with its bad tests beside one partner that does well without it."""
        good = [own for own in map(members, self._good) if len(own) > 1]
        pairs = [at for at in bad if len(members(at)) == 2]
        counts = Counter(one for at in pairs for one in members(at))
        # The partner of several faults that come and go has more to its credit than they have.
        for one in sorted(counts, key=lambda one: (sum(one in g for g in good) - counts[one], one)):
            partners = frozenset().union(*(own for own in good if one not in own))
            yield one, [at for at in pairs if one in members(at) and members(at) & partners]

    def nodes_alone(self) -> Iterator[Blamed]:
        alone = [at for at in self._unexplained() if len(self._nodes(at)) == 1]
        good = {self._nodes(at) for at in self._good if len(self._nodes(at)) == 1}
        for node in dict.fromkeys(map(self._nodes, alone)):
            proofs = tuple(at for at in alone if self._nodes(at) == node)
            if len(proofs) >= PROOFS and good - {node}:
                yield Blamed(Kind.NODE, (node,), proofs, node in good)

    def nodes(self) -> Iterator[Blamed]:
        sound = {rack for at in self._good for rack in self._uplinks(at)}
        for node, proofs in self._with_good_partners(self._unexplained(), self._nodes):
            well = sum(node in own and len(own) == 2 for own in map(self._nodes, self._good))
            stark = {self._nodes(at) for at in proofs if self._tests[at].is_stark}
            is_steady = _outweighs([self._nodes(at) for at in proofs], well)
            if len(stark) < PROOFS and not (
                is_steady and self._had_a_rack_mate(node, proofs, well)
            ):
                continue
            shared = frozenset.intersection(*map(self._uplinks, proofs)) - sound
            # A node that has a rack to itself cannot be told from its uplink.
            if all(self._rack_sizes[rack] == 1 for rack in shared):
                yield Blamed(Kind.NODE, (frozenset([node]),), tuple(proofs), well > 1)

    def _had_a_rack_mate(self, node: str, proofs: Sequence[int], well: int) -> bool:
        """Where the plan names no rack, it takes a neighbour on each side to be sure of one."""
        names = self._cluster.names
        if node in self._cluster.rack_of or all(self._tests[at].is_stark for at in proofs):
            return True
        met = frozenset().union(*map(self._nodes, proofs))
        place = names.index(node)
        sides = names[max(place - 2, 0) : place], names[place + 1 : place + 3]
        return not well and all(not own or not met.isdisjoint(own) for own in sides)

    def uplinks(self) -> Iterator[Blamed]:
        unexplained = self._unexplained()
        sound = {node for at in self._good if len(own := self._nodes(at)) > 1 for node in own}
        # Two nodes may send too little to show it.
        loaded = [at for at in range(len(self._tests)) if len(self._nodes(at)) > 2]
        bad = [at for at in unexplained if at in loaded and self._nodes(at) <= sound]
        for rack, proofs in self._with_good_partners(bad, self._uplinks):
            well = sum(rack in self._uplinks(at) for at in self._good if at in loaded)
            within = [self._nodes(at) for at in self._good if self._racks[at] == {rack}]
            # A bad node would have shown within the rack too.
            proofs = [
                at
                for at in proofs
                if all(
                    sum(n in own for own in within) > 1 for n in self._nodes(at) & self._in(rack)
                )
            ]
            is_ill = any(
                self._racks[at] == {rack} and self._tests[at].is_stark for at in unexplained
            )
            if rack and not is_ill and _outweighs([self._racks[at] for at in proofs], well):
                yield Blamed(Kind.UPLINK, (self._in(rack),), tuple(proofs))

    def _in(self, rack: str) -> Names:
        return frozenset(n for n in self._cluster.names if self._cluster.rack_of.get(n) == rack)

    def paths(self) -> Iterator[Blamed]:
        """A group that always does badly, though each of its halves always does well."""
        bad = self._unexplained()
        good = [self._nodes(at) for at in self._good]
        within_the_bound = [self._nodes(at) for at in self._good if not self._misses_the_bound(at)]
        for group in sorted(dict.fromkeys(map(self._nodes, bad)), key=len):
            proofs = [at for at in bad if self._nodes(at) == group]
            if len(proofs) < PROOFS_OF_A_PATH or group in good:
                continue
            halves = [frozenset([min(group)])] if len(group) == 2 else good
            for first in (half for half in halves if half < group):
                sides = first, group - first
                well = [sum(own & group == side for own in within_the_bound) for side in sides]
                is_ill = any(
                    self._nodes(at) <= side
                    for at in bad
                    for side in sides
                    if self._tests[at].is_stark
                )
                often = [sum(own & group == side for own in good) for side in sides]
                is_proved = min(often) >= PROOFS_OF_A_PATH - 1 and min(well) >= PROOFS
                if is_proved and not is_ill and all(map(self._is_no_detour, proofs)):
                    yield Blamed(Kind.PATH, tuple(sorted(sides, key=min)), tuple(proofs))

    def _misses_the_bound(self, at: int) -> bool:
        return (self._cluster.of_the_bound(self._tests[at]) or 1) < 1

    def _is_no_detour(self, at: int) -> bool:
        """A healthy path through more switches is slower than others, but within the bound."""
        reached = self._cluster.of_the_bound(self._tests[at])
        return self._tests[at].outcome is not Outcome.SLOW or reached is None or reached < 1
