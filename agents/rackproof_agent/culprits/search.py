"""Chooses the next tests from those so far. It runs nothing, and remembers nothing else.

Each turn walks the whole search again. So it goes on from any point at which it was stopped, and
follows an outcome that later tests have changed. The conclusion on record is the portal's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from rackproof_agent.culprits.layout import Group, Layout
from rackproof_agent.culprits.results import Result, Results, Waiting, for_each
from rackproof_agent.culprits.suspects import PROOFS, Standing, Suspects

#: The worst groups are followed to their end first, in case the tests run out.
_GROUPS_AT_ONCE = 6
#: A group this small is not halved: a test of one node would not use the network.
_SMALL = 3
#: A node whose fault comes and goes would pass for a bad path on fewer.
_PROOFS_OF_A_PATH = 5


class Turn(NamedTuple):
    #: They share no node. None are left when the search is over.
    groups: list[Group]
    #: The nodes that it has come to suspect, or whose uplink it has.
    suspects: Group
    #: It wanted more tests than it may make.
    is_cut_short: bool


def usual_limit(nodes: int) -> int:
    return max(round(5 * math.sqrt(nodes)), 80)


def next_turn(layout: Layout, results: Sequence[Result], most_tests: int) -> Turn:
    walk = _Walk(layout, results)
    with suppress(Waiting):
        walk.search()
    groups: list[Group] = []
    busy: set[str] = set()
    for group in walk.results.wanted:
        if busy.isdisjoint(group):
            groups.append(group)
            busy.update(group)
    room = max(most_tests - len(results), 0)
    return Turn(groups[:room], layout.group(walk.aside), bool(groups) and not room)


class _Walk:
    def __init__(self, layout: Layout, results: Sequence[Result]) -> None:
        self._layout = layout
        self.results = Results(layout, results)
        self._suspects = Suspects(layout, self.results)
        #: The nodes that are left out when the rest is tested.
        self.aside: set[str] = set()

    def search(self) -> None:
        nodes, first = self._layout.nodes, self.results.first_groups
        if len(nodes) <= _SMALL:
            self._narrow(nodes)
            return
        made = self.results.all
        if len(made) >= len(first) + 2 * _GROUPS_AT_ONCE and not any(
            r.has_ended_well for r in made
        ):
            # The command works nowhere, or only on the whole cluster.
            return
        untested = (group for group in first if len(group) > 1 and not self.results.of(group))
        for_each(untested, self.results.need)
        for_each(sorted(first, key=self.results.lowest_share), self._look_at, _GROUPS_AT_ONCE)
        # One culprit hides the next, so the rest must do well together.
        while len(rest := self._without_aside(nodes)) > 1:
            if self.aside and not self.results.is_suspect(rest):
                return
            if not self._finds_more(rest):
                return

    def _finds_more(self, rest: Group) -> bool:
        before = len(self.aside)
        for step in (self._try_uplinks, self._try_good_groups, self._narrow):
            step(rest)
            if len(self.aside) > before:
                return True
        return False

    def _without_aside(self, group: Group) -> Group:
        return tuple(node for node in group if node not in self.aside)

    def _look_at(self, group: Group, times: int = 1) -> None:
        if len(group) == 1:
            self._try_node(group[0], times)
        elif self.results.is_suspect(group, times):
            self._narrow(group)

    def _try_node(self, node: str, times: int) -> None:
        if len(self._layout.nodes) == 2:
            if self.results.is_suspect((node,), times):
                self.results.need((node,), PROOFS)
                self.aside.add(node)
        elif self._suspects.of_node(node, self.aside, times) is not Standing.GOOD:
            self.aside.add(node)

    def _parts(self, group: Group) -> Sequence[Group]:
        return [(node,) for node in group] if len(group) <= _SMALL else self._layout.halves(group)

    def _narrow(self, group: Group) -> None:
        """While its parts do well, they and it are tested again: a fault may come and go."""
        results, parts = self.results, self._parts(group)
        for times in range(1, _PROOFS_OF_A_PATH + 1):
            for_each(parts, partial(self._look_at, times=times))
            if not self.aside.isdisjoint(group) or self._may_be_a_detour(group):
                return
            if times == _PROOFS_OF_A_PATH or self._comes_and_goes(group):
                continue
            if group == self._layout.nodes:
                # The run that began the search was its first test.
                results.need(group, times)
            elif not results.is_suspect(group, times + 1):
                return
        for_each(parts, partial(self._try_uplink_of, group))
        own = results.of(group)
        if self.aside.isdisjoint(group) and own and all(one.is_bad for one in own):
            # The path between its parts is at fault, so only one of them may stay with the rest.
            self.aside.update(parts[0])

    def _may_be_a_detour(self, group: Group) -> bool:
        """It may span racks that the plan does not name, and be a little slower for that."""
        own = self.results.of(group)
        has_racks = any(self._layout.racks)
        is_large = len(group) > len(self._layout.nodes) / 2
        return bool(own) and not (has_racks or is_large or any(one.is_stark for one in own))

    def _comes_and_goes(self, group: Group) -> bool:
        own = self.results.of(group)
        was_bad = group == self._layout.nodes or any(one.is_stark for one in own)
        return was_bad and not all(one.is_bad for one in own)

    def _try_uplink_of(self, group: Group, part: Group) -> None:
        """A part that lies in one rack has not used its uplink."""
        racks = list(self._layout.by_rack(part))
        if len(racks) > 1 or len(self._layout.by_rack(group)) == 1:
            return
        if self._suspects.of_uplink(racks[0], self.aside) is Standing.BAD:
            self.aside.update(self._layout.racks[racks[0]])

    def _try_uplinks(self, rest: Group) -> None:
        """Racks in pairs, but for those that were in a good first group with another."""
        layout = self._layout
        racks = layout.by_rack(rest)
        if len(racks) < 3:
            return
        joined = [layout.by_rack(g) for g in self.results.first_groups if self.aside.isdisjoint(g)]
        tried = {rack for own in joined if len(own) > 1 for rack in own}
        untried = sorted((rack for rack in racks if rack not in tried), key=lambda r: len(racks[r]))
        if len(untried) % 2:
            others = (rack for rack in racks if rack != untried[0])
            untried.insert(0, max(others, key=lambda rack: len(racks[rack])))
        for_each(map(layout.crossings(rest), untried[::2], untried[1::2]), self._look_at)

    def _try_good_groups(self, _: Group) -> None:
        """First groups that are all equally slow look good, but their parts do not."""
        for group in self.results.first_groups:
            if self.aside.isdisjoint(group):
                for_each(self._parts(group), self._look_at)
                if self.aside.isdisjoint(group):
                    return
