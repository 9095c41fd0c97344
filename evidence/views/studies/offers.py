"""Offers side by side: gates first, then eight measures. Only like is ranked against like."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from evidence.hosts import name_some
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import Evaluation, RequirementResult
from evidence.metrics import family
from evidence.plan.requirement import Requirement
from evidence.plan.scales import scale_of
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_criterion, describe_quantity
from evidence.units import unit_of
from evidence.views.studies.figures import figures_of, valid_in

#: Each measure, with the families or metrics that belong to it.
MEASURES = {
    "Throughput": ("throughput", "inference.throughput_at_target"),
    "Model FLOPs utilisation": ("train.mfu",),
    "Scaling": ("scaling",),
    "Tail latency": ("serve.latency", "inference.tail_growth"),
    "Time to the first result": ("start", "mark.time_to_first_result"),
    "Reliability": ("sustained", "recovery", "mark.recovery_time"),
    "Cost per result": ("cost",),
    "Operational fit": ("attested",),
}
_MORE_IS_BETTER = (
    *("train.mfu", "scaling.efficiency", "scaling.speedup", "inference.throughput_at_target"),
    *("sustained.throughput_trend",),
)
_DRIFTS = ("sustained.storage_drift", "sustained.network_drift")
#: These are stated, not measured, so one value has no noise.
_EXACT = ("attested",)
_ONE_WAY = ({True}, {False})


@dataclass(frozen=True)
class Cell:
    #: One for each run, or for a requirement each judged value.
    values: list[float]
    unit: str
    #: What must be the same for a ranking.
    workload: tuple[tuple[str, str], ...] = ()
    #: `best`, `tie` (with the best), `behind`, or empty where it is not ranked.
    rank: str = ""
    why_unranked: str = ""
    runs: int = 1
    #: For an answer, whether its question wants it high. None if the plan does not say.
    more_is_better: bool | None = None

    @property
    def median(self) -> float:
        return median(self.values)

    @property
    def span(self) -> tuple[float, float]:
        return min(self.values), max(self.values)


#: With its metric and its title.
TitledCell = tuple[str, str, Cell]


@dataclass(frozen=True)
class Offer:
    name: str
    plan: Plan
    #: Its brief is enough.
    result: Evaluation
    cells: Sequence[TitledCell]


@dataclass(frozen=True)
class Line:
    metric: str
    title: str
    cells: list[Cell | None]


@dataclass(frozen=True)
class Gate:
    id: str
    title: str
    criterion: str
    #: Each offer's result, with its criterion if its plan has changed that.
    cells: list[tuple[RequirementResult | None, str]] = field(default_factory=list)


def gates(offers: Sequence[Offer]) -> list[Gate]:
    rules = [{r.id: r for r in one.plan.requirements if not r.informational} for one in offers]
    found = []
    for name in dict.fromkeys(name for own in rules for name in own):
        words = [
            f"{describe_quantity(own[name])}: {describe_criterion(own[name])}"
            if name in own
            else ""
            for own in rules
        ]
        usual = Counter(filter(None, words)).most_common(1)[0][0]
        rule = rules[words.index(usual)][name]
        gate = Gate(name, rule.title or rule.metric, describe_criterion(rule))
        for offer, text in zip(offers, words, strict=True):
            result = next((r for r in offer.result.requirements if r.id == name and text), None)
            gate.cells.append((result, text * (text != usual)))
        found.append(gate)
    return found


def measures(offers: Sequence[Offer]) -> list[tuple[str, list[Line]]]:
    lines: dict[tuple[str, str], list[Cell | None]] = {}
    for place, offer in enumerate(offers):
        for metric, title, cell in offer.cells:
            lines.setdefault((metric, title), [None] * len(offers))[place] = cell
    passing = [offer.result.verdict.passes for offer in offers]
    return [
        (
            name,
            [
                Line(metric, title, ranked(metric, cells, passing))
                for (metric, title), cells in lines.items()
                if _belongs(metric, own)
            ],
        )
        for name, own in MEASURES.items()
    ]


def _belongs(metric: str, measure: Sequence[str]) -> bool:
    return metric in measure or family(metric) in measure


def compared_requirements(plan: Plan) -> list[Requirement]:
    """Those whose judged values are set beside other offers'."""
    return [
        item
        for item in plan.requirements
        if any(_belongs(item.metric, measure) for measure in MEASURES.values())
        if not item.relative_to
        if not any(plan.analysis_of(item.metric, stage) for stage in plan.stages_of(item))
    ]


