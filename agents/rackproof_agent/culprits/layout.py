"""Where a stage's nodes stand, and the groups that can be made of them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

Group = tuple[str, ...]
#: With this many groups of one size, five bad nodes still leave some to compare with.
_FEWEST_FIRST_GROUPS, _MOST_FIRST_GROUPS = 8, 32


class Layout:
    """Nodes that the plan puts in no rack are taken to share one."""

    def __init__(
        self, nodes: Sequence[str], racks: Mapping[str, str], partitions: Mapping[str, str]
    ) -> None:
        self.rack_of = {node: racks.get(node, "") for node in nodes}
        self.partition_of = {node: partitions.get(node, "") for node in nodes}
        neighbours: dict[tuple[str, str], list[str]] = {}
        for node in sorted(nodes, key=self.partition_of.__getitem__):
            neighbours.setdefault(self._place(node), []).append(node)
        self.nodes: Group = tuple(node for own in neighbours.values() for node in own)
        self.position = {node: number for number, node in enumerate(self.nodes)}
        self.racks = self.by_rack(self.nodes)

    def _place(self, node: str) -> tuple[str, str]:
        return self.partition_of[node], self.rack_of[node]

    def group(self, nodes: Iterable[str]) -> Group:
        return tuple(sorted(nodes, key=self.position.__getitem__))

    def by_rack(self, group: Group) -> dict[str, Group]:
        found: dict[str, list[str]] = {}
        for node in group:
            found.setdefault(self.rack_of[node], []).append(node)
        return {rack: tuple(own) for rack, own in found.items()}

    def shape(self, group: Group) -> tuple[int, int, frozenset[str]]:
        """Healthy groups of one shape give one figure. The portal compares them by the same."""
        racks = {self.rack_of[node] for node in group}
        return len(group), len(racks), frozenset(self.partition_of[node] for node in group)

    def halves(self, group: Group) -> tuple[Group, Group]:
        """No rack is cut while there are several."""
        racks = list(self.by_rack(group).values())
        if len(racks) == 1:
            return group[: len(group) // 2], group[len(group) // 2 :]
        first, second = racks[: len(racks) // 2], racks[len(racks) // 2 :]
        return self.group(sum(first, ())), self.group(sum(second, ()))

    def first_groups(self) -> list[Group]:
        """A rack each. Small racks are joined and large ones cut, to keep the tests few."""
        count = round(math.sqrt(len(self.nodes)))
        count = min(max(count, _FEWEST_FIRST_GROUPS), _MOST_FIRST_GROUPS)
        size = max(len(self.nodes) // count, 2)
        groups: list[Group] = []
        may_join = None
        for (partition, _), nodes in groupby(self.nodes, self._place):
            rack = tuple(nodes)
            if may_join == partition and len(groups[-1]) + len(rack) / 2 <= size:
                groups[-1] += rack
            else:
                groups += self._cut(rack, 1.5 * size)
                may_join = partition if len(rack) < size else None
        return groups

    def _cut(self, group: Group, most: float) -> Iterator[Group]:
        if len(group) <= most:
            yield group
        else:
            for half in self.halves(group):
                yield from self._cut(half, most)

    def crossings(self, nodes: Group) -> Callable[[str, str], Group]:
        """Joins two racks of these nodes, with as many from each as nearly all racks have."""
        racks = self.by_rack(nodes)
        largest = max(map(len, racks.values()))
        usual = min(len(own) for own in racks.values() if len(own) > largest / 2)

        def crossing(first: str, second: str) -> Group:
            size = min(usual, len(racks[first]), len(racks[second]))
            return self.group(racks[first][:size] + racks[second][:size])

        return crossing

    def twin(self, group: Group, among: Collection[str]) -> Group | None:
        """Other nodes in the same shape. If it loads uplinks, they are in other racks too."""
        own_racks = self.by_rack(group)
        taken = set(own_racks) if len(own_racks) > 1 and len(group) > 2 else set()
        free: dict[tuple[str, str], list[str]] = {}
        for node in self.group(set(among).difference(group)):
            free.setdefault(self._place(node), []).append(node)
        found: list[str] = []
        for (partition, _), count in Counter(map(self._place, group)).most_common():
            for (other_partition, rack), nodes in free.items():
                if other_partition == partition and rack not in taken and len(nodes) >= count:
                    found += nodes[:count]
                    taken.add(rack)
                    break
        twin = self.group(found)
        return twin if self.shape(twin) == self.shape(group) else None
