"""How the tests so far went, and the tests that are still wanted."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from statistics import fmean
from typing import NamedTuple, TypeVar

from rackproof_agent.culprits.layout import Group, Layout

Item = TypeVar("Item")
#: Between these shares one test says too little, so it is repeated and the mean decides.
_PLAINLY_SLOW, _MIDDLE, _PLAINLY_GOOD = 0.925, 0.95, 0.965
#: Neither noise nor a longer way through the switches costs this much.
_STARK = 0.8
#: A group that could not be run so often is not asked for again.
MOST_NOT_RUN = 2


class Outcome(Enum):
    GOOD = "good"
    SLOW = "slow"
    FAILED = "failed"
    HUNG = "hung"
    #: It has a figure, and nothing to hold that against.
    UNMATCHED = "unmatched"
    #: It says nothing about its nodes.
    NOT_RUN = "not_run"


class Result(NamedTuple):
    nodes: Group
    outcome: Outcome
    #: Its figure as a share of what like groups reached. Later tests may change both.
    share: float | None = None

    @property
    def is_bad(self) -> bool:
        return self.outcome in (Outcome.SLOW, Outcome.FAILED, Outcome.HUNG)

    @property
    def has_ended_well(self) -> bool:
        return self.outcome in (Outcome.GOOD, Outcome.SLOW, Outcome.UNMATCHED)

    @property
    def is_plainly_bad(self) -> bool:
        is_close = self.share is not None and _PLAINLY_SLOW <= self.share < _MIDDLE
        return self.is_bad and not is_close

    @property
    def is_stark(self) -> bool:
        return self.is_bad and (self.outcome is not Outcome.SLOW or (self.share or 0) < _STARK)

    @property
    def is_plainly_good(self) -> bool:
        return self.outcome is Outcome.GOOD and (self.share or 1) >= _PLAINLY_GOOD


class Waiting(Exception):
    """This line of the search goes on once the tests that it has asked for are made."""


def for_each(items: Iterable[Item], follow: Callable[[Item], object], at_once: int = 10**6) -> None:
    """Follows every line as far as it goes, so that their tests share a turn."""
    waiting = 0
    for item in items:
        try:
            follow(item)
        except Waiting:
            waiting += 1
        if waiting == at_once:
            break
    if waiting:
        raise Waiting


class Results:
    def __init__(self, layout: Layout, results: Sequence[Result]) -> None:
        self._layout = layout
        self.all = [one._replace(nodes=layout.group(one.nodes)) for one in results]
        self.wanted: list[Group] = []
        self.first_groups = layout.first_groups()
        self._of: dict[Group, list[Result]] = defaultdict(list)
        self._not_run: Counter[Group] = Counter()
        for one in self.all:
            if one.outcome is Outcome.NOT_RUN:
                self._not_run[one.nodes] += 1
            else:
                self._of[one.nodes].append(one)
        self._has_figures = any(one.share or one.outcome is Outcome.UNMATCHED for one in self.all)
        shapes = {group: layout.shape(group) for group in self.first_groups}
        usual = Counter(shapes.values()).most_common(1)[0][0]
        self._usual = {group for group, shape in shapes.items() if shape == usual}
        #: Nodes that did well among many like groups. Only they give a figure to go by.
        self._proven = {
            node
            for group in self._usual
            if self._of[group] and all(one.is_plainly_good for one in self._of[group])
            for node in group
        }
        self._controls = defaultdict(list)
        for group in (g for g, own in self._of.items() if own and self._proven.issuperset(g)):
            self._controls[layout.shape(group)].append(group)

    def of(self, group: Group) -> list[Result]:
        return self._of[group]

    def cannot_run(self, group: Group) -> bool:
        return self._not_run[group] >= MOST_NOT_RUN

    def need(self, group: Group, times: int = 1) -> None:
        """Waits until it was tested so often, and until a like group of good nodes was."""
        lacking = [group] if len(self._of[group]) < times else []
        if (control := self._control_for(group)) and not self._of[control]:
            lacking.append(control)
        if lacking := [one for one in lacking if not self.cannot_run(one)]:
            self.wanted += lacking
            raise Waiting

    def _control_for(self, group: Group) -> Group | None:
        if not self._has_figures or group in self._usual:
            return None
        if any(map(set(group).isdisjoint, self._controls[self._layout.shape(group)])):
            return None
        return self._layout.twin(group, self._proven)

    def is_suspect(self, group: Group, times: int = 1) -> bool:
        """One that cannot be run is, so that its other nodes are still tested."""
        self.need(group, times)
        results = self._of[group]
        if not results or any(one.is_plainly_bad for one in results):
            return True
        if not all(one.is_plainly_good or one.share is None for one in results):
            self.need(group, 2)
        return fmean(one.share or 1 for one in results) < _MIDDLE

    def lowest_share(self, group: Group) -> float:
        return min((one.share or float(not one.is_bad) for one in self._of[group]), default=1)
