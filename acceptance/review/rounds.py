"""Whether what went wrong in a round still stands."""

from collections.abc import Iterator
from datetime import datetime

from acceptance.trials.models import Evaluation, Round, Trial
from acceptance.trials.run_places import runs_in
from acceptance.trials.verdicts.parts import requirement_result
from acceptance.trials.verdicts.snapshot import refilings
from evidence.judging.diagnosis.results import Culprit
from evidence.judging.evaluation import Verdict


def outstanding(own: Round) -> set[str]:
    """The requirements that did not pass in it, and that nothing since has made good."""
    evaluation = own.trial.evaluation
    if evaluation is None:
        return set()
    plan = evaluation.plan_version.plan
    unmet = {one.id for one in evaluation.brief.having(Verdict.FAIL, Verdict.INSUFFICIENT)}
    stages = {item.id: plan.stages_of(item) for item in plan.requirements if item.id in unmet}
    left = {stage for stage, _ in _culprits(own)} | {
        stage
        for stage in set().union(*stages.values())
        if not _passed_since(own, stage, _last_start(own, stage))
    }
    return {
        name
        for name in unmet
        if not stages[name]
        or any(stage in left and not _is_rebaselined(own, name, stage) for stage in stages[name])
    }


def is_made_good(own: Round) -> bool:
    """It did not pass, but none of that stands any longer."""
    evaluation = own.trial.evaluation
    unmet = evaluation and evaluation.brief.having(Verdict.FAIL, Verdict.INSUFFICIENT)
    return bool(unmet) and not outstanding(own)


def standing_culprits(trial: Trial) -> list[Culprit]:
    """Those that a search in any of its rounds has named, and that nobody has worked on since."""
    unmet = trial.rounds.filter(trial__evaluation__verdict__in=(Verdict.FAIL, Verdict.INSUFFICIENT))
    searched = trial.rounds.filter(pk__in=unmet.filter(trial__runs__fields__diagnosis=True))
    return list({one.name: one for own in searched for _, one in _culprits(own)}.values())


def _culprits(own: Round) -> Iterator[tuple[str, Culprit]]:
    """Each with its stage. No later round makes it good, until work on it is entered."""
    assert own.trial.evaluation
    for search in (one for one in own.trial.evaluation.brief.searches if one.unrepaired):
        since = own.parent.maintenance.filter(at__gt=search.started)
        mended = {node for nodes in since.values_list("nodes", flat=True) for node in nodes}
        standing = (one for one in search.unrepaired if mended.isdisjoint(one.nodes))
        yield from ((search.stage, one) for one in standing)


def _starts(own: Round, stage: str) -> list[datetime]:
    runs = runs_in(own.trial, stage, refilings(own.trial))
    return list(runs.values_list("started_at", flat=True))


def _last_start(own: Round, stage: str) -> datetime:
    return max(_starts(own, stage), default=own.opens_at)


def _passed_since(own: Round, stage: str, since: datetime) -> bool:
    """Schedules overlap, so the runs' times say which came later, and not the rounds'."""
    passed = own.parent.rounds.filter(trial__evaluation__verdict__in=(Verdict.PASS, Verdict.WARN))
    later = passed.filter(trial__runs__started_at__gt=since).distinct().select_related("trial")
    having = (one for one in later if stage in one.stages)
    return any(min(_starts(one, stage), default=since) > since for one in having)


def _is_rebaselined(own: Round, requirement: str, stage: str) -> bool:
    """Both parties took this round's results, or later ones, for each node that fell short."""
    evaluation = own.trial.evaluation
    assert evaluation
    nodes = {
        node
        for one in own.parent.rebaselines.agreed().select_related("round")
        if stage in one.round.stages
        if _has_same_runs(one.evaluation, evaluation) or _ran_later(one.round, own, stage)
        for node in one.nodes
    }
    if not nodes:
        return False
    result = requirement_result(evaluation, requirement)
    assert result
    short = {node for node, verdict in result.nodes.items() if not verdict.passes}
    return bool(short) and short <= nodes and all(lack.nodes for lack in result.missing)


def _has_same_runs(one: Evaluation, other: Evaluation) -> bool:
    """An upgrade judges the same runs again."""
    return bool(one.inputs["evidence"] == other.inputs["evidence"])


def _ran_later(later: Round, earlier: Round, stage: str) -> bool:
    return _last_start(later, stage) > _last_start(earlier, stage)
