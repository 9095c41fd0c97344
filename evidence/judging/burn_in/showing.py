"""A burn-in's timelines, for the evaluation."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from evidence import spans
from evidence.hosts import name_some
from evidence.judging.burn_in.causes import cause_of
from evidence.judging.burn_in.course import Course
from evidence.judging.burn_in.outages import nodes_of, span_of
from evidence.judging.burn_in.results import BurnInResult, Downtime, OutageResult, WindowResult
from evidence.judging.burn_in.stage import BurnIn
from evidence.judging.burn_in.windows import NodeWindow
from evidence.judging.evaluation import RequirementResult, State, Verdict, worst
from evidence.plan import burn_in
from evidence.runs.record import Outage
from evidence.spans import Span

_MOST_DOWNTIMES = 50
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def result_of(stage: BurnIn, results: Sequence[RequirementResult]) -> BurnInResult:
    plan, by_id = stage.plan, {one.id: one for one in results}
    rules = plan.requirements_in(stage.stage)
    of_nodes = [
        _in_this_stage(by_id[rule.id], stage.stage)
        if plan.stages_of(rule)[1:]
        else by_id[rule.id].nodes
        for rule in rules
        if not (burn_in.is_of_the_cluster(rule) or rule.informational)
    ]
    of_all = [by_id[rule.id].verdict for rule in rules if burn_in.is_of_the_cluster(rule)]
    windows = [stage.windows[node] for node in stage.nodes if node in stage.windows]
    outages = [
        (one, span_of(one), set(nodes_of(plan, one, stage.nodes)))
        for one in stage.record.all(Outage)
    ]
    nodes = []
    for window in windows:
        verdicts = [one[window.node] for one in of_nodes if window.node in one]
        own = [(span, one.why) for one, span, named in outages if window.node in named]
        nodes.append(_of_node(window, own, verdicts))
    cluster = None
    if stage.cluster and len(windows) > 1:
        cluster = _of_cluster(stage.cluster, windows, of_all)
    return BurnInResult(
        stage=stage.stage,
        window=str(plan.stages[stage.stage].window),
        nodes=tuple(nodes),
        not_begun=tuple(node for node in stage.nodes if node not in stage.windows),
        cluster=cluster,
        outages=tuple(
            _of_outage(one, span, [window for window in windows if window.node in named])
            for one, span, named in outages
        ),
    )


def _in_this_stage(result: RequirementResult, stage: str) -> dict[str, Verdict]:
    """By node, where that is not a pass."""
    found: dict[str, Verdict] = {}
    for verdict, rows in (
        (Verdict.WARN, result.warned),
        (Verdict.INSUFFICIENT, result.missing),
        (Verdict.FAIL, result.failed),
    ):
        found |= {node: verdict for row in rows if row.stage == stage for node in row.nodes}
    return found


def _time(milliseconds: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)


def _longest(some: Sequence[Span]) -> list[Span]:
    return sorted(some, key=lambda span: span[0] - span[1])[:_MOST_DOWNTIMES]


def _figures(
    course: Course, downtimes: Iterator[Downtime], verdicts: Sequence[Verdict]
) -> WindowResult:
    judged = set(verdicts) - {Verdict.INFO}
    return WindowResult(
        opened=_time(course.start),
        ends=_time(course.end),
        reached=_time(course.reached),
        availability_percent=float(course.figure(burn_in.AVAILABILITY)),
        interruptions=course.interruptions,
        longest_stretch_seconds=course.longest_stretch // 1000,
        available_seconds=course.available // 1000,
        left_out_seconds=round(spans.length(course.left_out) / 1000),
        downtimes=tuple(sorted(downtimes, key=lambda one: one.start)),
        unlisted=max(len(course.down) - _MOST_DOWNTIMES, 0),
        verdict=worst(judged).value if judged else None,
    )


def _of_node(
    window: NodeWindow, outages: Sequence[tuple[Span, str]], verdicts: Sequence[Verdict]
) -> WindowResult:
    course = window.course

    def downtimes() -> Iterator[Downtime]:
        for start, end in _longest(course.down):
            hole = next(one for one in course.holes if one[0] <= start < one[1])
            cause, run, source = cause_of(window, hole)
            if course.began_late and hole == course.holes[0]:
                cause = f"Not yet available. {cause}"
            yield Downtime(start=_time(start), end=_time(end), cause=cause, run=run, source=source)
        for start, end in _longest(course.left_out):
            why = dict.fromkeys(why for span, why in outages if spans.within([span], start, end))
            cause = f"Agreed outage: {'; '.join(why)}"
            yield Downtime(start=_time(start), end=_time(end), cause=cause, is_left_out=True)

    broken = sum(
        part.run.state is State.VALID and part.run.own_state is not State.VALID
        for part in window.parts
    )
    own = {"node": window.node, "runs": len(window.parts), "broken_runs": broken}
    return _figures(course, downtimes(), verdicts).model_copy(update=own)


def _of_cluster(
    course: Course, windows: Sequence[NodeWindow], verdicts: Sequence[Verdict]
) -> WindowResult:
    def downtimes() -> Iterator[Downtime]:
        troubled = [one for one in windows if one.course.down]
        for start, end in _longest(course.down):
            down = [one.node for one in troubled if spans.within(one.course.down, start, end)]
            cause = f"Not available: {name_some(down, 3)}."
            yield Downtime(start=_time(start), end=_time(end), cause=cause)
        for start, end in _longest(course.left_out):
            yield Downtime(
                start=_time(start), end=_time(end), cause="Agreed outage", is_left_out=True
            )

    return _figures(course, downtimes(), verdicts)


def _of_outage(outage: Outage, span: Span, windows: Sequence[NodeWindow]) -> OutageResult:
    left_out = {
        one.node: spans.length(part for part in one.course.left_out if spans.within([part], *span))
        for one in windows
    }
    return OutageResult(
        start=outage.start,
        end=outage.end,
        why=outage.why,
        nodes=tuple(node for node, length in left_out.items() if length),
        seconds=round(max(left_out.values(), default=0) / 1000),
    )
