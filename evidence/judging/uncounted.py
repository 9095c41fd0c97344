"""What the evidence that does not count shows. People are told, and no verdict changes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from evidence.doubts import Reason
from evidence.judging.bounds import Judged, locate, worst_of
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import Located, Preview, Row, State, UncountedFault
from evidence.judging.requirement import Trial, judged_values
from evidence.measuring.run import applies_to_any_diagnosis
from evidence.plan import burn_in
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.wording import describe_criterion
from evidence.units import show_value

_EARLIER_WINDOWS = (State.SUPERSEDED, State.BEFORE_AGREEMENT)


class Uncounted:
    """The runs that are not judged, or no longer for some nodes, held against the plan."""

    def __init__(self, trial: Trial) -> None:
        plan = trial.plan
        self._runs = {
            run.id: run
            for run in trial.runs
            if (not run.judged or run.repaired) and run.stage in plan.stages
        }
        self.previews: dict[str, list[Preview]] = defaultdict(list)
        self.faults: list[UncountedFault] = []
        self._files_with_a_breach: dict[str | None, set[str | None]] = defaultdict(set)
        stages = {run.stage for run in self._runs.values()}
        as_if = [_as_if_it_counted(run) for run in self._runs.values()]
        counted = [run for run in trial.runs if run.id not in self._runs]
        for rule in plan.requirements:
            if own := stages.intersection(plan.stages_of(rule)):
                is_compared = rule.relative_to or any(one.same == "nodes" for one in rule.levels)
                others = [r for r in counted if is_compared and r.stage in (*own, rule.relative_to)]
                tried = as_if
                if rule.metric in burn_in.FIGURES:
                    # Rehearsals and the like make no window together.
                    tried = [r for r in as_if if self._runs[r.id].state in _EARLIER_WINDOWS]
                beside = replace(trial, runs=[*tried, *others])
                self._note(rule, judged_values(beside, rule, self._runs))
            is_watched = applies_to_any_diagnosis(rule)
            if is_watched and (strays := _diagnoses_elsewhere(plan, rule, as_if)):
                values = judged_values(replace(trial, runs=strays), rule, self._runs)
                self._note(rule, [one for one in values if one.row.within is False])
        for run in self._runs.values():
            self.faults += self._tool_failures(trial, run)

    def _note(self, rule: Requirement, values: list[Judged]) -> None:
        by_run: dict[str, list[Judged]] = defaultdict(list)
        criterion = describe_criterion(rule)
        for one in values:
            row = one.row
            if row.run in self._runs and row.kind == "value":
                by_run[row.run].append(one)
            if row.within is False and self._is_left_out(row.runs, row.nodes):
                self.faults.append(self._breach(rule, criterion, row))
                self._files_with_a_breach[row.run].add(row.file)
        for name, own in by_run.items():
            if not self._runs[name].judged:
                self.previews[name].append(Preview(requirement=rule.id, row=worst_of(own).row))

    def _is_left_out(self, names: tuple[str, ...], nodes: tuple[str, ...]) -> bool:
        runs = [self._runs.get(name) for name in names]
        return bool(runs) and all(
            run and not (run.judged and run.stands_for(nodes)) for run in runs
        )

    def _breach(self, rule: Requirement, criterion: str, row: Row) -> UncountedFault:
        value = show_value(row.value, row.unit)
        found = ", ".join(filter(None, (value, row.detail)))
        if rule.statistic == "count" and row.detail:
            found = row.detail if row.value == 1 else f"{row.detail} ({value} in all)"
        return UncountedFault(
            **row.model_dump(include=set(Located.model_fields)) | {"run": row.run or row.runs[0]},
            requirement=rule.id,
            title=rule.title or rule.metric,
            criterion=criterion,
            message=f"{row.subject}: {found}",
            nodes=row.nodes,
            runs=row.runs,
            why=_why(self._runs[row.runs[0]]),
            repaired=tuple(sorted(self._runs[row.runs[0]].mended.intersection(row.nodes))),
        )

    def _tool_failures(self, trial: Trial, run: CountedRun) -> Iterator[UncountedFault]:
        """Each once, unless its file has already broken a requirement."""
        told, broken = set(), self._files_with_a_breach[run.id]
        for rule in trial.plan.requirements_in(run.stage):
            measurement = run.measured.measurements[rule.id]
            for doubt in (*measurement.doubts, *measurement.crashes):
                is_new = doubt.reason is Reason.TOOL_FAILURE and doubt.what not in told
                if doubt.source and doubt.source.file in broken and len(run.measured.nodes) == 1:
                    continue
                if is_new and not doubt.is_warning and self._is_left_out((run.id,), doubt.nodes):
                    told.add(doubt.what)
                    yield UncountedFault(
                        **locate(run.id, run.measured.folder, doubt.source),
                        requirement="",
                        title="The test itself",
                        criterion="The tool reports no failure",
                        message=doubt.what,
                        nodes=doubt.nodes,
                        runs=(run.id,),
                        why=_why(run),
                        repaired=tuple(sorted(run.mended.intersection(doubt.nodes))),
                    )


def _as_if_it_counted(run: CountedRun) -> CountedRun:
    state = State.VALID if run.own_state is State.VALID else State.INCOMPLETE
    return replace(run, state=state, repaired=frozenset())


def _diagnoses_elsewhere(plan: Plan, rule: Requirement, runs: list[CountedRun]) -> list[CountedRun]:
    """Those of stages that the rule leaves out, as if they were of one that it covers."""
    stages = sorted(plan.stages_of(rule), key=lambda stage: bool(plan.stages[stage].window))
    return [
        replace(run, measured=replace(run.measured, run=own.model_copy(update={"stage": stage})))
        for run in runs
        if (own := run.measured.run).diagnosis and run.stage not in stages
        for stage in stages[:1]
    ]


def _why(run: CountedRun) -> str:
    return "The node was repaired since." if run.judged else run.why
