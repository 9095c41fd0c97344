"""Tests one node, or one rack's uplink, against others that are known to be good."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from enum import Enum
from typing import NamedTuple

from rackproof_agent.culprits.layout import Group, Layout
from rackproof_agent.culprits.results import MOST_NOT_RUN, Outcome, Result, Results, for_each

#: The portal names nothing on fewer bad tests.
PROOFS = 3
_MOST_MEETINGS = 10


class Standing(Enum):
    GOOD = "good"
    BAD = "bad"
    UNKNOWN = "unknown"


class _Meeting(NamedTuple):
    partner: str
    result: Result


class Suspects:
    def __init__(self, layout: Layout, results: Results) -> None:
        self._layout, self._results = layout, results
        self._good_groups = [
            one.nodes for one in results.all if one.is_plainly_good and len(one.nodes) > 1
        ]
        self._pairs = [one for one in results.all if len(one.nodes) == 2]
        self._racks_of = {one.nodes: list(layout.by_rack(one.nodes)) for one in results.all}

    def of_node(self, node: str, aside: Collection[str], times: int) -> Standing:
        """`aside` are no partners, and a good node must do well `times` times."""
        layout, rack = self._layout, self._layout.rack_of[node]
        good = {other for group in self._good_groups if node not in group for other in group}
        good.difference_update(aside)
        meetings = [_Meeting(_other(r.nodes, node), r) for r in self._pairs if node in r.nodes]
        mates = set(layout.racks[rack]) - {node}
        with_good = [one for one in meetings if one.partner in good]
        tried = [one.result for one in with_good]
        if mates and good.isdisjoint(mates) and tried and all(r.is_plainly_bad for r in tried):
            # While none of its rack does well, the fault may be the rack's.
            return Standing.UNKNOWN

        if len({one.partner for one in with_good if one.result.is_stark}) >= PROOFS:
            return Standing.BAD
        has_done_well = sum(one.result.is_plainly_good for one in meetings) >= times
        if not rack and has_done_well and not any(result.is_stark for result in tried):
            # Its slow tests may have crossed between racks that the plan does not name.
            return Standing.GOOD

        def is_after(other: str) -> bool:
            return layout.position[other] > layout.position[node]

        def next_pair() -> Group | None:
            met = Counter(one.partner for one in meetings)
            racks_met = Counter(layout.rack_of[other] for other in met if other not in mates)
            bad_sides = Counter(is_after(one.partner) for one in with_good if one.result.is_bad)
            busy = {other for group in self._results.wanted for other in group}
            in_bad_pairs = {other for one in self._pairs if one.is_bad for other in one.nodes}
            partner = min(
                good or {other for other in layout.nodes if other != node and not met[other]},
                key=lambda other: (
                    layout.partition_of[other] != layout.partition_of[node],
                    # One of its own rack may be met twice, since no uplink lies between them.
                    met[other] if other in mates else met[other] + 1.5,
                    racks_met[layout.rack_of[other]],
                    # Where the plan names no racks, a neighbour on one side most likely shares one.
                    0 if rack else bad_sides[is_after(other)],
                    bool(rack) and (other in in_bad_pairs or other in busy),
                    abs(layout.position[other] - layout.position[node]),
                    other,
                ),
                default=None,
            )
            return layout.group((node, partner)) if partner else None

        return self._standing(meetings, good, next_pair, times)

    def of_uplink(self, rack: str, aside: Collection[str]) -> Standing:
        layout = self._layout
        rest = tuple(node for node in layout.nodes if node not in aside)
        racks = layout.by_rack(rest)
        if len(racks) < 3 or rack not in racks:
            return Standing.UNKNOWN
        crossings = [self._racks_of[group] for group in self._good_groups]
        good = {other for own in crossings if len(own) > 1 and rack not in own for other in own}
        meetings = [
            _Meeting(_other(own, rack), one)
            for one in self._results.all
            if len(own := self._racks_of[one.nodes]) == 2 and rack in own
            if len(one.nodes) > 2 and not any(node in aside for node in one.nodes)
        ]

        def next_pair() -> Group:
            met, order = Counter(one.partner for one in meetings), list(racks)
            partner = min(
                (other for other in racks if other != rack),
                key=lambda other: (
                    met[other],
                    other not in good,
                    len(racks[other]) < len(racks[rack]) / 2,
                    abs(order.index(other) - order.index(rack)),
                ),
            )
            return layout.crossings(rest)(rack, partner)

        return self._standing(meetings, good, next_pair, 1)

    def _standing(
        self,
        meetings: Sequence[_Meeting],
        good: Collection[str],
        next_pair: Callable[[], Group | None],
        times: int,
    ) -> Standing:
        for_each((one.result.nodes for one in meetings), lambda g: self._results.need(g, 0))
        with_good = [one for one in meetings if one.partner in good]
        bad = [one for one in with_good if one.result.is_bad]
        well = sum(one.result.is_plainly_good for one in meetings)
        needed = PROOFS + 2 * sum(one.result.outcome is Outcome.GOOD for one in meetings)
        partners = len({one.partner for one in bad})
        if len(bad) >= needed and partners > 1:
            return Standing.BAD
        # A fault that comes and goes gets every chance to show again.
        may_come_back = partners > 1 or any(one.result.is_stark for one in bad)
        if well >= times + len(bad) and not may_come_back:
            return Standing.GOOD
        not_run = sum(one.result.outcome is Outcome.NOT_RUN for one in with_good)
        most = _MOST_MEETINGS if good else PROOFS
        if len(meetings) < most and not_run < MOST_NOT_RUN and (pair := next_pair()):
            self._results.need(pair, len(self._results.of(pair)) + 1)
        return Standing.GOOD if well > len(bad) else Standing.UNKNOWN


def _other(pair: Sequence[str], one: str) -> str:
    return pair[1] if pair[0] == one else pair[0]
