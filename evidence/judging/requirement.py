"""One requirement's verdict over all the runs that count."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from evidence.columns import Coded, Mask
from evidence.doubts import Doubt, Reason
from evidence.judging import cross_checks, listing, references
from evidence.judging.across import judge_across
from evidence.judging.actual import actual_of
from evidence.judging.attested import judge_attested
from evidence.judging.bounds import Comparison, Judged, References, locate
from evidence.judging.burn_in.stage import BurnIn
from evidence.judging.by_node import with_typical_values
from evidence.judging.counted_runs import CountedRun
from evidence.judging.coverage import Coverage, delivered_nodes
from evidence.judging.evaluation import RequirementResult, State, StatedDoubt, Verdict
from evidence.judging.same import agreement
from evidence.judging.scope import Question, Scope
from evidence.judging.spread import judge_spread
from evidence.judging.warning import with_warnings
from evidence.measuring.figures import NO_FIGURES, Figures, Flag, Split, Subject
from evidence.metrics.spellings import label_key
from evidence.plan.choices import impossible_choices
from evidence.plan.criteria import Criteria
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.runs.record import Record
from evidence.units import unit_of

#: About so many values are compared at once, which bounds the memory.
_BLOCK_ROWS = 200_000
Value = TypeVar("Value", Subject, Split)


@dataclass(frozen=True)
class Trial:
    """Everything that a verdict depends on. `reuse.py` must know of all that a rule reads here."""

    plan: Plan
    runs: Sequence[CountedRun]
    record: Record
    baseline: Sequence[CountedRun]
    #: What keeps every requirement of a stage from passing.
    doubts: dict[str, list[Doubt]] = field(default_factory=dict)
    scope: Scope = field(default_factory=Scope)
    #: The nodes of the tranches that have not come, whatever the scope.
    undelivered: frozenset[str] = frozenset()
    #: Most passing values are counted, and not listed.
    is_abridged: bool = False
    #: These are only some of the runs, so no figure is held against the baseline.
    is_excerpt: bool = False
    #: For an excerpt, by requirement: those that judging all the runs gave.
    peer_medians: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @cached_property
    def folders(self) -> dict[str, str]:
        return {run.id: run.measured.folder for run in self.runs}

    @cached_property
    def runs_in(self) -> dict[str, list[CountedRun]]:
        """By stage."""
        found: dict[str, list[CountedRun]] = defaultdict(list)
        for run in self.runs:
            found[run.stage].append(run)
        return found

    @cached_property
    def nodes_in(self) -> dict[str, tuple[str, ...]]:
        return {stage: delivered_nodes(self.plan, self.runs, stage) for stage in self.plan.stages}

    @cached_property
    def burn_ins(self) -> dict[str, BurnIn]:
        """By stage."""
        return {
            stage: BurnIn(
                self.plan,
                stage,
                self.runs_in[stage],
                self.nodes_in[stage],
                self.record,
                self.doubts.get(stage, ()),
            )
            for stage in self.plan.burn_ins
        }


def verdict_of(*, failed: bool, doubted: bool, warned: bool) -> Verdict:
    """A stage with no value at all is doubted, so a pass always rests on one."""
    if failed:
        return Verdict.FAIL
    if doubted:
        return Verdict.INSUFFICIENT
    return Verdict.WARN if warned else Verdict.PASS


def judge_requirement(
    trial: Trial, rule: Requirement, without_passing: Container[str] = ()
) -> RequirementResult:
    return _Judge(trial, rule, lists_passing=rule.id not in without_passing).result()


#: `judge_requirement`, or one that may find the same result among earlier ones.
JudgeOne = Callable[[Trial, Requirement], RequirementResult]


def judged_values(trial: Trial, rule: Requirement, runs: Collection[str] = ()) -> list[Judged]:
    """Each value against its bounds, whatever is lacking. It is no verdict.

    Of an abridged trial, only the failures and the worst value of each of `runs`.
    """
    return _Judge(trial, rule).values(runs)


class _Judge:
    def __init__(self, trial: Trial, rule: Requirement, *, lists_passing: bool = True) -> None:
        self._trial, self._rule, self._lists_passing = trial, rule, lists_passing
        self._judged: list[Judged] = []
        self._doubts: list[StatedDoubt] = []
        self._reasons: dict[Reason, None] = {}
        self._doubted: dict[str, None] = {}
        self._notes: list[str] = []
        self._nodes: dict[str, None] = {}
        self._warned: set[str] = set()
        #: By node, a margin and the row that has it.
        self._worst_passing: dict[str, tuple[float, Comparison, int]] = {}
        self._unlisted = 0
        self._peer_medians: dict[str, str] = {}
        #: Only these runs' values are wanted.
        self._wanted: Collection[str] | None = None
        self._spellings: dict[object, Split] = {}
        #: That of the stage which is being judged.
        self._question = Question(trial.scope)
        self._failing: dict[str, None] = {}
        #: The nodes whose answer waits for a later tranche.
        self._waiting: dict[str, None] = {}
        #: Some stage waits as a whole, and some stage has a value of the scope's own nodes.
        self._waits = self._has_an_answer = False

    def result(self) -> RequirementResult:
        rule = self._rule
        for stage in self._trial.plan.stages_of(rule):
            self._judge_stage(stage)
        if rule.is_attested:
            self._judge_attested()
        rows = tuple(judged.row for judged in self._judged)
        failed = tuple(row for row in rows if row.within is False)
        # Nothing else is worth settling before a culprit is mended.
        self._doubts.sort(key=lambda one: one.reason is not Reason.UNREPAIRED_CULPRIT)
        doubts = tuple(dict.fromkeys(self._doubts))
        failing = self._failing
        warned = tuple(row for row in rows if row.warned)
        self._warned.update(node for row in warned for node in row.nodes)
        doubted = self._doubted
        verdict = verdict_of(
            failed=bool(failed), doubted=bool(self._reasons), warned=bool(warned or self._warned)
        )
        nodes = {
            node: verdict_of(
                failed=node in failing, doubted=node in doubted, warned=node in self._warned
            )
            for node in self._nodes | doubted | failing
        }
        verdict, nodes = self._with_what_waits(verdict, nodes)
        actual, unit, actual_row = actual_of(rule, self._judged)
        if self._is_abridged:
            rows = listing.without_narrow_spreads(self._judged)
        result = RequirementResult(
            id=rule.id,
            title=rule.title,
            verdict=Verdict.INFO if rule.informational else verdict,
            actual=actual,
            unit=unit,
            actual_row=actual_row,
            reasons=tuple(self._reasons),
            failed=failed,
            warned=warned,
            missing=doubts,
            values=rows,
            warnings=tuple(dict.fromkeys(self._notes)),
            nodes={} if rule.informational else nodes,
            worst_passing={n: one.shown(row) for n, (_, one, row) in self._worst_passing.items()},
            unlisted=self._unlisted + len(self._judged) - len(rows),
            peer_medians=self._peer_medians,
        )
        return (
            with_typical_values(rule, result)
            if self._is_abridged and rule.informational
            else result
        )

    @property
    def _is_abridged(self) -> bool:
        """Pairs of nodes and whole runs are few, and say which nodes were tested together."""
        return self._trial.is_abridged and self._rule.subjects not in ("node_pair", "run")

    def _with_what_waits(
        self, verdict: Verdict, nodes: dict[str, Verdict]
    ) -> tuple[Verdict, dict[str, Verdict]]:
        """An order passes nothing that still waits. A tranche goes by what was asked of it."""
        scope = self._trial.scope
        for node in self._waiting:
            if node not in nodes or (node in scope.absent and node not in self._failing):
                nodes[node] = Verdict.NOT_DELIVERED
        if not verdict.passes:
            return verdict, nodes
        if not scope.is_tranche:
            return (Verdict.NOT_DELIVERED if self._waiting or self._waits else verdict), nodes
        if self._has_an_answer:
            return verdict, nodes
        if self._waits:
            return Verdict.NOT_DELIVERED, dict.fromkeys(self._waiting, Verdict.NOT_DELIVERED)
        self._notes.append("It asks nothing of this tranche's nodes.")
        return Verdict.INFO, {}

    def _ask(self, stage: str, nodes: Sequence[str]) -> Question:
        trial = self._trial
        self._question = question = trial.scope.question(trial.plan, self._rule, stage)
        self._nodes |= dict.fromkeys(filter(question.is_asked, nodes))
        self._waiting |= dict.fromkeys(filter(question.is_put_off, nodes))
        self._waits |= question.waits
        return question

    def _keep(self, values: Iterable[Judged]) -> None:
        question = self._question
        for one in (one for one in values if question.shows(one.row)):
            self._judged.append(one)
            if one.row.within is False:
                self._failing |= dict.fromkeys(filter(question.can_fail, one.row.nodes))

    def values(self, runs: Collection[str]) -> list[Judged]:
        self._wanted = runs
        for stage in self._trial.plan.stages_of(self._rule):
            self._compare(self._coverage(stage, is_whole=True), [])
        return self._judged

    def _judge_attested(self) -> None:
        trial = self._trial
        self._ask("", delivered_nodes(trial.plan, trial.runs))
        self._has_an_answer = True
        answer = judge_attested(self._rule, trial.record, tuple(self._nodes))
        if isinstance(answer, Doubt):
            self._state("", answer, "")
        else:
            self._keep([Judged(answer)])

    def _judge_stage(self, stage: str) -> None:
        nodes = self._trial.nodes_in[stage]
        question, planned = self._ask(stage, nodes), set(nodes)
        coverage = self._coverage(stage, is_whole=question.waits)
        for run in (run for run in coverage.runs if run.counts_against_its_stage):
            self._state_doubts_on(run, planned)
        doubts = [] if question.waits else [*coverage.doubts(), *self._slips(coverage.nodes)]
        if burn_in := self._trial.burn_ins.get(stage):
            doubts += burn_in.doubts_on(self._rule)
        figures = self._compare(coverage, doubts)
        for doubt in doubts:
            self._state(stage, doubt, f"Stage {stage}: ")
        for doubt in self._trial.doubts.get(stage, ()):
            if nodes := tuple(node for node in doubt.nodes if node in planned):
                what = doubt.what[0].upper() + doubt.what[1:]
                self._state(stage, replace(doubt, nodes=nodes, what=what), "")
        unsure = figures.subjects.take(np.flatnonzero(figures.has(Flag.PROVISIONAL))).used()
        # Such a figure was held against nothing, so no node may pass on it.
        if nodes := tuple(
            n for one in unsure if one.tied for n in one.nodes if n not in self._doubted
        ):
            reason = next(iter(self._reasons), Reason.WINDOW_OPEN)
            doubt = Doubt(reason, "a figure may yet change", nodes, is_explained=bool(self._doubts))
            self._state(stage, doubt, f"Stage {stage}: ")
        shown = figures.has(Flag.JUDGED) & figures.tied
        self._has_an_answer |= bool((shown & question.own(figures)).any())
        if not shown.any() and not any(doubt.stage == stage for doubt in self._doubts):
            doubt = Doubt(Reason.NO_DATA, "no value was judged", coverage.nodes)
            self._state(stage, doubt, f"Stage {stage}: ")

    def _slips(self, nodes: tuple[str, ...]) -> Iterator[Doubt]:
        rule = self._rule
        if all(pattern.metric != rule.metric for pattern in self._trial.plan.patterns):
            for why in impossible_choices(rule):
                remedy = "Correct the requirement in a new version of the plan"
                yield Doubt(Reason.NO_DATA, f"{rule.metric} {why}", nodes, remedy=remedy)

    def _compare(self, coverage: Coverage, doubts: list[Doubt]) -> Figures:
        rule = self._rule
        figures = self._in_one_dimension(
            self._question.to_compare(rule, Figures.join([NO_FIGURES, *coverage.figures.values()])),
            doubts,
        )
        reference_runs, others = self._reference(coverage, doubts)
        for subject in figures.subjects.take(np.flatnonzero(figures.has(Flag.WARNED))).used():
            self._warned.update(filter(self._question.is_asked, subject.nodes))
        large_runs, room = self._large_runs(coverage)
        for block in _in_blocks(figures):
            found = self._references(coverage.stage, block, reference_runs, others, doubts)
            block_room = max(room * len(block) // len(figures), 1)
            compared = [self._comparison(one, block, found, coverage.stage) for one in rule.levels]
            chosen, own = self._chosen(compared), self._question.own(block)
            levels = [
                [
                    *listing.listed(one, large_runs, block_room, own, chosen),
                    *self._together(one, coverage, doubts),
                ]
                for one in compared
            ]
            if (large_runs or chosen is not None) and self._wanted is None:
                for one in compared[:1] if rule.judges_values else compared:
                    self._note_worst_passing(one)
            values = with_warnings(rule, *levels) if rule.warn else levels[0]
            if burn_in := self._trial.burn_ins.get(coverage.stage):
                values = [burn_in.with_its_runs(rule, one) for one in values]
            self._keep(values)
        return figures

    def _comparison(
        self, criteria: Criteria, block: Figures, found: References | None, stage: str
    ) -> Comparison:
        trial = self._trial
        same = agreement(criteria.same, trial.plan, stage, block) if criteria.same else None
        return Comparison(self._rule, criteria, stage, block, trial.folders, found, same)

    def _chosen(self, levels: Sequence[Comparison]) -> Mask | None:
        """The figures to list, unless that is all of them."""
        if not self._lists_passing:
            return listing.breaking(levels)
        if self._is_abridged and self._wanted is not None:
            return listing.worst_of_each_run(levels, self._wanted)
        # The median of an informational requirement takes every value.
        if not self._is_abridged or self._rule.informational:
            return None
        shown = self._question.shown(levels[0].figures)
        chosen = listing.worth_listing(levels, shown)
        self._unlisted += listing.count_left_out(levels[0], chosen | ~shown)
        return chosen

    def _note_worst_passing(self, comparison: Comparison) -> None:
        worst = self._worst_passing
        for node, margin, row in listing.worst_passing(comparison):
            if (node not in worst or margin < worst[node][0]) and self._question.is_asked(node):
                worst[node] = margin, comparison, row

    def _together(
        self, comparison: Comparison, coverage: Coverage, doubts: list[Doubt]
    ) -> Iterator[Judged]:
        """The values that several figures give together."""
        if self._rule.across:
            yield from judge_across(comparison, coverage)
        spread = comparison.criteria.spread
        for one in judge_spread(spread, comparison, coverage) if spread else ():
            if isinstance(one, Doubt):
                doubts.append(one)
            else:
                yield one

    def _coverage(self, stage: str, *, is_whole: bool = False) -> Coverage:
        """Of the nodes that are there, or with `is_whole` of all that the stage will have."""
        trial = self._trial
        runs, nodes = trial.runs_in[stage], trial.nodes_in[stage]
        if burn_in := trial.burn_ins.get(stage):
            runs = burn_in.as_one_test(self._rule)
        planned = set(nodes)
        figures = self._figures_of(runs, planned)
        absent = frozenset() if is_whole else trial.scope.absent & planned
        present = tuple(node for node in nodes if node not in absent) if absent else nodes
        return Coverage(trial.plan, self._rule, stage, runs, present, figures, absent)

    def _figures_of(
        self, runs: Sequence[CountedRun], planned: set[str] | None
    ) -> dict[str, Figures]:
        """Of each judged run. Those of strangers to the plan can fail, but supply nothing."""
        name, is_whole_run = self._rule.id, self._rule.each == "run"

        def as_planned(subject: Subject) -> Subject:
            fits = planned is None or (
                planned.issubset(subject.nodes)
                if is_whole_run
                else planned.issuperset(subject.nodes)
            )
            return subject if fits else subject._replace(tied=False)

        def one_spelling(split: Split) -> Split:
            return self._spellings.setdefault(tuple(label_key(text) for _, text in split), split)

        subjects_of, splits_of, found = _mapper(as_planned), _mapper(one_spelling), {}
        for run in (run for run in runs if run.judged):
            figures = run.figures(name)
            subjects, splits = subjects_of(figures.subjects), splits_of(figures.splits)
            if subjects is not figures.subjects or splits is not figures.splits:
                figures = replace(figures, subjects=subjects, splits=splits)
            found[run.id] = figures if run.state is State.VALID else figures.flagged(Flag.DOUBTED)
        return found

    def _large_runs(self, coverage: Coverage) -> tuple[set[str], int]:
        """The runs whose values are too many to list, and how many there is room for."""
        rule = self._rule
        room = max(listing.MOST_LISTED // len(self._trial.plan.requirements), listing.NEAREST)
        sizes = {name: len(one) for name, one in coverage.figures.items()}
        large = {name for name, size in sizes.items() if size >= listing.LARGE_RUN}
        if (
            rule.subjects != "node"
            or rule.informational
            or sum(map(sizes.__getitem__, large)) <= room
        ):
            return set(), room
        self._notes.append(
            f"Stage {coverage.stage} has {sum(sizes.values()):,} values. {listing.IN_PART}"
        )
        return large, room

    def _state_doubts_on(self, run: CountedRun, planned: set[str]) -> None:
        # A repair explains why a larger run broke off, so that run no longer holds the stage up.
        if run.state is not State.VALID and not run.repaired:
            reason = Reason.INCOMPLETE_RUN if run.judged else Reason.DIFFERENT_CONFIGURATION
            doubt = Doubt(reason, f"cannot pass. {run.why}", run.nodes, remedy=self._remedy(run))
            self._state(run.stage, doubt, f"Run {run.id} ", run)
        measurement = run.measured.measurements[self._rule.id]
        if not (measurement.notes or measurement.doubts or run.doubts):
            return
        if run.judged:
            self._notes += (f"Run {run.id}, {note}" for note in measurement.notes)
        for doubt in (*measurement.doubts, *run.doubts_on(self._rule.id)):
            # What is withheld may fail the stage, whatever the run's state and nodes.
            is_withheld = doubt.reason is Reason.WITHHELD
            nodes = tuple(
                n for n in doubt.nodes if n not in run.repaired and (n in planned or is_withheld)
            )
            is_shared = self._rule.each in ("run", "node_pair") and run.repaired & set(doubt.nodes)
            if nodes and (is_withheld or (run.state is State.VALID and not is_shared)):
                self._state(run.stage, replace(doubt, nodes=nodes), f"Run {run.id}: ", run)

    def _remedy(self, spoilt: CountedRun) -> str:
        """Where the usual one, a void, would settle nothing."""
        if spoilt.measured.run.status == "running":
            return "Wait for its end"
        for doubt in self._trial.doubts.get(spoilt.stage, ()):
            if doubt.reason is Reason.UNREPAIRED_CULPRIT and set(doubt.nodes) <= set(spoilt.nodes):
                return "Repeat it once the culprit's repair is recorded"
        return ""

    def _state(self, stage: str, doubt: Doubt, lead: str, run: CountedRun | None = None) -> None:
        question = self._question
        nodes = tuple(filter(question.can_lack, doubt.nodes))
        if question.waits or (doubt.nodes and not nodes):
            # It is no gap yet, but people must learn of a test that failed.
            is_concerned = any(map(question.can_fail, doubt.nodes))
            is_a_fault = doubt.reason in (Reason.TOOL_FAILURE, Reason.UNREPAIRED_CULPRIT)
            if is_a_fault and is_concerned and not doubt.is_warning:
                self._notes.append(lead + doubt.sentence)
            return
        doubt = replace(doubt, nodes=nodes)
        self._reasons[doubt.reason] = None
        self._doubted |= dict.fromkeys(doubt.nodes)
        if doubt.is_explained:
            return
        place = locate(run.id, run.measured.folder, doubt.source) if run else {}
        message = lead + doubt.in_words(has_rerun_left=bool(run and run.has_rerun_left))
        self._doubts.append(
            StatedDoubt(
                reason=doubt.reason, message=message, stage=stage, nodes=doubt.nodes, **place
            )
        )

    def _in_one_dimension(self, figures: Figures, doubts: list[Doubt]) -> Figures:
        """Figures are compared with each other only in units that convert."""
        rule = self._rule
        dimensions = figures.citations.map(lambda cited: unit_of(cited.unit).dimension)
        is_compared = rule.compared_between or rule.across or rule.relative_to or rule.informational
        if not is_compared or len(dimensions.values) < 2:
            return figures
        is_number = ~np.isnan(figures.numbers) & figures.has(Flag.JUDGED | Flag.TYPICAL)
        usual = np.bincount(dimensions.codes[figures.has(Flag.TYPICAL)], minlength=1).argmax()
        unlike = is_number & (dimensions.codes != usual)
        for row in np.flatnonzero(unlike & figures.has(Flag.TYPICAL))[:1000]:
            cited = figures.citations[row]
            unit = cited.unit or "a plain number"
            what = f"run {cited.run}, {figures.name(row)}: {unit} is unlike the other results"
            doubts.append(Doubt(Reason.UNIT_MISMATCH, what, figures.subjects[row].nodes))
        return figures.take(~unlike)

    def _reference(
        self, coverage: Coverage, doubts: list[Doubt]
    ) -> tuple[list[CountedRun], Figures]:
        """A reference that is short of runs or files might be lower than the true one."""
        name, trial = self._rule.relative_to, self._trial
        if name == "baseline":
            runs = [run for run in trial.baseline if run.stage == coverage.stage]
            parts = [one for run in runs for one in self._figures_of([run], None).values()]
            doubts += cross_checks.own_baselines(coverage.runs, runs)
        elif name in trial.plan.stages:
            reference = self._coverage(name)
            runs, parts = list(reference.runs), list(reference.figures.values())
            for doubt in (one for one in reference.doubts() if one.reason is Reason.MISSING_RUN):
                what = f"in the reference stage {name}, {doubt.what}"
                doubts.append(Doubt(Reason.NO_REFERENCE, what, doubt.nodes, remedy=doubt.remedy))
        else:
            return [], NO_FIGURES
        for run in (run for run in runs if run.counts_against_its_stage):
            for doubt in run.measured.measurements[self._rule.id].doubts:
                nodes = tuple(n for n in doubt.nodes if run.stands_for([n]) and n in coverage.nodes)
                is_hidden = doubt.reason.hides_evidence and run.state is State.VALID
                if nodes and (is_hidden or doubt.reason is Reason.WITHHELD):
                    what = f"in the reference run {run.id}, {doubt.what}"
                    doubts.append(Doubt(Reason.NO_REFERENCE, what, nodes))
        return runs, Figures.join([NO_FIGURES, *parts])

    def _references(
        self,
        stage: str,
        block: Figures,
        runs: Sequence[CountedRun],
        others: Figures,
        doubts: list[Doubt],
    ) -> References | None:
        rule, plan = self._rule, self._trial.plan
        if not rule.relative_to or not (rule.limits or rule.informational):
            return None
        if self._trial.is_excerpt and rule.relative_to == "baseline":
            return None
        if self._trial.is_excerpt and rule.relative_to == "peers":
            medians = self._trial.peer_medians.get(rule.id, {})
            return references.in_peer_medians(plan, stage, block, medians)
        if rule.relative_to == "peers":
            found = references.among_peers(plan, block)
        elif table := plan.references.get(rule.relative_to):
            found = references.in_table(table, rule.metric, block)
        else:
            alike = others.take(others.splits.test(set(block.splits.used()).__contains__))
            found = references.in_other_runs(block, alike)
        kept = references.usable(found)
        if self._is_abridged and rule.relative_to == "peers":
            self._peer_medians |= references.peer_medians(plan, stage, block, kept)
        doubts += references.unreferenced(rule, block, found, kept, runs)
        return kept


def _mapper(change: Callable[[Value], Value]) -> Callable[[Coded[Value]], Coded[Value]]:
    """As `Coded.map`. Runs share their columns, and hardly any changes."""

    @cache
    def mapped(column: Coded[Value]) -> Coded[Value]:
        is_same = all(change(value) == value for value in column.values)
        return (
            column
            if is_same and len(column.values) == len(set(column.values))
            else column.map(change)
        )

    return mapped


def _in_blocks(figures: Figures) -> Iterator[Figures]:
    """Figures are compared only within a split, so a fleet is taken a few splits at a time."""
    if len(figures) <= _BLOCK_ROWS:
        yield from [figures] if len(figures) else ()
        return
    sizes = np.bincount(figures.splits.codes, minlength=len(figures.splits.values))
    block_of = (np.cumsum(sizes) - sizes) // _BLOCK_ROWS
    blocks = figures.splits.spread(block_of.tolist(), np.int16)
    for number in np.unique(block_of[sizes > 0]):
        yield figures.take(blocks == number)
