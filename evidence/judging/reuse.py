"""A requirement is judged again only if something that it reads has changed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from operator import attrgetter

from evidence.documents.canonical import sha256_text
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import RequirementResult
from evidence.judging.requirement import Trial, judge_requirement
from evidence.plan.requirement import Requirement
from evidence.runs.record import Outage

#: All that the record and the other runs have made of a run.
_STANDING = attrgetter(*(one.name for one in fields(CountedRun) if one.name != "measured"))


@dataclass
class EarlierResults:
    """Each result is known by the digest of all its inputs, so a stale one cannot be found."""

    #: Names the plan, the baseline's evidence and the product's version.
    basis: str
    #: By run id, a text that differs whenever the measured run does.
    readings: Mapping[str, str]
    find: Callable[[str], RequirementResult | None]
    #: Those of this evaluation by their digests, for the next one.
    results: dict[str, RequirementResult] = field(default_factory=dict)
    #: The trial that is being judged, with the digest of each stage's inputs.
    _stages: tuple[Trial | None, dict[str, str]] = field(default=(None, {}), init=False)

    def judge(self, trial: Trial, rule: Requirement) -> RequirementResult:
        plan, scope = trial.plan, trial.scope
        stages = [
            one for one in (*plan.stages_of(rule), rule.relative_to or "") if one in plan.stages
        ]
        # These read the record, or figures that were worked out from other stages.
        if rule.is_attested or any(plan.analysis_of(rule.metric, one) for one in stages):
            return judge_requirement(trial, rule)
        # What earlier tranches answered follows from the same inputs.
        about = sorted(scope.absent), sorted(scope.tranche), trial.is_abridged
        if self._stages[0] is not trial:
            self._stages = trial, {stage: self._of_stage(trial, stage) for stage in plan.stages}
        key = sha256_text(
            repr((self.basis, rule.id, about, [self._stages[1][one] for one in stages]))
        )
        if key not in self.results:
            self.results[key] = self.find(key) or judge_requirement(trial, rule)
        return self.results[key]

    def _of_stage(self, trial: Trial, stage: str) -> str:
        runs = trial.runs_in[stage]
        inputs = (
            [self.readings[run.id] for run in runs],
            _standings(runs),
            _standings(run for run in trial.baseline if run.stage == stage),
            trial.nodes_in[stage],
            trial.doubts.get(stage, []),
            # The cables of a stage are worked out for the nodes that are delivered.
            sorted(trial.undelivered),
            trial.record.all(Outage) if trial.plan.stages[stage].window else (),
        )
        return sha256_text(repr(inputs))


def _standings(runs: Iterable[CountedRun]) -> list[object]:
    return [(run.id, _STANDING(run)) for run in runs]
