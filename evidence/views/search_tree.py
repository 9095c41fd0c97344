"""A search for a culprit as a tree: each group under the smallest bad one that holds it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from evidence.hosts import name_some
from evidence.judging.diagnosis.outcomes import Cluster
from evidence.judging.diagnosis.results import Culprit, Kind, Outcome, Search, SearchTest
from evidence.judging.diagnosis.wording import group_name
from evidence.plan.schema import Plan

#: A group this small is not halved. Its nodes are tested against others.
_SMALL = 3


@dataclass(eq=False)
class Branch:
    """One group, with every test of it."""

    nodes: tuple[str, ...]
    name: str
    #: Those of its nodes that had done well in no test before its first.
    unknown: frozenset[str]
    tests: list[SearchTest] = field(default_factory=list)
    branches: list["Branch"] = field(default_factory=list)
    #: Why it was tested.
    purpose: str = ""
    #: Those that its tests prove.
    culprits: list[Culprit] = field(default_factory=list)

    @property
    def is_bad(self) -> bool:
        return any(one.outcome.is_bad for one in self.tests)

    @property
    def is_quiet(self) -> bool:
        """Nothing went wrong in it or below it."""
        is_good = all(one.outcome is Outcome.GOOD for one in self.tests)
        return is_good and all(one.is_quiet for one in self.branches)

    @property
    def tone(self) -> str:
        if self.is_bad:
            return "fail"
        return "pass" if any(one.outcome is Outcome.GOOD for one in self.tests) else "insufficient"

    @property
    def folded(self) -> list["Branch"]:
        """The good ones, where they are many."""
        quiet = [one for one in self.branches if one.is_quiet]
        return quiet if len(quiet) > _SMALL else []

    @property
    def shown(self) -> list["Branch"]:
        folded = self.folded
        return [one for one in self.branches if one not in folded]


@dataclass(frozen=True)
class Tree:
    root: Branch
    #: The test of all but the culprits, and those of good nodes that gave a figure to go by.
    closing: list[Branch]
    comparisons: list[Branch]


def tree_of(plan: Plan, search: Search) -> Tree:
    tests = [*filter(None, [search.origin]), *search.tests]
    names = plan.nodes_in(search.stage).names or sorted({n for one in tests for n in one.nodes})
    cluster = Cluster(names, plan.system.rack_of)
    root = Branch(tuple(names), group_name(cluster, cluster.nodes), cluster.nodes)
    groups, cleared = {cluster.nodes: root}, set[str]()
    for test in tests:
        nodes = frozenset(test.nodes)
        if nodes not in groups:
            groups[nodes] = Branch(test.nodes, group_name(cluster, nodes), nodes - cleared)
        groups[nodes].tests.append(test)
        if test.outcome is Outcome.GOOD and test is not search.origin:
            cleared |= nodes
    tree, branches = Tree(root, [], []), list(groups.values())
    for place, branch in enumerate(branches[1:], 1):
        holders = (one for one in branches if one.is_bad and set(branch.nodes) < set(one.nodes))
        parent = min(holders, key=lambda one: len(one.nodes), default=root)
        if suspects := next(_suspects_of(branch, branches[:place]), None):
            parent, tried = suspects, name_some([n for n in branch.nodes if n in suspects.nodes])
            branch.purpose = f"Tries {tried} with another server"
        if parent is root and not branch.unknown and not branch.is_bad:
            is_most = len(branch.nodes) > len(names) / 2
            (tree.closing if is_most else tree.comparisons).append(branch)
        else:
            parent.branches.append(branch)
    for culprit in search.culprits:
        proofs = [one for one in branches if any(test.run in culprit.runs for test in one.tests)]
        for branch in proofs if culprit.kind is not Kind.NODE else proofs[:1]:
            branch.culprits.append(culprit)
    for branch in branches:
        branch.branches.sort(key=lambda one: one.is_quiet)
    return tree


def _suspects_of(pair: Branch, earlier: list[Branch]) -> Iterator[Branch]:
    """The small bad groups from which one of this pair was taken."""
    for one in earlier if len(pair.nodes) == 2 else ():
        shared = one.unknown.intersection(pair.nodes)
        if one.is_bad and len(one.nodes) <= _SMALL and len(shared) == 1:
            yield one
