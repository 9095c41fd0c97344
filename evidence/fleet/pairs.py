"""Node pairs by rack: which are bad, what the bad ones share, and which were never tested."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, permutations

import numpy as np
from numpy.typing import NDArray

from evidence.fleet.history import History
from evidence.fleet.sheets import Floats
from evidence.plan.schema import Plan

#: A larger cluster is drawn by racks, or by blocks of nodes.
MOST_LINES = 64
_MOST_SUSPECTS, _MOST_NAMED = 8, 12
Pair = tuple[str, ...]


@dataclass(frozen=True)
class PairMap:
    #: The name and rack of each row, and so of each column.
    lines: list[tuple[str, str]]
    #: Row, column, the worst change from the median, and whether any pair there is bad.
    cells: list[tuple[int, int, float, bool]]
    tested: int
    bad: int
    suspects: list[str]
    untested: int
    some_untested: list[str]


def pair_map(plan: Plan, history: History, bad: NDArray[np.bool_], shares: Floats) -> PairMap:
    stage, rack_of = history.measure.stage, plan.system.rack_of
    rows = {history.roster.devices[r].nodes: r for r in np.flatnonzero(history.last >= 0).tolist()}
    planned = plan.nodes_in(stage).names if stage in plan.stages else ()
    nodes = sorted({*planned, *(n for p in rows for n in p)}, key=lambda n: (rack_of.get(n, ""), n))
    line_of, lines = _lines(nodes, rack_of)
    cells: dict[tuple[int, int], tuple[float, bool]] = {}
    for (src, dst), row in rows.items():
        place, gain = (line_of[src], line_of[dst]), history.measure.better * shares[row]
        share, is_bad = cells.get(place, (np.inf, False))
        cells[place] = min(share, float(gain) if np.isfinite(gain) else -1), is_bad or bad[row]
    owed = plan.stages[stage].planned_pairs if stage in plan.stages else []
    untested = (pair for pair in owed or permutations(nodes, 2) if pair not in rows)
    count = len(set(owed) - rows.keys()) if owed else len(nodes) * (len(nodes) - 1) - len(rows)
    rail = history.measure.labels.get("rail")
    return PairMap(
        lines,
        [(*place, round(share, 4), bool(is_bad)) for place, (share, is_bad) in cells.items()],
        len(rows),
        int(bad.sum()),
        list(suspects({pair: bool(bad[row]) for pair, row in rows.items()}, rack_of, rail)),
        count,
        [" → ".join(pair) for pair in islice(untested, _MOST_NAMED)],
    )


def _lines(
    nodes: Sequence[str], rack_of: Mapping[str, str]
) -> tuple[dict[str, int], list[tuple[str, str]]]:
    racks = list(dict.fromkeys(rack_of.get(node, "") for node in nodes))
    if len(nodes) > MOST_LINES and 1 < len(racks) <= MOST_LINES:
        line_of = {node: racks.index(rack_of.get(node, "")) for node in nodes}
        return line_of, [(rack or "No rack", "") for rack in racks]
    size = -(-len(nodes) // MOST_LINES)
    lines = [(node + "…" * (size > 1), rack_of.get(node, "")) for node in nodes[::size]]
    return {node: place // size for place, node in enumerate(nodes)}, lines


def suspects(
    is_bad: Mapping[Pair, bool], rack_of: Mapping[str, str], rail: str | None
) -> Iterator[str]:
    """Takes the part that best explains the bad pairs, then looks again at those it leaves."""

    def parts(pair: Pair) -> list[str]:
        first, second = sorted(rack_of.get(node, "") for node in pair)
        found = [f"Node {node}" for node in pair]
        if first and first != second:
            found += [f"The link between racks {first} and {second}"]
            found += [f"The uplink of rack {rack}" for rack in (first, second)]
        return found + [f"The switch of rack {first}"] * bool(first and first == second)

    left = {pair: parts(pair) for pair in is_bad}
    for _ in range(_MOST_SUSPECTS):
        tested = Counter(part for own in left.values() for part in own)
        bad = Counter(part for pair, own in left.items() if is_bad[pair] for part in own)
        total = sum(is_bad[pair] for pair in left)
        candidates = [
            part
            for part, count in bad.items()
            if count >= 3 and len(left) > tested[part]
            # Its pairs must be far worse than all the others.
            if count / tested[part] >= max(0.25, 3 * (total - count) / (len(left) - tested[part]))
        ]
        if not candidates:
            return
        part = max(candidates, key=lambda part: bad[part] ** 2 / tested[part])
        on_rail = f", on rail {rail}" if rail else ""
        yield f"{part}{on_rail}: {bad[part]} of its {tested[part]} pairs are bad."
        left = {pair: own for pair, own in left.items() if part not in own}
