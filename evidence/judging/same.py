"""`same`: all cards of a node, or all nodes of a partition, report one value."""

from collections import defaultdict
from typing import Any

import numpy as np

from evidence.columns import Coded, Groups, Rows
from evidence.hosts import name_some
from evidence.judging.bounds import Agreement
from evidence.judging.references import identities
from evidence.measuring.figures import Figures, Flag
from evidence.metrics.values import value_key
from evidence.plan.schema import Plan


def agreement(between: str, plan: Plan, stage: str, figures: Figures) -> Agreement:
    """Where no value is the most common, nothing shows who is right, so all differ."""
    together: list[Coded[Any]] = [figures.splits]
    nodes = figures.subjects.map(lambda subject: subject.nodes)
    if between == "nodes":
        together.append(nodes.map(plan.system.partition_with))
    elif plan.stages[stage].per == "gpu":
        together.append(nodes)
    else:
        together += [nodes, figures.citations.map(lambda cited: cited.run)]
    groups, subjects = Groups.by(*together), identities(figures.subjects)
    members = nodes if between == "nodes" else subjects
    keys = figures.values().map(lambda value: value is not None and value_key(value))
    is_judged = figures.has(Flag.JUDGED)
    # Doubted values can differ, but have no say while there are sound ones.
    is_sound = is_judged & figures.tied & ~figures.has(Flag.DOUBTED)
    votes = is_sound | (is_judged & ~groups.having(is_sound)[groups.ids])
    kinds = Groups.by(groups, keys)
    is_mixed = np.bincount(groups.ids[kinds.firsts[kinds.having(is_judged)]], None, len(groups)) > 1
    holders = Groups.by(subjects, figures.parts)
    differs, codes, details = np.zeros(len(figures), bool), np.zeros(len(figures), np.intp), [""]
    noun = "nodes" if between == "nodes" else "cards"
    for rows in groups.each(is_mixed):
        voters = rows[votes[rows]]
        leaders = _most_common(voters, keys, members, holders)
        shown = name_some([figures.shown(row) for row in leaders], 4)
        odd = rows[is_judged[rows]]
        if len(leaders) == 1:
            odd = odd[keys.codes[odd] != keys.codes[leaders[0]]]
            details.append(f"the most common among the {noun} is {shown}")
        else:
            details.append(f"the {noun} are evenly split between {shown}")
        differs[odd], codes[odd] = True, len(details) - 1
    return Agreement(differs, Coded(codes, tuple(details)))


def _most_common(rows: Rows, keys: Coded[Any], members: Coded[Any], holders: Groups) -> list[int]:
    """A row for each value that the most members have. A member votes once, however often run."""
    having: dict[int, list[int]] = defaultdict(list)
    for row, key in zip(rows.tolist(), keys.codes[rows].tolist(), strict=True):
        having[key].append(row)
    voters = {key: frozenset(members.codes[own].tolist()) for key, own in having.items()}
    most = max(map(len, voters.values()))
    leaders = [key for key in having if len(voters[key]) == most]
    if len({voters[key] for key in leaders}) == 1:
        # The same nodes hold each of them, so their cards or modules decide.
        parts = {key: len(set(holders.ids[having[key]].tolist())) for key in leaders}
        most = max(parts.values())
        leaders = [key for key in leaders if parts[key] == most]
    return [having[key][0] for key in leaders]