def _workload(plan: Plan, counted: Sequence[CountedRun], stage: str) -> tuple[tuple[str, str], ...]:
    runs = valid_in(counted, stage)
    used = {
        key: ", ".join(sorted({run.measured.run.used(key) or "" for run in runs}))
        for key in plan.stages[stage].frozen
    }
    gpus = plan.nodes_in(stage).count * plan.gpus_in(stage)
    return tuple(sorted((used | {"number of GPUs": str(gpus)}).items()))


def cells_of(
    plan: Plan, runs: Sequence[CountedRun], results: Sequence[RequirementResult]
) -> Iterator[TitledCell]:
    """`results` are those of the `compared_requirements`."""
    for row in (row for row in figures_of(plan, runs) if row.sound):
        analysis = plan.analysis_of(row.metric, row.stage)
        question = (
            analysis.model_dump(
                mode="json",
                include={"window", "target", "percentile", "latency", "mode"},
                exclude_none=True,
            )
            if analysis
            else {}
        )
        workload = (*_workload(plan, runs, row.stage), *((k, str(v)) for k, v in question.items()))
        yield (
            row.metric,
            f"{row.title}, stage {row.stage}",
            Cell(row.sound, row.unit, workload, runs=len(row.sound)),
        )
    for item, result in zip(compared_requirements(plan), results, strict=True):
        if result.unlisted:
            continue  # only its worst values are listed, which would be unfair to it
        rows = [one for one in result.values if one.kind == "value" and one.unit == result.unit]
        found, rule = [one.value for one in rows], describe_quantity(item)
        count = len({one.run for one in rows})
        if by_node := result.worst_passing or result.typical:
            # The listed values of a large order are its extremes, and would skew its median.
            found = [value for value, unit in by_node.values() if unit == result.unit]
            found += (one.value for one in rows if one.within is False)
            rule += ", by server"
        values = [float(value) for value in found if isinstance(value, int | float)]
        if values and not result.missing:
            stages = plan.stages_of(item)
            workload = (*(p for s in stages for p in _workload(plan, runs, s)), ("rule", rule))
            unit, more = result.unit or "", _wants_more(item)
            cell = Cell(values, unit, workload, runs=count, more_is_better=more)
            yield item.metric, item.title or item.metric, cell


def _wants_more(item: Requirement) -> bool | None:
    """By its bound or, without one, because it asks for a score."""
    if not item.limits:
        return True if scale_of(item) else None
    if item.bound_keys <= {"at_least", "above"}:
        return True
    return False if item.bound_keys <= {"at_most", "below"} else None


def ranked(metric: str, cells: Sequence[Cell | None], passing: Sequence[bool]) -> list[Cell | None]:
    """Two results whose runs' ranges overlap are a tie."""
    reasons = dict(_reasons_not_to_rank(metric, cells, passing))
    rivals = {place: cell for place, cell in enumerate(cells) if cell and place not in reasons}
    if len(rivals) == 1:
        reasons |= dict.fromkeys(rivals, "no other is comparable")
        rivals = {}
    more = metric in _MORE_IS_BETTER or (
        family(metric) == "throughput" and not metric.endswith(("share", "spread"))
    )
    if metric in _EXACT:
        more = any(cell.more_is_better for cell in rivals.values())

    def scores(cell: Cell) -> list[float]:
        own = (value * float(unit_of(cell.unit).factor) for value in cell.values)
        return [-abs(value) if metric in _DRIFTS else value if more else -value for value in own]

    best = max(map(scores, rivals.values()), key=median, default=[])
    top = [place for place, cell in rivals.items() if max(scores(cell)) >= min(best)]
    ranks = dict.fromkeys(rivals, "behind") | dict.fromkeys(top, "tie" if top[1:] else "best")
    return [
        cell and replace(cell, rank=ranks.get(place, ""), why_unranked=reasons.get(place, ""))
        for place, cell in enumerate(cells)
    ]


def _reasons_not_to_rank(
    metric: str, cells: Sequence[Cell | None], passing: Sequence[bool]
) -> Iterator[tuple[int, str]]:
    present = {place: cell for place, cell in enumerate(cells) if cell}
    kinds = Counter(
        (c.workload, unit_of(c.unit).dimension) for p, c in present.items() if passing[p]
    )
    for place, cell in present.items():
        if not passing[place]:
            yield place, "it has not passed its gates"
            continue
        workload, dimension = kinds.most_common(1)[0][0]
        if unit_of(cell.unit).dimension != dimension:
            yield place, "another currency" if family(metric) == "cost" else "another unit"
        elif unlike := sorted({key for key, _ in {*cell.workload} ^ {*workload}}):
            yield place, f"another workload ({name_some(unlike)})"
        elif metric in _EXACT and {one.more_is_better for one in present.values()} not in _ONE_WAY:
            yield place, "the plans do not say whether more is better"
        elif cell.runs < 2 and metric not in _EXACT:
            yield place, "one run shows no noise"
