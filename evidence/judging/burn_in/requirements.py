"""What each run shows of an ordinary requirement, once it is a part of its nodes' windows."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from evidence.doubts import Doubt
from evidence.judging.burn_in.excuses import Excuses
from evidence.judging.burn_in.load import is_weighed, weighed_load
from evidence.judging.burn_in.totals import totals_of, with_totals
from evidence.judging.burn_in.windows import NodeWindow
from evidence.judging.counted_runs import CountedRun
from evidence.measuring.burn_in.tallies import adds_up
from evidence.measuring.figures import Figures, Measurement
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan


def in_the_windows(
    plan: Plan,
    rule: Requirement,
    runs: Sequence[CountedRun],
    windows: Mapping[str, NodeWindow],
    unsure: Container[str],
) -> list[CountedRun]:
    """The windows of the `unsure` nodes may yet turn out otherwise."""
    excused: dict[tuple[str, Doubt], set[str]] = defaultdict(set)
    # By run: the nodes whose own figures are not judged, and the window's figures that it carries.
    set_aside: dict[str, set[str]] = defaultdict(set)
    totals: dict[str, list[Figures]] = defaultdict(list)
    for node, window in windows.items():
        excuses = Excuses(plan, rule, window)
        for run_and_doubt in excuses:
            excused[run_and_doubt].add(node)
        for name in excuses.runs_set_aside:
            set_aside[name].add(node)
        for name, total in totals_of(rule, window) if adds_up(plan, rule) else ():
            totals[name].append(total)
        if is_weighed(rule):
            is_unsure = node in unsure or not excuses.cover_all_doubts
            for name, load in weighed_load(rule, window, is_unsure=is_unsure):
                set_aside[name].add(node)
                totals[name] += [] if load is None else [load]

    def as_a_part(run: CountedRun) -> CountedRun:
        own = run.measured.measurements[rule.id]
        left = (
            replace(one, nodes=tuple(n for n in one.nodes if n not in excused[run.id, one]))
            for one in own.doubts
        )
        figures = with_totals(_unjudged(own.figures, set_aside[run.id]), totals[run.id])
        doubts = tuple(one for one in left if one.nodes)
        return with_measurement(run, rule, replace(own, figures=figures, doubts=doubts))

    changed = {*totals, *set_aside, *(name for name, _ in excused)}
    return [as_a_part(run) if run.id in changed else run for run in runs]


def with_measurement(run: CountedRun, rule: Requirement, measurement: Measurement) -> CountedRun:
    return replace(run, measured=replace(run.measured, measurements={rule.id: measurement}))


def _unjudged(figures: Figures, nodes: set[str]) -> Figures:
    """Those of these nodes then only show that their subjects were there."""
    if not nodes:
        return figures
    is_theirs = figures.subjects.test(lambda one: one.tied and nodes.issuperset(one.nodes))
    return Figures.join([figures.take(~is_theirs), figures.take(is_theirs).with_role(0)])
