"""Card against card, cold against hot, alone against together, the first run against repeats."""

from collections.abc import Iterator, Sequence
from statistics import median

from evidence.cards import in_order
from evidence.judging.bounds import in_unit
from evidence.judging.evaluation import RequirementResult
from evidence.plan.criteria import Criteria
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.wording import metric_title
from evidence.units import unit_of
from evidence.views.pictures.drawing import COLOURS, Picture, Plot, Section, in_words, titled
from evidence.views.study import Iterations, Study, compared

Group = tuple[str, list[Iterations]]


def section(plan: Plan, studies: Sequence[Study], node: str) -> Section:
    """`studies` are of the node's runs that count, in order of time."""
    pictures: list[Picture] = []
    for item in compared(plan):
        found = [
            (s, own)
            for s in studies
            if (own := [i for i in s.iterations if (i.requirement, i.node) == (item.id, node)])
        ]
        if found:
            pictures += (
                _strips(item, title, groups) for title, groups in _views(plan, item, found)
            )
    lead = (
        "Each dot is one iteration after warm-up, and each bar a card's median. Cold and hot need "
        "stages that state how they start, and alone needs one that runs card by card."
    )
    return Section(f"Comparisons on {node}", pictures, lead)


def _views(
    plan: Plan, item: Requirement, found: Sequence[tuple[Study, list[Iterations]]]
) -> Iterator[tuple[str, list[Group]]]:
    def where(per: str | None, start: str | None = "any") -> list[Iterations]:
        stages = [n for n, s in plan.stages.items() if s.per == per and start in ("any", s.start)]
        return [one for study, own in found if study.stage in stages for one in own]

    own_stage = [
        (study, own) for study, own in found if study.stage in plan.stages_of(item)
    ] or list(found)
    yield "Card against card", [("", [one for _, own in own_stage for one in own])]
    if where(None, "cold") and where(None, "hot"):
        yield "Cold against hot", [("cold", where(None, "cold")), ("hot", where(None, "hot"))]
    if where("gpu") and where(None):
        yield "Alone against together", [("alone", where("gpu")), ("together", where(None))]
    first: dict[str, Study] = {}
    turns: tuple[list[Iterations], list[Iterations]] = [], []
    for study, own in (pair for pair in own_stage if pair[0].stage == own_stage[0][0].stage):
        for one in own:
            turns[first.setdefault(one.card.key, study) is not study].append(one)
    if turns[1]:
        yield "First run against repeats", [("first", turns[0]), ("repeats", turns[1])]


def _strips(item: Requirement, title: str, groups: Sequence[Group]) -> Picture:
    everything = [one for _, own in groups for one in own]
    bound = next(iter(item.limits), None) if not item.relative_to else None
    own_unit = everything[0].unit
    unit = bound.unit if bound and bound.dimension == unit_of(own_unit).dimension else own_unit
    cards = in_order(one.card for one in everything)

    def values(own: Sequence[Iterations], key: str) -> list[float]:
        fitting = (
            i
            for i in own
            if i.card.key == key and unit_of(i.unit).dimension == unit_of(unit).dimension
        )
        factors = ((i, float(unit_of(i.unit).factor / unit_of(unit).factor)) for i in fitting)
        return [v * factor for i, factor in factors for v in i.values]

    table = [[values(own, card.key) for _, own in groups] for card in cards]
    limits = [
        float(in_unit(b.amount, unit) or 0)
        for b in item.bounds.values()
        if bound and unit == bound.unit
    ]
    known = [*(value for row in table for cell in row for value in cell), *limits]
    plot, room = Plot(min(known), max(known)), 0.8 / len(cards) / len(groups)
    for place, (card, row) in enumerate(zip(cards, table, strict=True)):
        plot.label((place + 0.5) / len(cards), card.index or card.key[-4:])
        for number, cell in enumerate(row):
            left = (place + 0.1) / len(cards) + number * room
            plot.dots(
                [
                    (left + room * (0.15 + 0.7 * (n + 0.5) / len(cell)), v)
                    for n, v in enumerate(cell)
                ],
                COLOURS[number],
                2.5,
            )
            if cell:
                plot.path(
                    f"M{plot.at(left + 0.1 * room, median(cell))}H{plot.x(left + 0.9 * room):.1f}",
                    "#111",
                    1.2,
                )
    for limit in limits:
        plot.bound(limit)
    caption = f"{item.title or metric_title(item.metric)}, by card."
    pairs = [
        (median(row[1]) / median(row[0]) - 1, c)
        for c, row in zip(cards, table, strict=True)
        if len(row) == 2 and all(row) and median(row[0])
    ]
    if pairs:
        change, card = max(pairs, key=lambda pair: abs(pair[0]))
        caption += (
            f" Left {groups[0][0]}, right {groups[1][0]}. The largest change is {change:+.1%}, "
            f"on {card}."
        )
    return plot.picture(titled(title, unit), caption)


def _levels(criteria: Criteria, unit: str | None) -> list[float]:
    shown = (in_unit(bound.amount, unit) for bound in criteria.bounds.values())
    return [bound for bound in shown if isinstance(bound, int | float)]


def judged_values(item: Requirement, result: RequirementResult) -> Picture | None:
    """Every value that a requirement was judged on, against its bounds."""
    rows = [one for one in result.values if one.kind == "value" and one.unit == result.unit]
    points = [(one.value, one) for one in rows if isinstance(one.value, int | float)]
    bounds, warnings = (_levels(one, result.unit) for one in (item, item.warn or Criteria()))
    everything = [*(value for value, _ in points), *bounds, *warnings]
    if item.equals or len(points) < 2 or len(set(everything)) < 2:
        return None
    plot = Plot(min(everything), max(everything))
    placed = [(((n + 0.5) / len(points), value), row) for n, (value, row) in enumerate(points)]
    plot.dots([point for point, row in placed if row.within is not False])
    plot.crosses([point for point, row in placed if row.within is False])
    for bound in bounds:
        plot.bound(bound)
    for bound in warnings:
        plot.bound(bound, dashes="1 3")
    caption = f"{len(points)} values" + f" in {in_words(result.unit)}" * bool(result.unit)
    if result.unlisted:
        caption += f", of {len(points) + result.unlisted:,}; none of the others breaks a limit"
    caption += ". Dashes are a limit; a cross breaks one." if bounds else "."
    if warnings:
        caption += " A value beyond the dotted line gives a warning."
    return plot.picture(f"{item.id} {item.title or metric_title(item.metric)}", caption)
