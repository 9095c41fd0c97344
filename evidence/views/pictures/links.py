"""The links inside a node: planned, found and measured."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from evidence.metrics.spellings import plain_word, same_label
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_stages
from evidence.units import quantity_or_none, unit_of
from evidence.views.link_results import Matrix
from evidence.views.pictures.drawing import COLOURS, Picture, Plot, Section, heat_map
from evidence.views.study import Study

_TITLES = {
    "topology.path": "Found path",
    "topology.p2p": "Peer-to-peer status",
    "p2p.access": "Peer access",
    "p2p.bandwidth": "Bandwidth",
    "p2p.latency": "Latency",
    "nvbandwidth.bandwidth": "Bandwidth",
    "nvbandwidth.latency": "Latency",
}
#: A link stands out if it is this much worse than the usual one of its path.
_STANDS_OUT = 0.15
Pair = tuple[str, str]


def _ordered(names: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (len(name), name))


def _words(labels: dict[str, str]) -> str:
    return ", ".join(f"{n} {v}".replace("_", " ") if n != "test" else v for n, v in labels.items())


def _chooses(item: Requirement, labels: dict[str, str]) -> bool:
    def fits(wanted: str, text: str) -> bool:
        return same_label(text, wanted.lower().removeprefix("gpu"))

    def has(name: str, values: Sequence[str]) -> bool:
        return name in labels and any(fits(value, labels[name]) for value in values)

    if item.excepted and all(has(name, values) for name, values in item.excepted.items()):
        return False
    return all(has(name, values) for name, values in item.where.items() if name in labels)


def section(plan: Plan, studies: Sequence[Study], node: str) -> Section:
    """Of each kind of matrix, the latest that each stage has."""
    latest = {
        (study.stage if m.metric[:8] != "topology" else "", m.metric, _words(m.labels)): (study, m)
        for study in studies
        for m in study.matrices
        if m.node == node
    }
    matrices = list(latest.values())
    found = next((m for _, m in matrices if m.metric == "topology.path"), None)
    paths = {(src, dst): str(value) for src, dst, value in found.cells} if found else {}
    planned = _planned(plan, node)
    pictures = (
        [
            _grid(
                "Planned path",
                "From the plan's requirements.",
                {p: (w, 0.3, False) for p, w in planned.items()},
            )
        ]
        if planned
        else []
    )
    numa = {
        f.card.index or "": f.text
        for s in studies
        for f in s.inventory
        if f.node == node and f.card and f.metric == "topology.numa_node"
    }
    pictures += [_matrix(study, matrix, paths, planned, numa) for study, matrix in matrices]
    pictures += _ratios(matrices)
    has_grids = bool(pictures)
    curved = list({s.stage: s for s in studies if s.curves}.values())
    pictures += [_bus_bandwidth(plan, study) for study in curved]
    if links := {
        c.index or c.key: n for s in studies for own, c, n in s.active_links if own == node
    }:
        most = max(links.values())
        cells = {("links", card): (str(count), 0.3, count < most) for card, count in links.items()}
        pictures.append(
            heat_map("Active NVLinks", "By card.", ["links"], _ordered(set(links)), cells)
        )
    lead = (
        "Rows send and columns receive. A question mark is a pair with no result. A framed cell "
        "stands out from the rest, which is not a verdict."
    )
    if not (has_grids or links) and all(len(study.nodes) > 1 for study in curved):
        return Section("Links between the servers", pictures)
    return Section(f"Links in {node}", pictures, lead if has_grids else "")


def _grid(title: str, caption: str, cells: dict[Pair, tuple[str, float, bool]]) -> Picture:
    sources, cards = {src for src, _ in cells}, {name for pair in cells for name in pair} - {"host"}
    return heat_map(
        title, caption, ["host"] if sources == {"host"} else _ordered(cards), _ordered(cards), cells
    )


def _planned(plan: Plan, node: str) -> dict[Pair, str]:
    cards = [str(card) for card in range(min(plan.system.gpus_per_node, 72))]
    return {
        (src, dst): item.equals
        for item in plan.requirements
        if item.metric == "topology.path" and item.equals
        for src in cards
        for dst in cards
        if src != dst and _chooses(item, {"src": src, "dst": dst, "node": node})
    }


def _matrix(
    study: Study,
    matrix: Matrix,
    paths: dict[Pair, str],
    planned: dict[Pair, str],
    numa: dict[str, str],
) -> Picture:
    values = {(src, dst): value for src, dst, value in matrix.cells if value is not None}
    numbers = {pair: value for pair, value in values.items() if isinstance(value, float)}
    kinds = sorted({str(value) for value in values.values()})
    cells: dict[Pair, tuple[str, float, bool]] = {}
    for pair, value in values.items():
        if matrix.metric == "p2p.access":
            cells[pair] = ("yes" if value else "no", 0.3, not value)
        elif isinstance(value, float):
            # Unlike paths, and a card's near and far NUMA node, are never held against each other.
            alike = [
                v
                for other, v in numbers.items()
                if _route(other, paths, numa) == _route(pair, paths, numa)
            ]
            share = value / median(alike) - 1 if median(alike) else 0
            is_poor = (share if matrix.metric.endswith("latency") else -share) > _STANDS_OUT
            cells[pair] = (
                f"{value:,.0f}" if value >= 100 else f"{value:.3g}",
                value / (max(numbers.values()) or 1),
                is_poor,
            )
        else:
            unplanned = matrix.metric == "topology.path" and plain_word(
                planned.get(pair, value)
            ) != plain_word(value)
            cells[pair] = (value, (kinds.index(value) + 1) / (len(kinds) + 1), unplanned)
    title = _TITLES[matrix.metric] + (f" ({matrix.unit})" if matrix.unit else "")
    caption = ". ".join(
        filter(
            None,
            (
                _words(matrix.labels).capitalize(),
                f"Run {study.run}, {describe_stages(study.stage)}.",
            ),
        )
    )
    if numa and all(src == "host" for src, _ in values):
        caption += (
            f" The cards' NUMA nodes: {', '.join(numa[card] for card in _ordered(set(numa)))}."
        )
    return _grid(title, caption, cells)


def _route(pair: Pair, paths: dict[Pair, str], numa: dict[str, str]) -> str | None:
    return numa.get(pair[1]) if pair[0] == "host" else paths.get(pair)


def _ratios(matrices: Sequence[tuple[Study, Matrix]]) -> Iterator[Picture]:
    rates = [(study, m) for study, m in matrices if m.metric.endswith("bandwidth")]
    for study, matrix in rates:
        for other_study, other in rates:
            if matrix.metric != other.metric or matrix.unit != other.unit:
                continue
            is_on = matrix.labels.get("peer_access") == "enabled"
            if (
                is_on
                and study is other_study
                and other.labels == matrix.labels | {"peer_access": "disabled"}
            ):
                caption = (
                    f"{matrix.labels.get('direction', '').capitalize()}. Near 1, the direct path "
                    "is not being used."
                )
                yield _ratio("Peer access on against off", caption, matrix, other, poor_below=1.2)
            alone = {k: v for k, v in other.labels.items() if k != "traffic"}
            if other.labels.get("traffic") != "concurrent" and matrix.labels == alone | {
                "traffic": "concurrent"
            }:
                caption = "Well under 1, the pairs share a bridge or another resource."
                yield _ratio(
                    "Concurrent against alone", caption, matrix, other, poor_below=1 - _STANDS_OUT
                )


def _ratio(title: str, caption: str, top: Matrix, bottom: Matrix, poor_below: float) -> Picture:
    below = {
        (src, dst): value for src, dst, value in bottom.cells if isinstance(value, float) and value
    }
    ratios = {
        (s, d): v / below[s, d] for s, d, v in top.cells if isinstance(v, float) and (s, d) in below
    }
    most = max(ratios.values(), default=1) or 1
    return _grid(
        title, caption, {p: (f"{r:.3g}×", r / most, r < poor_below) for p, r in ratios.items()}
    )


def _bus_bandwidth(plan: Plan, study: Study) -> Picture:
    points = [point for curve in study.curves for point in curve.points]
    bounds = [
        (size and float(size.amount), float(bound.amount / unit_of("GB/s").factor))
        for item in plan.requirements_in(study.stage)
        if item.metric == "nccl.busbw" and not item.relative_to
        for bound in item.bounds.values()
        for size in map(quantity_or_none, item.where.get("size", [""]))
    ]
    sizes = [math.log2(size) for size, _ in (*points, *bounds) if size]
    plot, span = (
        Plot(0, max(rate for _, rate in (*points, *bounds))),
        max(max(sizes) - min(sizes), 1),
    )

    def across(size: float) -> float:
        return (math.log2(size) - min(sizes)) / span

    for power in range(math.ceil(min(sizes)), int(max(sizes)) + 1, math.ceil(span / 5)):
        prefix = min(max(power, 0) // 10, 4)
        plot.label(
            across(2**power),
            f"{2 ** (power - 10 * prefix):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[prefix]}",
        )
    for number, curve in enumerate(study.curves):
        placed = [(across(size), rate) for size, rate in curve.points]
        plot.path(
            "M" + "L".join(plot.at(*point) for point in placed), COLOURS[number % len(COLOURS)]
        )
        plot.dots(placed, COLOURS[number % len(COLOURS)], 3)
        if len(study.curves) > 1:
            # Each at another point, since curves often end together.
            plot.name_line(*placed[-1 - number % len(placed)], str(number + 1))
    for size, rate in bounds:
        if size:
            plot.path(f"M{plot.at(across(size), rate)}m-10 0h20", "#111", 2.5)
        else:
            plot.bound(rate)
    labels = [", ".join(curve.labels.values()).replace("_", " ") for curve in study.curves]
    numbered = "; ".join(f"({number}) {words}" for number, words in enumerate(labels, 1))
    names = numbered if len(labels) > 1 else labels[0]
    caption = f"Run {study.run}: {names}." + " Thick bars are the agreed thresholds." * bool(bounds)
    return plot.picture("Bus bandwidth by message size (GB/s)", caption)
