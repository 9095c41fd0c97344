"""A **simulated** fabric with planted faults, and the whole search on it, in one process."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from evidence.judging.diagnosis.blame import Blamed, blamed
from evidence.judging.diagnosis.outcomes import Cluster, Test, graded
from evidence.judging.diagnosis.results import Kind, Outcome
from rackproof_agent.culprits import results, search
from rackproof_agent.culprits.layout import Layout

NOISE = 0.02


@dataclass(frozen=True)
class Fault:
    #: The share of its speed that a group keeps, unless it fails or hangs.
    speed: float = 1
    outcome: Outcome = Outcome.GOOD
    #: The share of the tests in which it shows.
    shows: float = 1
    #: An uplink's shows only when at least this share of its rack sends.
    load: float = 0


@dataclass
class Fabric:
    random: Random
    size: int
    rack_size: int
    #: Whether the plan tells the search of the racks.
    names_racks: bool = True
    bad_nodes: dict[str, Fault] = field(default_factory=dict)
    bad_uplinks: dict[str, Fault] = field(default_factory=dict)
    #: A test of any of these never starts.
    down: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        random = self.random
        self.nodes = [f"n{number:04}" for number in range(self.size)]
        self.rack_of = {n: f"r{at // self.rack_size:03}" for at, n in enumerate(self.nodes)}
        self.racks = list(dict.fromkeys(self.rack_of.values()))
        self._own_speed = {node: random.uniform(0.99, 1) for node in self.nodes}
        # Two nodes reach up to 30 % more than many do, each doubling costs up to 1.5 %, and
        # leaving the rack costs 3 to 15 %.
        self._lead_of_few = random.uniform(0, 0.3)
        self._cost_of_doubling = random.uniform(0, 0.015)
        self._cost_of_crossing = random.uniform(0.03, 0.15)
        self.bound = self._healthy(self.nodes) * random.uniform(0.92, 0.95)

    def _healthy(self, group: Sequence[str]) -> float:
        speed = 400 * min(self._own_speed[node] for node in group)
        speed *= 1 + self._lead_of_few * 2 / len(group)
        speed *= 1 - self._cost_of_doubling * math.log2(len(group))
        is_across = len({self.rack_of[node] for node in group}) > 1
        return speed * (1 - self._cost_of_crossing) if is_across else speed

    def faults_in(self, group: Sequence[str]) -> list[Fault]:
        faults = [self.bad_nodes[node] for node in group if node in self.bad_nodes]
        for rack, fault in self.bad_uplinks.items():
            inside = sum(self.rack_of[node] == rack for node in group)
            whole = sum(own == rack for own in self.rack_of.values())
            if 0 < inside < len(group) and inside >= fault.load * whole:
                faults.append(fault)
        return faults

    def run(self, group: Sequence[str]) -> Test:
        """A collective goes at the pace of its slowest part, so that one hides the others."""
        nodes = frozenset(group)
        if nodes & self.down:
            return Test(nodes, Outcome.NOT_RUN)
        faults = [one for one in self.faults_in(group) if self.random.random() < one.shows]
        if broken := [one for one in faults if one.outcome is not Outcome.GOOD]:
            return Test(nodes, broken[0].outcome)
        speed = self._healthy(group) * min((one.speed for one in faults), default=1)
        return Test(nodes, Outcome.GOOD, speed * self.random.gauss(1, NOISE))


@dataclass(frozen=True)
class Searched:
    culprits: list[Blamed]
    tests: list[Test]
    turns: list[list[tuple[str, ...]]]
    is_cut_short: bool

    def named(self, kind: Kind) -> set[frozenset[str]]:
        return {frozenset().union(*one.sides) for one in self.culprits if one.kind is kind}

    @property
    def nodes(self) -> set[str]:
        return set().union(*self.named(Kind.NODE))


def searched(fabric: Fabric, origin: Test | None = None, most_tests: int = 0) -> Searched | None:
    """The agent chooses, and the engine grades and concludes. None if the stage passed."""
    racks = fabric.rack_of if fabric.names_racks else {}
    cluster = Cluster(fabric.nodes, racks, {}, fabric.bound, is_bound_for_any_group=True)
    (origin,) = graded(cluster, [origin or fabric.run(fabric.nodes)], was_slow=True)
    if not origin.outcome.is_bad:
        return None
    layout, made, turns = Layout(fabric.nodes, racks, {}), [], []
    while True:
        tests = graded(cluster, made, was_slow=origin.outcome is Outcome.SLOW)
        told = [results.Result((*t.nodes,), results.Outcome(t.outcome), t.share) for t in tests]
        turn = search.next_turn(layout, told, most_tests or search.usual_limit(fabric.size))
        if not turn.groups:
            return Searched(blamed(cluster, [origin, *tests]), tests, turns, turn.is_cut_short)
        made += map(fabric.run, turn.groups)
        turns.append(turn.groups)


def wrongly_named(fabric: Fabric, found: Searched) -> list[Blamed]:
    return [one for one in found.culprits if not _planted(fabric, one)]


def is_exact(fabric: Fabric, found: Searched) -> bool:
    named = sorted(_planted(fabric, one) for one in found.culprits)
    return named == sorted([*fabric.bad_nodes, *fabric.bad_uplinks])


def _planted(fabric: Fabric, one: Blamed) -> str:
    """The fault that it names, as nearly as any test could. Empty if there is none."""
    racks = [{fabric.rack_of[node] for node in side} for side in one.sides]
    if one.kind is Kind.NODE:
        (node,), (rack,) = one.sides[0], racks[0]
        if node in fabric.bad_nodes:
            return node
        if list(fabric.rack_of.values()).count(rack) > 1:
            return ""
    if one.kind is Kind.PATH and (len(fabric.racks) > 2 and fabric.names_racks):
        return ""
    if one.kind is Kind.PATH and racks[0] == racks[1]:
        return ""
    return next((rack for rack in fabric.bad_uplinks if any(rack in own for own in racks)), "")
