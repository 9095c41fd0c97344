"""Whether a test of some nodes was slow. Its figure depends on how many they are, and where."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from evidence.judging.diagnosis.results import Outcome

#: Halfway between a healthy group and one with a node that is a tenth slower.
SLOW_SHARE = 0.945
#: The similar groups that give the usual figure are those this near to the best.
_NEAR_THE_BEST = 0.93
#: A healthy small group may miss the whole cluster's bound, but not by this much.
_FAR_BELOW = 0.85


@dataclass(frozen=True)
class Test:
    __test__ = False

    nodes: frozenset[str]
    #: `GOOD` for any that ended well, until it is graded.
    outcome: Outcome
    #: Its figure, turned so that more is better.
    speed: float | None = None
    #: Against similar groups.
    share: float | None = None

    @property
    def is_stark(self) -> bool:
        """Worse than noise or a longer way through the switches could make it."""
        return self.outcome.is_bad and (self.outcome is not Outcome.SLOW or (self.share or 0) < 0.8)


@dataclass(frozen=True)
class Cluster:
    #: In the plan's order.
    names: Sequence[str]
    rack_of: Mapping[str, str] = field(default_factory=dict)
    partition_of: Mapping[str, str] = field(default_factory=dict)
    #: The lowest speed that the plan allows the whole.
    bound: float | None = None
    #: As a bus bandwidth is: fewer nodes should reach at least as much.
    is_bound_for_any_group: bool = False

    @cached_property
    def nodes(self) -> frozenset[str]:
        return frozenset(self.names)

    def racks(self, nodes: frozenset[str]) -> frozenset[str]:
        return frozenset(self.rack_of.get(node, "") for node in nodes)

    def shape(self, nodes: frozenset[str]) -> tuple[int, int, frozenset[str]]:
        partitions = frozenset(self.partition_of.get(node, "") for node in nodes)
        return len(nodes), len(self.racks(nodes)), partitions

    def of_the_bound(self, test: Test) -> float | None:
        """Its speed as a share of the plan's bound, if that is one for such a group."""
        if self.bound and test.speed and (self.is_bound_for_any_group or test.nodes == self.nodes):
            return test.speed / self.bound
        return None


def graded(cluster: Cluster, tests: Sequence[Test], *, was_slow: bool) -> list[Test]:
    """`was_slow` says whether the run that began the search was."""
    alike: dict[object, list[tuple[float, frozenset[str]]]] = defaultdict(list)
    shapes = [cluster.shape(test.nodes) for test in tests]
    for test, shape in zip(tests, shapes, strict=True):
        if test.outcome is Outcome.GOOD and test.speed:
            alike[shape].append((test.speed, test.nodes))
    found = []
    for test, shape in zip(tests, shapes, strict=True):
        if test.outcome is Outcome.GOOD and test.speed:
            test = replace(test, share=_share(test.speed, test.nodes, alike[shape]))
            test = replace(test, outcome=_outcome(cluster, test, was_slow=was_slow))
        found.append(test)
    return found


def _share(
    speed: float, nodes: frozenset[str], alike: Sequence[tuple[float, frozenset[str]]]
) -> float | None:
    """A fault only ever slows a group, so most of them may be bad and the best still tell."""
    others = [other for other, its_nodes in alike if its_nodes != nodes]
    if not others:
        return None
    best = max(other for other, _ in alike)
    usual = [other for other in others if other >= _NEAR_THE_BEST * best]
    return speed / (median(usual) if usual else best)


def _outcome(cluster: Cluster, test: Test, *, was_slow: bool) -> Outcome:
    if test.share is not None and test.share < SLOW_SHARE:
        return Outcome.SLOW
    if (reached := cluster.of_the_bound(test)) is not None:
        has_peers = test.share is not None and len(test.nodes) <= len(cluster.nodes) / 2
        return Outcome.SLOW if reached < (_FAR_BELOW if has_peers else 1) else Outcome.GOOD
    return Outcome.UNMATCHED if test.share is None and was_slow else Outcome.GOOD
