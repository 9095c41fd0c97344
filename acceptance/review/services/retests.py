"""Judges the retests of open conditions. Each run is read once for each condition."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import transaction

from acceptance.audit import services as audit
from acceptance.review.models import Condition
from acceptance.review.services.conditions import open_conditions, retest_evidence
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.reading.notes import Notes, key_of, run_keys
from acceptance.trials.reading.summaries import JUDGED, by_node
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.evaluation import each_summary
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot, baselines_of
from evidence.checking import measure
from evidence.documents.canonical import canonical_json, digest
from evidence.doubts import Doubt
from evidence.judging.baseline import Layer, accepted
from evidence.judging.cross_checks import missing_runs
from evidence.judging.diagnosis.repairs import doubts_on_culprits
from evidence.judging.diagnosis.results import Search
from evidence.judging.judge import judge
from evidence.measuring.measured import MeasuredRun
from evidence.measuring.sharing import Sharing
from evidence.runs.record import Record
from evidence.runs.recording import Link


@dataclass(frozen=True)
class _Turn:
    """When a run began, and its place in its agents' numbering."""

    start: datetime
    links: tuple[Link, ...]


_TURNS = Notes[_Turn]("turn", _Turn)
_MEASURED = Notes[MeasuredRun]("retest", MeasuredRun)


def judge_retests(trial_id: uuid.UUID) -> None:
    trial = Trial.objects.get(id=trial_id)
    still_open = [one for one in open_conditions(trial) if one.needs_retest]
    if not still_open:
        _MEASURED.forget_all_but(trial_id, ())
    if not still_open or (evaluation := trial.evaluation) is None:
        return
    snapshot = Snapshot.of(evaluation)
    keys = run_keys(snapshot)
    turns = _turns(evaluation, keys)
    for condition in still_open:
        signed_at = condition.decision.proposal.closed_at
        assert signed_at
        since = {name for name, turn in turns if turn.start >= signed_at.replace(microsecond=0)}
        runs, record = retest_evidence(condition, evaluation, since)
        gaps = _gaps(condition, turns, snapshot.record, evaluation.brief.searches)
        on = digest(
            {
                "gaps": [[doubt.what for doubt in own] for own in gaps.values()],
                "runs": [run.digest for run in runs],
                "record": record.as_json(),
                "by": settings.VERSION,
            }
        )
        outcome = condition.outcome
        if on != condition.judged_on:
            measured = measured_for(condition, runs, record, keys)
            baseline = accepted(condition.plan, _baseline_layers(condition, trial))
            result = judge(condition.plan, measured, record, baseline, gaps=gaps)
            outcome = canonical_json(result.as_json())
        if not _save(condition, evaluation, outcome, on):
            return  # the later evaluation has a job of its own


def _turns(evaluation: Evaluation, keys: Mapping[str, str]) -> list[tuple[str, _Turn]]:
    """By run, in order of time."""

    def note(names: list[str]) -> Iterator[tuple[str, _Turn]]:
        for run in each_summary(evaluation, names, JUDGED):
            yield run.run.id, _Turn(run.run.start, run.links)

    turns = _TURNS.each(evaluation.trial_id, keys, note)
    in_order = sorted(turns, key=lambda one: (one[1].start, one[0]))
    _TURNS.forget_all_but(evaluation.trial_id, keys.values())
    return in_order


def _gaps(
    condition: Condition,
    turns: Sequence[tuple[str, _Turn]],
    record: Record,
    searches: Sequence[Search],
) -> dict[str, list[Doubt]]:
    """A run that an agent made since the decision, and that is not here, may be a failed retest.

    A culprit that was named before the decision needs its repair as much as a later one.
    """
    plan, since = condition.plan, condition.decision.proposal.closed_at
    starts = {link: turn.start for _, turn in turns for link in turn.links}
    culprits = doubts_on_culprits(searches)
    return {
        stage: [*missing_runs(plan, starts, record, stage, since), *culprits.get(stage, ())]
        for stage in plan.stages
    }


def measured_for(
    condition: Condition, runs: Sequence[FrozenRun], record: Record, keys: Mapping[str, str]
) -> list[MeasuredRun]:
    """Under the condition's own plan, which the trial's summaries are not."""
    by_name = {run.fields["id"]: run for run in runs}
    plan = digest(condition.terms["plan"])

    def read(names: list[str]) -> Iterator[tuple[str, MeasuredRun]]:
        for run in sorted((by_name[name] for name in names), key=by_node):
            yield run.fields["id"], measure(condition.plan, run.to_read(), record)

    own_keys, sharing = {name: key_of(plan, keys[name]) for name in by_name}, Sharing()
    notes = _MEASURED.each(condition.decision.trial_id, own_keys, read)
    found = {name: sharing.shared(run) for name, run in notes}
    return [found[name] for name in by_name]


def _baseline_layers(condition: Condition, trial: Trial) -> Iterator[Layer]:
    plan = condition.plan
    for layer in baselines_of(trial) if plan.requirements[0].relative_to == "baseline" else ():
        filed = layer.record.filed
        known = [run for run in layer.runs() if filed(run.description).stage in plan.stages]
        yield measured_for(condition, known, layer.record, run_keys(layer)), layer.record


def _save(condition: Condition, evaluation: Evaluation, outcome: str, on: str) -> bool:
    """False if the evaluation is no longer the latest."""
    before = condition.retest
    after = before if outcome == condition.outcome else Condition(outcome=outcome).retest
    assert after
    with transaction.atomic():
        if locked_trial(evaluation.trial_id).evaluation_id != evaluation.id:
            return False
        own = Condition.objects.filter(id=condition.id, closed_at=None)
        own = own.exclude(evaluation=evaluation)
        own.exclude(judged_on=on).update(outcome=outcome, judged_on=on)
        if own.update(evaluation=evaluation):
            words = f"The retest of condition {condition}: {after.verdict.words.lower()}."
            change: dict[str, Any] = {"before": before and before.verdict, "after": after.verdict}
            audit.append(evaluation.trial_id, "condition.judged", None, words, **change)
    return True
