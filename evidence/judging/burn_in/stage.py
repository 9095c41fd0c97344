"""A burn-in's runs as one test for each node, which is then judged like any other stage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from evidence import spans
from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.judging.bounds import Judged
from evidence.judging.burn_in.course import Course, together
from evidence.judging.burn_in.figures import Standing, figure_of
from evidence.judging.burn_in.load import is_weighed
from evidence.judging.burn_in.outages import outages_by_node, unmatched_length
from evidence.judging.burn_in.parts import Part, parts_by_node
from evidence.judging.burn_in.requirements import in_the_windows, with_measurement
from evidence.judging.burn_in.windows import NodeWindow, lacks_of
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import State
from evidence.measuring.burn_in.tallies import adds_up
from evidence.measuring.figures import NO_FIGURES, Figures, Measurement
from evidence.measuring.subjects import of_node, of_run, selects_node
from evidence.plan import burn_in
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.runs.record import Record
from evidence.units import elapsed

#: Nodes start one after another, but the cluster's figures need so much of the window in common.
_COMMON_SHARE = 0.9


class BurnIn:
    def __init__(
        self,
        plan: Plan,
        stage: str,
        runs: Sequence[CountedRun],
        nodes: Sequence[str],
        record: Record,
        doubts: Sequence[Doubt],
    ) -> None:
        """`doubts` are those on the whole stage."""
        self.plan, self.stage, self.nodes, self.record = plan, stage, nodes, record
        self._runs, self._doubts = runs, doubts
        self._figures: dict[str, tuple[dict[str, list[Figures]], list[Doubt]]] = {}

    @cached_property
    def windows(self) -> dict[str, NodeWindow]:
        """Of the nodes whose window has opened."""
        parts, settings = parts_by_node(self._runs), self.plan.stages[self.stage]
        outages = outages_by_node(self.plan, self.record, list(parts))
        short = {n for one in self._doubts if one.reason is Reason.MISSING_RUN for n in one.nodes}
        unmatched = 0
        if any(one.reason is Reason.UNMATCHED_RECORD for one in self._doubts):
            unmatched = unmatched_length(self.plan, self.stage, parts, self.record)
        found = (
            NodeWindow(node, settings, own, outages.get(node, ()), node in short, unmatched)
            for node, own in parts.items()
        )
        return {window.node: window for window in found if window.parts}

    @cached_property
    def cluster(self) -> Course | None:
        """None until every node has begun, and if their windows have no time in common."""
        is_named = len(self.nodes) >= self.plan.nodes_in(self.stage).count
        if not (is_named and all(node in self.windows for node in self.nodes)):
            return None
        return together([self.windows[node].course for node in self.nodes])

    def as_one_test(self, rule: Requirement) -> list[CountedRun]:
        """The stage's runs, each with what it shows of this rule as a part of its window."""
        if rule.metric in burn_in.FIGURES:
            return self._with_figures(rule)
        return in_the_windows(self.plan, rule, self._runs, self.windows, self._doubted)

    def doubts_on(self, rule: Requirement) -> list[Doubt]:
        """What the windows lack, beside the doubts on single runs."""
        doubts = list(self._on_windows)
        if rule.metric in burn_in.FIGURES:
            doubts += self._figures_of(rule)[1]
        if rule.metric not in (burn_in.AVAILABILITY, burn_in.LONGEST_STRETCH):
            doubts += self._hardly_run
        chosen = (
            replace(one, nodes=tuple(n for n in one.nodes if self._is_asked(rule, n)))
            for one in doubts
        )
        doubts = [one for one in chosen if one.nodes]
        if burn_in.is_of_the_cluster(rule):
            doubts += list(self._on_the_cluster(doubts))
        return doubts

    def with_its_runs(self, rule: Requirement, judged: Judged) -> Judged:
        """A run that broke off shares in a failure of the window, so it cannot be voided."""
        row = judged.row
        is_of_the_window = (
            rule.metric in burn_in.FIGURES or adds_up(self.plan, rule) or is_weighed(rule)
        )
        if row.within is not False or not is_of_the_window:
            return judged
        windows = (self.windows[node] for node in row.nodes if node in self.windows)
        runs = dict.fromkeys((*row.runs, *(run for one in windows for run in one.broken_runs)))
        return replace(judged, row=row.model_copy(update={"runs": tuple(runs)}))

    @cached_property
    def _planned(self) -> frozenset[str]:
        return frozenset(self.nodes)

    def _is_asked(self, rule: Requirement, node: str) -> bool:
        return node in self._planned and selects_node(rule, "node", node)

    def _with_figures(self, rule: Requirement) -> list[CountedRun]:
        figures, runs = self._figures_of(rule)[0], []
        for run in self._runs:
            uptimes = run.measured.uptimes
            if not (run.id in figures or run.doubts or any(u.doubts or u.notes for u in uptimes)):
                runs.append(run)  # nearly all of a large order's, whose own measurement is empty
                continue
            own = Measurement(
                Figures.join([NO_FIGURES, *figures[run.id]]) if run.id in figures else NO_FIGURES,
                tuple(doubt for one in uptimes for doubt in one.doubts),
                uptimes[0].notes if uptimes else (),
                tuple(source for one in uptimes for source in one.sources),
            )
            runs.append(with_measurement(run, rule, own))
        return runs

    def _figures_of(self, rule: Requirement) -> tuple[dict[str, list[Figures]], list[Doubt]]:
        """By the run that carries them, and what they lack."""
        if rule.id not in self._figures:
            figures: dict[str, list[Figures]] = defaultdict(list)
            doubts: list[Doubt] = []
            for standing in self._standings(rule):
                figure, lacks = figure_of(rule, standing)
                figures[standing.cited.run.id].append(figure)
                doubts += lacks
            for window in self.windows.values():
                doubts += _never_available(window)
                doubts += (one.doubt for one in window.misdated if one.is_shifted)
            self._figures[rule.id] = dict(figures), doubts
        return self._figures[rule.id]

    def _standings(self, rule: Requirement) -> Iterator[Standing]:
        if not burn_in.is_of_the_cluster(rule):
            for node, one in self.windows.items():
                if selects_node(rule, "node", node):
                    cited, is_doubted = _cited(rule, one), node in self._doubted
                    yield Standing(
                        of_node(node), one.course, one.at_best, cited, is_doubted, one.lacks()
                    )
        elif self.cluster:
            windows = [self.windows[node] for node in self.nodes]
            is_apart = self._are_apart
            yield Standing(
                of_run(tuple(self.nodes))._replace(name="All nodes together"),
                self.cluster,
                None if is_apart else together([one.at_best for one in windows]),
                _cited(rule, max(windows, key=lambda one: spans.length(one.course.down))),
                is_apart or not self._doubted.isdisjoint(self.nodes),
                [lack for one in windows for lack in one.lacks()],
            )

    @cached_property
    def _doubted(self) -> set[str]:
        """The nodes whose figures cannot pass, even if their window has."""
        doubted = {node for doubt in self._on_windows for node in doubt.nodes}
        for node, window in self.windows.items():
            standing = (p for p in window.everything if p.run.counts_against_its_stage)
            is_held_up = any(p.doubts or p.run.state is not State.VALID for p in standing)
            is_shifted = any(one.is_shifted for one in window.misdated)
            if is_held_up or is_shifted or window.lacks_a_run or not window.was_available:
                doubted.add(node)
        return doubted

    @cached_property
    def _on_windows(self) -> list[Doubt]:
        doubts = [doubt for window in self.windows.values() for doubt in window.changes()]
        length = self.plan.stages[self.stage].window
        if waiting := [one for one in self.windows.values() if not one.course.has_passed]:
            nodes = tuple(one.node for one in waiting)
            least = elapsed(min(one.course.length for one in waiting) // 1000)
            what = f"the window of {length} has not passed on {name_some(nodes)}"
            what += f": {'at least ' if len(nodes) > 1 else ''}{least} of it has"
            doubts.append(Doubt(Reason.WINDOW_OPEN, what, nodes, remedy="Go on with the stage"))
        return [*doubts, *self._copies()]

    def _copies(self) -> Iterator[Doubt]:
        """The same readings under other times. With the same times, they add nothing anyway."""
        first: dict[str, Part] = {}
        parts = (part for window in self.windows.values() for part in window.everything)
        for part in sorted((p for p in parts if p.uptime.checksum), key=lambda part: part.start):
            other = first.setdefault(part.uptime.checksum, part)
            times = {one.start + (one.uptime.first_row or 0) for one in (part, other)}
            node = part.uptime.node
            if len(times) > 1 and self.windows[node].counts(part):
                what = f"run {part.run.id} has the readings of run {other.run.id}, at other times"
                yield Doubt(Reason.COUNTED_TWICE, what, (node,))

    @cached_property
    def _hardly_run(self) -> list[Doubt]:
        """Two short runs far apart are no burn-in, even where the plan forgets to say so."""
        if burn_in.bounds_the_time(self.plan, self.stage):
            return []
        nodes = tuple(node for node, one in self.windows.items() if _has_hardly_run(one))
        what = f"{name_some(nodes)} ran for less than half of the window"
        remedy = "Record a repair, which opens a new window, and run the stage throughout"
        return [Doubt(Reason.GAP, what, nodes, remedy=remedy)] if nodes else []

    @property
    def _are_apart(self) -> bool:
        windows = [self.windows[node] for node in self.nodes]
        common = min(one.course.end for one in windows) - max(one.course.start for one in windows)
        return common < _COMMON_SHARE * windows[0].length

    def _on_the_cluster(self, doubts: Sequence[Doubt]) -> Iterator[Doubt]:
        """It is one figure, so what any node lacks, all lack."""
        nodes = tuple(self.nodes)
        if any(node not in self.windows for node in nodes):
            yield Doubt(Reason.MISSING_RUN, "some nodes have no run", nodes, is_explained=True)
            return
        if doubts:
            yield replace(doubts[0], nodes=nodes, is_explained=True)
        if nodes and self._are_apart:
            what = "the nodes' windows have less than nine tenths of their time in common"
            remedy = "Record a repair of all the nodes, and run the stage on them together"
            yield Doubt(Reason.TOO_SHORT, what, nodes, remedy=remedy)


def _cited(rule: Requirement, window: NodeWindow) -> Part:
    """The run at the longest hole that no outage excuses, or else the last."""
    course, holes = window.course, window.course.holes
    if burn_in.OF_THE_CLUSTER.get(rule.metric, rule.metric) == burn_in.INTERRUPTIONS:
        holes = holes[course.began_late :]
    if holes:
        part = window.run_at(max(holes, key=course.counted)[0])
        later = (one for one in window.parts if one.start > part.start)
        for one in (part, *later):
            if not window.is_a_false_start(one):
                return one
    return window.parts[-1]


def _never_available(window: NodeWindow) -> list[Doubt]:
    """It has had no interruption either, and that must not pass."""
    if window.was_available:
        return []
    what = f"{window.node} never had readings from all its cards within 60 s of each other"
    lacks = [lack for part in window.parts[-3:] for lack in lacks_of(part)]
    return lacks or [Doubt(Reason.GAP, what, (window.node,))]


def _has_hardly_run(window: NodeWindow) -> bool:
    course = window.course
    ran = course.available
    if all(part.uptime.last_row is None for part in window.parts):
        claimed = spans.joined((part.start, part.end) for part in window.parts)
        ran = spans.length(spans.within(claimed, course.start, course.end))
    return course.has_passed and 2 * ran < course.length
