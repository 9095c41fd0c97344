"""A search's groups, culprits and conclusion in words."""

from collections.abc import Sequence

from evidence.hosts import name_some
from evidence.judging.diagnosis.blame import Blamed, Names
from evidence.judging.diagnosis.outcomes import Cluster, Test
from evidence.judging.diagnosis.results import Culprit, Kind, Outcome


def group_name(cluster: Cluster, nodes: Names) -> str:
    """ "rack A", "gpu-01 to gpu-08", "all but gpu-07"."""
    places = [at for at, node in enumerate(cluster.names) if node in nodes]
    own = [cluster.names[at] for at in places]
    if nodes == cluster.nodes and len(nodes) > 2:
        return f"all {len(nodes):,} servers"
    racks = list(dict.fromkeys(cluster.rack_of.get(node, "") for node in own))
    others = [node for node in cluster.names if node not in nodes]
    if len(own) > 2 and len(others) < len(own) and len(racks) != 1:
        return f"all but {group_name(cluster, frozenset(others))}"
    if len(own) > 1 and all(racks) and cluster.racks(frozenset(others)).isdisjoint(racks):
        return f"rack{'s' if len(racks) > 1 else ''} {name_some(racks, 4)}"
    if len(own) > 2 and places[-1] - places[0] == len(own) - 1:
        return f"{own[0]} to {own[-1]}"
    if len(own) > 6 and all(racks) and len(racks) == 2:
        return f"{len(own):,} servers of racks {name_some(racks)}"
    return name_some(own, 5)


def culprit_of(cluster: Cluster, one: Blamed, runs: Sequence[str]) -> Culprit:
    """`runs` are those of all the tests that it was found in."""
    nodes = tuple(node for node in cluster.names if any(node in side for side in one.sides))
    count, rack = len(one.proofs), cluster.rack_of.get(nodes[0])
    if one.kind is Kind.PATH:
        first, second = (group_name(cluster, side) for side in one.sides)
        name = f"the path between {first} and {second}"
        reason = (
            f"Together, {first} and {second} did badly in all {count} tests, and each did well "
            "without the other."
        )
    elif one.kind is Kind.UPLINK:
        name = f"the uplink of rack {rack}"
        reason = (
            f"The servers of rack {rack} did well among themselves, and badly in {count} tests "
            "with other racks that do well."
        )
    else:
        name = nodes[0]
        company = "with servers that do well without it" if len(cluster.nodes) > 2 else "alone"
        reason = f"{name} did badly in {count} tests {company}."
        if one.comes_and_goes:
            reason += " It did well in others, so its fault comes and goes."
        if rack and list(cluster.rack_of.values()).count(rack) == 1:
            reason += f" It is alone in rack {rack}, so that rack's uplink may be the cause."
    proofs = tuple(runs[at] for at in one.proofs)
    return Culprit(kind=one.kind, name=name, nodes=nodes, reason=reason, runs=proofs)


def conclusion(
    cluster: Cluster, tests: Sequence[Test], found: Sequence[Blamed], names: Sequence[str]
) -> str:
    """`tests` leave out the run that began the search."""
    good = [test.nodes for test in tests if test.outcome is Outcome.GOOD]
    cleared = frozenset().union(*(nodes for nodes in good if len(nodes) > 1))
    bad = [t for t in tests if t.outcome.is_bad and not any(one.explains(t.nodes) for one in found)]
    suspects = frozenset().union(*(test.nodes - cleared for test in bad)) - _nodes_of(found)
    if found:
        words = f"The search points to {name_some(names, 10)}."
        rest = cluster.nodes - frozenset().union(*(one.sides[0] for one in found))
        other_rest = cluster.nodes - frozenset().union(*(one.sides[-1] for one in found))
        if suspects:
            return f"{words} More is wrong among {group_name(cluster, suspects)}."
        if len(rest) > 1 and (rest in good or other_rest in good):
            count = len(rest if rest in good else other_rest)
            is_node = all(one.kind is Kind.NODE for one in found)
            lead = (
                "The other" if is_node else "Without it," if len(found) == 1 else "Without these,"
            )
            return f"{words} {lead} {count:,} servers did well together."
        return f"{words} The other servers have not been shown to do well together."
    lead = "The fault could not be narrowed down"
    if not tests:
        return "No search for the culprit has been made."
    if not (good or bad):
        return f"{lead}: no test gave a result to go by."
    if not good:
        return f"{lead}: no group of servers did well."
    if suspects:
        return f"{lead} beyond {group_name(cluster, suspects)}."
    if cluster.nodes in good and not any(test.is_stark for test in bad):
        return "No fault showed in the search, not even with all servers together."
    if bad:
        return f"{lead}: each server that was in a bad test also did well in another."
    return f"{lead}: no group of servers has done badly."


def unexplained(cluster: Cluster, groups: Sequence[Names]) -> str:
    first = group_name(cluster, groups[0])
    if len(groups) == 1:
        return f"That does not explain a bad test of {first}."
    return f"That does not explain {len(groups):,} bad tests, the first of them of {first}."


def _nodes_of(found: Sequence[Blamed]) -> Names:
    return frozenset().union(*(one.sides[0] for one in found if one.kind is Kind.NODE))
