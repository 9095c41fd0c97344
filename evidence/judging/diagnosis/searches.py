"""Gathers the runs of each search, and concludes from them and not from the agent's word."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

from evidence.judging.counted_runs import CountedRun, repaired_nodes
from evidence.judging.diagnosis import wording
from evidence.judging.diagnosis.blame import blamed_for_good
from evidence.judging.diagnosis.measure import Measure, doubt_on, ending_of, speeds_among
from evidence.judging.diagnosis.outcomes import Cluster, Test, graded
from evidence.judging.diagnosis.repairs import with_repairs
from evidence.judging.diagnosis.results import Kind, Outcome, Search, SearchTest
from evidence.judging.evaluation import Preview, RequirementResult, Row, State
from evidence.judging.requirement import Trial
from evidence.plan.requirement import Requirement
from evidence.runs.record import Repair

#: The run that a search is about, if any, and the last repair before it.
_Occasion = tuple[str | None, datetime | None]
_NO_ATTEMPT = (State.REHEARSAL, State.PROFILED)


class Searches:
    def __init__(
        self,
        trial: Trial,
        results: Sequence[RequirementResult],
        previews: Mapping[str, Sequence[Preview]],
    ) -> None:
        self._trial, self._plan, self._results = trial, trial.plan, results
        #: By run and requirement, whether the run counts or not.
        self._broken: dict[str | None, dict[str, Row]] = defaultdict(dict)
        rows = [(one.id, row) for one in results for row in one.failed]
        rows += ((one.requirement, one.row) for own in previews.values() for one in own)
        for name, row in rows:
            if row.within is False and row.kind == "value" and len(row.nodes) > 1:
                self._broken[row.run].setdefault(name, row)

    def all(self) -> list[Search]:
        return [one for stage in self._plan.stages if self._rules(stage) for one in self._of(stage)]

    def _rules(self, stage: str) -> list[Requirement]:
        """Those on the run as a whole. A burn-in is many runs, and has no search."""
        if self._plan.stages[stage].window:
            return []
        return [rule for rule in self._plan.requirements_in(stage) if rule.each == "run"]

    def _of(self, stage: str) -> list[Search]:
        runs, nodes = self._trial.runs_in[stage], set(self._trial.nodes_in[stage])
        attempts = {
            run.id: run
            for run in runs
            if not (run.measured.run.diagnosis or run.state in _NO_ATTEMPT)
            if len(nodes) > 1 and nodes.issubset(run.measured.nodes)
        }
        repairs = [
            one.at
            for one in self._trial.record.all(Repair)
            if one.covers(stage) and nodes & set(repaired_nodes(self._plan, one))
        ]
        went_badly = cache(lambda name: self._ending(attempts[name])[0].is_bad)

        def occasion(time: datetime | None) -> _Occasion:
            """A test belongs to the latest bad run, or else the latest run, since any repair."""
            since = max((at for at in repairs if time is None or at <= time), default=None)
            earlier = [
                run
                for run in attempts.values()
                if time is None or run.measured.run.start <= time
                if since is None or run.measured.run.start >= since
            ]
            # Also one that is voided or replaced, or taking it out would regroup the tests.
            standing = (run for run in earlier if run.state is not State.BEFORE_AGREEMENT)
            latest = [run for run in standing if went_badly(run.id)][-1:] or earlier[-1:]
            return (latest[0].id if latest else None), since

        tests: dict[_Occasion, list[CountedRun]] = defaultdict(list)
        for run in runs:
            if run.measured.run.diagnosis and nodes.issuperset(run.measured.nodes):
                tests[occasion(run.measured.run.start)].append(run)
        now = occasion(None)
        if now[0] and attempts[now[0]].judged and went_badly(now[0]):
            tests.setdefault(now, [])
        pauses = [run.measured.run.start for run in attempts.values()]
        searches: list[Search] = []
        origin, so_far = None, list[CountedRun]()
        for key, own in tests.items():
            began = attempts.get(key[0] or "")
            search = self._search(stage, began, own, pauses, is_open=key == now)
            if searches and not began:
                # Only a repair lies between the two, and it may be that of another node.
                joined = self._search(stage, origin, [*so_far, *own], pauses, is_open=key == now)
                if _unrepaired(joined) > _unrepaired(searches[-1], search):
                    searches[-1], so_far = joined, [*so_far, *own]
                    continue
            searches.append(search)
            origin, so_far = began, own
        return searches

    def _ending(self, run: CountedRun) -> tuple[Outcome, str]:
        """A run of the stage itself is slow only by the plan's own bound."""
        rules, broken = self._rules(run.stage), self._broken[run.id]
        outcome, why = ending_of(self._plan, rules, run, broken)
        if outcome is Outcome.GOOD and not run.measured.run.diagnosis:
            for rule in (one for one in speeds_among(rules, broken) if one.id in broken):
                return Outcome.SLOW, f"It broke {rule.id}, “{rule.title or rule.metric}”."
        return outcome, why

    def _search(
        self,
        stage: str,
        origin: CountedRun | None,
        runs: list[CountedRun],
        pauses: Sequence[datetime],
        *,
        is_open: bool,
    ) -> Search:
        """`pauses` are the times at which the whole stage was tried."""
        first = [origin] if origin else []
        rules, broken = self._rules(stage), self._broken[origin.id] if origin else {}
        rule = next(iter(speeds_among(rules, broken)), None)
        measure = Measure.of(rule, [*first, *runs], broken.get(rule.id)) if rule else None
        system = self._plan.system
        cluster = Cluster(
            self._trial.nodes_in[stage],
            system.rack_of,
            system.partition_of,
            measure.bound if measure else None,
            bool(measure and measure.is_for_any_group),
        )
        runs = [*first, *runs]
        ungraded, whys = zip(*(self._test(run, measure, origin) for run in runs), strict=True)
        began = list(ungraded[: len(first)])
        was_slow = any(one.outcome is Outcome.SLOW for one in began)
        made = graded(cluster, ungraded[len(first) :], was_slow=was_slow)
        tests = [*began, *made]
        starts = [run.measured.run.start for run in runs]
        ends = {sum(start < pause for start in starts) for pause in pauses}
        found = blamed_for_good(cluster, tests, ends) if made else []
        found.sort(key=lambda one: (list(Kind).index(one.kind), min(one.sides[0])))
        named = [wording.culprit_of(cluster, one, [run.id for run in runs]) for one in found]
        culprits = with_repairs(self._trial, stage, named, runs)
        shown = [
            SearchTest(
                run=run.id,
                nodes=run.measured.nodes,
                outcome=test.outcome,
                figure=measure.shown(test.speed) if measure else None,
                percent=test.share and round(100 * test.share, 1),
                why=why or _why_slow(cluster, test),
                explained_by=tuple(
                    culprit.name
                    for culprit, one in zip(culprits, found, strict=True)
                    if one.accounts_for(test, tests)
                ),
            )
            for run, test, why in zip(runs, tests, whys, strict=True)
        ]
        held_up = self._held_up_by(origin) if began and began[0].outcome.is_bad else ()
        if any(one.repair_on for one in culprits):
            held_up = tuple(dict.fromkeys([*held_up, *self._without_a_failure(stage)]))
        good = (one.nodes for one in made if one.outcome is Outcome.GOOD and len(one.nodes) > 1)
        known = frozenset().union(*good, *(one.nodes for one in culprits))
        sentence = wording.conclusion(cluster, made, found, [one.name for one in culprits])
        # A group may be a little slow by chance. One with an uncleared node is spoken of already.
        left_over = [
            test.nodes
            for test, one in zip(made, shown[len(first) :], strict=True)
            if test.is_stark and not one.explained_by and test.nodes <= known
        ]
        if found and left_over:
            sentence += f" {wording.unexplained(cluster, left_over)}"
        return Search(
            stage=stage,
            origin=shown[0] if origin else None,
            is_open=is_open,
            requirements=held_up,
            measure=rule.id if rule else None,
            unit=measure.unit if measure else None,
            culprits=tuple(culprits),
            uncleared=tuple(node for node in cluster.names if made and node not in known),
            sentence=sentence,
            id=runs[len(first)].id if made else "",
            started=starts[len(first)] if made else None,
            test_count=len(made),
            tests=tuple(shown[len(first) :]),
        )

    def _test(
        self, run: CountedRun, measure: Measure | None, origin: CountedRun | None
    ) -> tuple[Test, str]:
        outcome, why = self._ending(run)
        test, is_origin = Test(frozenset(run.measured.nodes), outcome), run is origin
        # The first run's command may have had a secret taken out, as a test's then has.
        commands = (
            self._plan.stages[run.stage].command,
            origin.measured.run.command if origin else "",
        )
        command = run.measured.run.command.split()
        if command and any(commands) and command not in (one.split() for one in commands):
            return replace(test, outcome=Outcome.NOT_RUN), "Its command is not the stage's."
        if outcome not in (Outcome.GOOD, Outcome.SLOW):
            return test, why
        speed = measure.speed(run) if measure else None
        if not is_origin:
            why = doubt_on([measure.rule] if measure else self._rules(run.stage), run)
            if measure and speed is None:
                why = why or "It reports no figure."
            if why:
                return replace(test, outcome=Outcome.NOT_RUN), why
        return replace(test, speed=speed), why

    def _without_a_failure(self, stage: str) -> list[str]:
        rules = {rule.id for rule in self._plan.requirements_in(stage) if not rule.informational}
        return [one.id for one in self._results if one.id in rules and not one.failed]

    def _held_up_by(self, run: CountedRun | None) -> tuple[str, ...]:
        """A node's own failure in that run has its culprit already."""
        assert run
        whole = {rule.id for rule in self._rules(run.stage)}
        return tuple(
            one.id
            for one in self._results
            if (one.id in whole and any(row.run == run.id for row in one.failed))
            or (
                run.state is State.INCOMPLETE
                and not one.failed
                and any(lack.run == run.id for lack in one.missing)
            )
        )


def _unrepaired(*searches: Search) -> set[str]:
    return {one.name for search in searches for one in search.unrepaired}


def _why_slow(cluster: Cluster, test: Test) -> str:
    if test.outcome is Outcome.SLOW and (cluster.of_the_bound(test) or 1) < 1:
        return "It is below what the plan requires of all servers together."
    return ""
