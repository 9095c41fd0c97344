"""A burn-in's timelines, for the evaluation."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from evidence import spans
from evidence.hosts import name_some
from evidence.judging.burn_in.causes import cause_of, event_beside
from evidence.judging.burn_in.course import Course
from evidence.judging.burn_in.outages import nodes_of, span_of
from evidence.judging.burn_in.results import BurnInResult, Downtime, OutageResult, WindowResult
from evidence.judging.burn_in.stage import BurnIn
from evidence.judging.burn_in.windows import NodeWindow
from evidence.judging.cluster_failures import ClusterFailure
from evidence.judging.evaluation import RequirementResult, State, Verdict, worst
from evidence.plan import burn_in
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.wording import metric_title
from evidence.runs.record import Outage
from evidence.spans import Span

_MOST_DOWNTIMES = 50
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def result_of(stage: BurnIn, results: Sequence[RequirementResult]) -> BurnInResult:
    plan, by_id = stage.plan, {one.id: one for one in results}
    rules = plan.requirements_in(stage.stage)
    of_nodes = [
        verdicts_in(plan, rule, by_id[rule.id], stage.stage)
        for rule in rules
        if not (burn_in.is_of_the_cluster(rule) or rule.informational)
    ]
    joint = filter(burn_in.is_of_the_cluster, rules)
    of_all = [joint_verdict(plan, rule, by_id[rule.id], stage.stage) for rule in joint]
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
        cluster = _of_cluster(stage.cluster, windows, list(filter(None, of_all)))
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


def cluster_failures(
    stages: Iterable[BurnIn], results: Sequence[RequirementResult]
) -> Iterator[ClusterFailure]:
    by_id = {one.id: one for one in results}
    for stage in stages:
        failed = {
            rule.id: rule.title or metric_title(rule.metric)
            for rule in stage.plan.requirements_in(stage.stage)
            if burn_in.is_of_the_cluster(rule)
            and any(row.stage == stage.stage for row in by_id[rule.id].failed)
        }
        if not (failed and len(stage.nodes) > 1 and (cluster := stage.cluster)):
            continue
        common = cluster.start, cluster.reached
        down = {
            node: spans.length(spans.within(stage.windows[node].course.down, *common))
            for node in stage.nodes
        }
        failing = {
            node
            for one in results
            for row in one.failed
            if one.id not in failed or row.stage != stage.stage
            for node in row.nodes
        }
        if interrupted := [node for node in stage.nodes if down[node]]:
            yield ClusterFailure(
                stage=stage.stage,
                requirements=failed,
                interrupted=tuple(sorted(interrupted, key=lambda node: -down[node])),
                bystanders=tuple(n for n in stage.nodes if not (down[n] or n in failing)),
            )


def verdicts_in(
    plan: Plan, rule: Requirement, result: RequirementResult, stage: str
) -> dict[str, Verdict]:
    """By node. Of a requirement on several stages, a node that only the others hold up has none."""
    if len(plan.stages_of(rule)) == 1:
        return result.nodes
    found: dict[str, Verdict] = {
        node: Verdict.PASS for node, own in result.nodes.items() if own.passes
    }
    for verdict, rows in (
        (Verdict.WARN, result.warned),
        (Verdict.INSUFFICIENT, result.missing),
        (Verdict.FAIL, result.failed),
    ):
        found |= {node: verdict for row in rows if row.stage == stage for node in row.nodes}
    return found


def joint_verdict(
    plan: Plan, rule: Requirement, result: RequirementResult, stage: str
) -> Verdict | None:
    if len(plan.stages_of(rule)) == 1:
        return result.verdict
    verdicts = verdicts_in(plan, rule, result, stage)
    return worst(verdicts.values()) if verdicts else None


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
        longest_stretch_seconds=round(course.longest_stretch / 1000),
        available_seconds=round(course.available / 1000),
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
            if event := event_beside(window, (start, end)):
                cause = f"{cause.rstrip('.')}. Beside it: {event}."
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
        one.node: [part for part in one.course.left_out if spans.within([part], *span)]
        for one in windows
    }
    # As for the cluster's timeline, from the first node's stop to the last one's return.
    whole = spans.joined(part for own in left_out.values() for part in own)
    return OutageResult(
        start=outage.start,
        end=outage.end,
        why=outage.why,
        nodes=tuple(node for node, own in left_out.items() if own),
        seconds=round(spans.length(whole) / 1000),
    )
