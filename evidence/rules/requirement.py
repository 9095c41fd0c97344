"""One requirement's verdict over all the runs that count."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evidence.plan.requirement import Requirement, Spread
from evidence.plan.schema import Plan
from evidence.rules.attested import judge_attested
from evidence.rules.bounds import (
    Entry,
    Judged,
    in_unit,
    judge_across,
    judge_entry,
    locate,
    worst_of,
)
from evidence.rules.coverage import Coverage, delivered_nodes
from evidence.rules.crowd import Crowd
from evidence.rules.figures import Gap, Reason, Split
from evidence.rules.references import with_references
from evidence.rules.results import Lack, RequirementResult, Row, Shown, Verdict
from evidence.rules.spread import judge_spread
from evidence.rules.standing import Standing, State
from evidence.rules.statistics import median
from evidence.runs.record import DerivedSignal, Record, Withheld
from evidence.units import exact, unit_of


@dataclass(frozen=True)
class Trial:
    """Everything that a verdict depends on."""

    plan: Plan
    runs: Sequence[Standing]
    record: Record
    baseline: Sequence[Standing]


class RequirementJudge:
    def __init__(self, trial: Trial, requirement: Requirement) -> None:
        self._trial = trial
        self._requirement = requirement
        self._entries: list[Entry] = []
        self._judged: list[Judged] = []
        self._lacks: list[Lack] = []
        self._warnings: list[str] = []
        self._nodes: dict[str, None] = {}

    def result(self) -> RequirementResult:
        requirement = self._requirement
        for stage in self._trial.plan.stages_of(requirement):
            self._judge_stage(stage)
        if requirement.is_attested:
            self._judge_attested()
        rows = tuple(judged.row for judged in self._judged)
        failed = tuple(row for row in rows if row.within is False)
        lacks = tuple(dict.fromkeys(self._lacks))
        warned = [entry.figure.nodes for entry in self._entries if entry.figure.warned]
        # Later verdicts outrank earlier ones.
        verdict, nodes = Verdict.PASS, dict.fromkeys(self._nodes, Verdict.PASS)
        for outcome, causes in (
            (Verdict.WARN, warned),
            (Verdict.INSUFFICIENT, [lack.nodes for lack in lacks]),
            (Verdict.FAIL, [row.nodes for row in failed]),
        ):
            verdict = outcome if causes else verdict
            nodes |= {node: outcome for cause in causes for node in cause}
        actual, unit, actual_row = self._typical() if requirement.informational else self._worst()
        return RequirementResult(
            id=requirement.id,
            title=requirement.title,
            verdict=Verdict.INFO if requirement.informational else verdict,
            actual=actual,
            unit=unit,
            actual_row=actual_row,
            reasons=tuple(dict.fromkeys(lack.reason for lack in lacks)),
            failed=failed,
            missing=lacks,
            values=rows,
            warnings=tuple(dict.fromkeys(self._warnings)),
            nodes={} if requirement.informational else nodes,
        )

    def _judge_attested(self) -> None:
        trial = self._trial
        self._nodes = dict.fromkeys(delivered_nodes(trial.plan, trial.runs))
        answer = judge_attested(self._requirement, trial.record, tuple(self._nodes))
        if isinstance(answer, Lack):
            self._lacks.append(answer)
        else:
            self._judged.append(Judged(answer))

    def _judge_stage(self, stage: str) -> None:
        requirement, plan = self._requirement, self._trial.plan
        coverage = self._coverage(stage)
        self._nodes |= dict.fromkeys(coverage.nodes)
        planned = set(coverage.nodes)
        for run in coverage.runs:
            self._note_run(run, planned)
        gaps = list(coverage.gaps())
        crowd = Crowd(plan, requirement, coverage.runs, coverage.nodes)
        entries = self._entries_of(coverage.runs, coverage.nodes)
        entries = self._in_one_dimension([*entries, *crowd.beside(entries)], gaps)
        if requirement.relative_to and (requirement.bounds or requirement.informational):
            others = self._references(stage, gaps)
            entries, unreferenced = with_references(plan, requirement, entries, others, crowd)
            gaps += unreferenced
        else:
            entries += crowd.telling(None)
        if not crowd.is_whole:
            self._warnings.append(
                f"Stage {stage} has {crowd.size:,} values. Each failing node's worst are listed, "
                "and those nearest to a bound."
            )
        self._entries += entries
        self._judged += filter(None, (judge_entry(requirement, entry) for entry in entries))
        if requirement.across:
            self._judge_across(entries, coverage)
        if requirement.spread:
            self._judge_spread(requirement.spread, entries, coverage, gaps)
        for gap in gaps:
            self._lack(stage, gap.reason, f"Stage {stage}: {gap.message}", gap.nodes)
        shown = any(entry.figure.tied and entry.figure.points for entry in entries)
        if not shown and not any(lack.stage == stage for lack in self._lacks):
            self._lack(stage, Reason.NO_DATA, f"Stage {stage}: no value was judged", coverage.nodes)

    def _judge_spread(
        self, spread: Spread, entries: list[Entry], coverage: Coverage, gaps: list[Gap]
    ) -> None:
        plan = self._trial.plan
        per_card = plan.stages[coverage.stage].per == "gpu"
        partitions: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            partitions[plan.system.partition_with(entry.figure.nodes)].append(entry)
        for name, own in partitions.items():
            within = [n for n in coverage.nodes if plan.system.partition_of.get(n, "") == name]
            nodes = tuple(within or dict.fromkeys(n for entry in own for n in entry.figure.nodes))
            spreads, too_few = judge_spread(spread, own, per_card, nodes)
            self._judged += spreads
            gaps += too_few

    def _coverage(self, stage: str) -> Coverage:
        trial = self._trial
        runs = [run for run in trial.runs if run.stage == stage]
        nodes = delivered_nodes(trial.plan, trial.runs, stage)
        return Coverage(trial.plan, self._requirement, stage, runs, nodes)

    def _note_run(self, run: Standing, planned: set[str]) -> None:
        """What is lacking in one run."""
        if not run.counts_against_its_stage:
            return
        name = f"Run {run.id}"
        read = {file.path for file in run.summary.files if file.formats}
        signals = self._trial.record.all(DerivedSignal)
        replaced = {entry.file for entry in signals if entry.run == run.id and entry.signal in read}
        for entry in self._trial.record.all(Withheld):
            if entry.run == run.id and entry.file in replaced:
                self._warnings.append(f"{name}: an agreed signal stands in for {entry.file}.")
            elif entry.run == run.id:
                what = f"{name}: {entry.file} is not judged until both parties may read it"
                self._lack(run.stage, Reason.WITHHELD, what, run.nodes, run=run)
        # A repair explains why a larger run broke off, so that run no longer holds the stage up.
        if run.state is not State.VALID and not run.repaired:
            reason = Reason.INCOMPLETE_RUN if run.judged else Reason.DIFFERENT_CONFIGURATION
            self._lack(run.stage, reason, f"{name} cannot pass. {run.why}", run.nodes, run=run)
        if run.judged:
            measurement = run.summary.measurements[self._requirement.id]
            self._warnings += (f"{name}, {note}" for note in measurement.notes)
            for gap in measurement.gaps if run.state is State.VALID else ():
                nodes = tuple(n for n in gap.nodes if n not in run.repaired and n in planned)
                whole = self._requirement.each in ("run", "node_pair") and run.repaired & set(
                    gap.nodes
                )
                if nodes and not whole:
                    self._lack(run.stage, gap.reason, f"{name}: {gap.message}", nodes, gap, run)

    def _lack(
        self,
        stage: str,
        reason: Reason,
        message: str,
        nodes: tuple[str, ...],
        gap: Gap | None = None,
        run: Standing | None = None,
    ) -> None:
        place = locate(run, gap.source if gap else None) if run else {}
        sentence = message if message.endswith((".", "?")) else f"{message}."
        self._lacks.append(Lack(reason=reason, message=sentence, stage=stage, nodes=nodes, **place))

    def _entries_of(self, runs: Sequence[Standing], nodes: Sequence[str] | None) -> list[Entry]:
        """The judged figures. Those of strangers to the plan can fail, but supply nothing."""
        planned, entries = None if nodes is None else set(nodes), []
        for run in (run for run in runs if run.judged):
            for figure in run.figures(self._requirement.id):
                own = set(figure.nodes)
                fits = planned is None or (
                    own >= planned if self._requirement.each == "run" else own <= planned
                )
                entries.append(Entry(run, figure if fits else replace(figure, tied=False)))
        return entries

    def _in_one_dimension(self, entries: list[Entry], gaps: list[Gap]) -> list[Entry]:
        """Figures are compared with each other only in units that convert."""
        requirement = self._requirement
        if not (
            requirement.spread
            or requirement.across
            or requirement.relative_to
            or requirement.informational
        ):
            return entries
        numeric = [entry for entry in entries if entry.figure.typical is not None]
        usual = Counter(unit_of(entry.figure.unit).dimension for entry in numeric).most_common(1)
        kept = []
        for entry in entries:
            figure = entry.figure
            if figure.typical is None or unit_of(figure.unit).dimension == usual[0][0]:
                kept.append(entry)
            else:
                unit = figure.unit or "a plain number"
                what = f"run {entry.run.id}, {figure.name}: {unit} is unlike the other results"
                gaps.append(Gap(Reason.UNIT_MISMATCH, what, figure.nodes))
        return kept

    def _references(self, stage: str, gaps: list[Gap]) -> list[Entry]:
        reference = self._requirement.relative_to
        if reference == "baseline":
            return self._entries_of(
                [run for run in self._trial.baseline if run.stage == stage], None
            )
        if reference is None or reference not in self._trial.plan.stages:
            return []
        coverage = self._coverage(reference)
        # A reference that is short of runs might be lower than the true one.
        for gap in coverage.gaps():
            if gap.reason is Reason.MISSING_RUN:
                what = f"in the reference stage {reference}, {gap.message}"
                gaps.append(Gap(Reason.NO_REFERENCE, what, gap.nodes))
        hidden = self._trial.record.runs(Withheld)
        for run in (r for r in coverage.runs if r.id in hidden and r.counts_against_its_stage):
            what = f"run {run.id} of the reference stage {reference} has a withheld file"
            gaps.append(Gap(Reason.NO_REFERENCE, what, run.nodes))
        return self._entries_of(
            [run for run in coverage.runs if run.id not in hidden], coverage.nodes
        )

    def _judge_across(self, entries: list[Entry], coverage: Coverage) -> None:
        requirement = self._requirement
        by_split: dict[Split, list[Entry]] = defaultdict(list)
        for entry in entries:
            unreferenced = requirement.relative_to and entry.reference is None
            if entry.figure.tied and entry.amounts() and not unreferenced:
                by_split[entry.figure.split].append(entry)
        for own in by_split.values():
            unknown = max(coverage.subject_count - len({entry.figure.subject for entry in own}), 0)
            self._judged += judge_across(requirement, own, unknown, coverage.nodes)

    def _worst(self) -> tuple[Shown, str | None, Row | None]:
        requirement = self._requirement
        bounded = requirement.bounds or requirement.equals
        kind = "spread" if not bounded else "across" if requirement.across else "value"
        candidates = [
            judged
            for judged in self._judged
            if judged.row.kind == kind and (kind == "across" or judged.row.within is not None)
        ]
        if not candidates:
            units = (bound.unit for bound in requirement.bounds.values())
            return None, next(units, "%" if requirement.spread else None), None
        row = worst_of(candidates).row
        return row.value, row.unit, row

    def _typical(self) -> tuple[Shown, str | None, Row | None]:
        """The median of an informational requirement's figures, or its commonest text."""
        rows = [judged.row for judged in self._judged]
        rows = [row for row in rows if row.kind == "across"] or rows
        numbers = [row for row in rows if isinstance(row.value, int | float)]
        if not numbers:
            commonest = Counter(row.value for row in rows).most_common(1)
            row = next((row for row in rows if row.value == commonest[0][0]), None)
            return (row.value if row else None), None, row
        unit = numbers[0].unit
        amounts = [
            (exact(float(row.value or 0)) * unit_of(row.unit).factor, row)
            for row in numbers
            if unit_of(row.unit).dimension == unit_of(unit).dimension
        ]
        middle = median([amount for amount, _ in amounts])
        return in_unit(middle, unit), unit, min(amounts, key=lambda pair: abs(pair[0] - middle))[1]
