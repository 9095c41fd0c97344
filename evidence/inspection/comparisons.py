"""The rates that were held against their peers', for charts."""

from collections import defaultdict
from collections.abc import Iterator

from evidence.inspection.answer import Comparison, Point
from evidence.inspection.breaches import handier_unit, share_of
from evidence.inspection.examining import Examination
from evidence.inspection.hardware import Hardware
from evidence.judging.evaluation import Row

#: Of a check that compares many tests, the charts of so many are kept.
_MOST_CHARTS = 3
#: Beyond so many points, a node is shown by its lowest.
_MOST_POINTS = 2_000


def comparisons(examination: Examination) -> Iterator[Comparison]:
    for chosen, rule, result in examination.results():
        alike: dict[tuple[Hardware, tuple[str, ...]], list[Row]] = defaultdict(list)
        for row in result.values if chosen.check.chart and rule.at_least else ():
            if row.reference and row.nodes[0] in examination.hardware_of:
                split = tuple(row.labels.get(name, "") for name in rule.by)
                alike[examination.hardware_of[row.nodes[0]], split].append(row)
        ranked = sorted(alike.items(), key=lambda item: all(row.within for row in item[1]))
        for (hardware, split), rows in ranked[: _MOST_CHARTS * len(examination.groups)]:
            reference, unit = rows[0].reference or (0, "")
            factor, shown_in = handier_unit(unit, float(reference or 0))
            usual, floor = float(reference or 0) * factor, rule.bounds["at_least"].amount
            is_one_of_several = sum(key[0] is hardware for key in alike) > 1
            named = f" ({', '.join(filter(None, split))})" if is_one_of_several else ""
            points = [_point(examination, row, usual) for row in rows]
            yield Comparison(
                title=chosen.check.chart + named,
                hardware=hardware.name,
                unit=shown_in or "",
                points=tuple(points if len(points) <= _MOST_POINTS else _lowest(points)),
                lower_limit=usual * float(floor) / 100,
            )


def _point(examination: Examination, row: Row, usual: float) -> Point:
    node = row.nodes[0]
    card = examination.survey(node).card(row.gpu) if row.gpu else None
    return Point(
        node=node,
        part=str(card) if card else row.subject.partition(", ")[2] if row.src else "",
        value=float(f"{usual * (share_of(row) or 0):.6g}"),
        is_flagged=row.within is False,
    )


def _lowest(points: list[Point]) -> list[Point]:
    by_node: dict[str, Point] = {}
    for point in points:
        by_node[point.node] = min(by_node.get(point.node, point), point, key=lambda p: p.value)
    return list(by_node.values())
