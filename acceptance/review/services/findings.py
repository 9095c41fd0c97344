"""Failures and gaps become findings. Only the evidence resolves one."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any

from acceptance.jobs import services as jobs
from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.review.exceptions import closed_exceptions
from acceptance.review.models import Condition, Finding
from acceptance.review.particulars import Particular, merged, not_moved, particulars
from acceptance.review.services.contradicted_repairs import follow_repairs
from acceptance.review.services.finding_changes import Change, Changes, add, resolve, state_of, tell
from acceptance.review.superseded import Superseding, cleared_by_an_outage, is_all_cleared
from acceptance.trials.matrix import MatrixRow, matrix
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.verdicts.parts import problems_of, run_results
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.doubts import Reason
from evidence.hosts import name_some
from evidence.judging.evaluation import RequirementResult, Row, State, StatedDoubt, Verdict
from evidence.plan.burn_in import FIGURES
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.retelling import with_names
from evidence.runs.record import Refiled, Repair
from evidence.units import show_value

_KINDS = {Verdict.FAIL: Finding.Kind.FAILURE, Verdict.INSUFFICIENT: Finding.Kind.GAP}


def update_findings(trial_id: uuid.UUID, *, every_gap: bool = False) -> None:
    """A run that is still to be made or to end is no finding, unless `every_gap` is asked.

    It takes the lock only to write, and returns once the findings are those of the latest verdict.
    """
    while not (changes := _work_out(trial_id, every_gap)).write():
        pass
    if changes.trial.evaluation_id:
        jobs.enqueue("index_cards", trial_id)


def close_met_findings(trial: Trial) -> None:
    """Call under the lock, once a condition has closed. A later failure is then a new finding."""
    assert trial.evaluation
    met = closed_exceptions(trial.evaluation, so_far=True)
    standing = trial.findings.filter(resolved_at=None, kind__in=_KINDS.values())
    for finding in standing.filter(requirement_id__in=met).defer("particulars"):
        resolution = _closed_by(met[finding.requirement_id])
        resolve(finding, resolution, evaluation=trial.evaluation.digest)


def _closed_by(condition: Condition) -> str:
    return f"The retest of condition {condition} passed, and closed it."


def _work_out(trial_id: uuid.UUID, every_gap: bool) -> Changes:
    trial = Trial.objects.get(id=trial_id)
    state, changes = state_of(trial), []
    if evaluation := trial.evaluation:
        record = evaluation.joint_record
        changes = [
            *_follow_requirements(trial, evaluation, record.runs(Refiled), every_gap),
            *follow_repairs(trial, evaluation, record.all(Repair)),
        ]
    return Changes(trial, state, changes)


def _follow_requirements(
    trial: Trial, evaluation: Evaluation, refiled: Collection[str], every_gap: bool
) -> Iterator[Change]:
    standing = {
        (f.requirement_id, f.kind): f
        for f in trial.findings.filter(resolved_at=None).filter(kind__in=_KINDS.values())
    }
    problems, met = problems_of(evaluation), closed_exceptions(evaluation, so_far=True)
    unmet = [
        row
        for row in matrix(evaluation.plan_version.plan, problems)
        if row.result and row.result.verdict in _KINDS and row.requirement.id not in met
    ]
    found = particulars(evaluation, unmet)
    progress = cache(lambda: _Progress(trial, evaluation))
    for row in unmet:
        assert row.result
        name, kind = row.requirement.id, _KINDS[row.result.verdict]
        finding, lacks = standing.pop((name, kind), None), list(row.result.missing)
        if not (every_gap or row.result.failed):
            lacks = progress().real_lacks(row)
        if kind is Finding.Kind.GAP and not lacks:
            continue
        summary = _summary(row, row.result, lacks)
        # Only the culprits, so that each further test does not end the parties' positions.
        is_said = not row.result.failed and lacks[0].reason is Reason.UNREPAIRED_CULPRIT
        if (search := problems.search_for(name)) and search.culprits and not is_said:
            summary += f" The search points to {name_some([c.name for c in search.culprits], 10)}."
        for joint in (one for one in problems.cluster_failures if name in one.requirements):
            summary += f" It failed because of {joint.cause}."
        words = with_names(summary, row.plan)
        now: dict[str, Any] = {
            "title": row.title,
            "summary": summary,
            "evaluation_id": evaluation.id,
        }
        if finding is None:
            values = {"nodes": row.result.unmet_on, "particulars": merged([], found[name])}
            new = Finding(trial=trial, requirement_id=name, kind=kind, **now, **values)
            yield partial(_raise, new, words, evaluation.digest)
            continue
        nodes, earlier = _still_held(finding, found[name], refiled, evaluation)
        earlier = Superseding(finding, evaluation, row.result.failed).marked(earlier)
        cleared = cleared_by_an_outage(earlier) - finding.outcomes.keys()
        nodes = [node for node in nodes if node not in cleared]
        now["nodes"] = list(dict.fromkeys([*nodes, *row.result.unmet_on]))
        now["particulars"] = merged(earlier, found[name])
        if changed := {key: value for key, value in now.items() if getattr(finding, key) != value}:
            yield partial(_update, finding, changed, words, row.result.unmet_on)
    results = {result.id: result for result in problems.requirements}
    for finding in standing.values():
        result = results.get(finding.requirement_id)
        failed = result.failed if result else ()
        marked = Superseding(finding, evaluation, failed).marked(finding.particulars)
        if marked != finding.particulars:
            yield partial(_update, finding, {"particulars": marked}, "", [])
        if condition := met.get(finding.requirement_id):
            resolution = _closed_by(condition)
        elif result and is_all_cleared(marked):
            resolution = (
                "With the agreed outage left out, the requirement now stands as "
                f"“{result.verdict.words}”."
            )
        elif result and finding.kind == Finding.Kind.FAILURE and _awaits_retest(finding, result):
            # A repair takes the failure out of the verdict; only a retest shows it mended.
            continue
        elif result and result.verdict is Verdict.NOT_DELIVERED:
            resolution = "No server that is delivered fails it or lacks evidence now."
        elif result:
            resolution = (
                f"Under plan {evaluation.plan_version} the requirement now stands as "
                f"“{result.verdict.words}”."
            )
        else:
            resolution = f"Plan {evaluation.plan_version} no longer has this requirement."
        yield partial(resolve, finding, resolution, evaluation=evaluation.digest)


def _raise(finding: Finding, words: str, evaluation: str) -> None:
    add(finding)
    if finding.trial.parent_id is None:  # a round has notices of its own
        gather(finding.trial_id, News.Kind.FINDING, finding.id)
    words = f"Raised {finding} on {finding.requirement_id}: {words}"
    tell(finding, "raised", words, evaluation=evaluation, nodes=finding.nodes)


def _update(finding: Finding, changed: dict[str, Any], words: str, nodes: list[str]) -> None:
    Finding.objects.filter(id=finding.id).update(**changed)
    if summary := changed.get("summary"):
        words = f"Finding {finding.number} now reads: {words}"
        tell(finding, "updated", words, before=finding.summary, after=summary, nodes=nodes)


def _awaits_retest(finding: Finding, result: RequirementResult) -> bool:
    """Nor does a node's move to a later tranche show it mended."""
    is_put_off = any(result.nodes.get(node) is Verdict.NOT_DELIVERED for node in finding.nodes)
    return is_put_off or result.verdict is Verdict.INSUFFICIENT


def _still_held(
    finding: Finding, found: list[Particular], refiled: Collection[str], evaluation: Evaluation
) -> tuple[list[str], list[Particular]]:
    """Its earlier nodes and values. A repair takes a value out of the verdict, not off the record.

    One that was refiled is no longer held against the node where it was filed first.
    """
    nodes = finding.nodes if finding.kind == Finding.Kind.FAILURE else []
    kept = not_moved(finding.particulars, found, refiled)
    if len(kept) < len(finding.particulars):
        runs = run_results(evaluation, {one["run"] for one in kept if one["run"]})
        blamed = {node for run in runs.values() for node in run.nodes}
        nodes = [node for node in nodes if node in blamed]
    return nodes, kept


class _Progress:
    """Tells evidence that is lacking from evidence that is still to come."""

    def __init__(self, trial: Trial, evaluation: Evaluation) -> None:
        runs = [run for run in evaluation.result.runs if run.state is not State.DIAGNOSIS]
        # A valid run has ended, and nearly all are valid.
        frozen = Snapshot.of(evaluation).runs({r.id for r in runs if r.state is not State.VALID})
        self._running = {
            run.fields["id"] for run in frozen if run.fields.get("status") == "running"
        }
        self._busy = {run.stage for run in runs if run.id in self._running}
        self._begun = {run.stage for run in runs if run.id not in self._running}
        self._is_over = trial.parent_id is not None and trial.round.closed_at is not None

    def real_lacks(self, row: MatrixRow) -> list[StatedDoubt]:
        """Those of a run that has ended, and those that remain once a stage has had its runs."""
        assert row.result
        lacks = [one for one in row.result.missing if one.stage in self._begun]
        if self._is_over:
            return lacks
        unfinished = self._busy | {one.stage for one in lacks if _awaits_a_run(row, one)}
        reference = row.requirement.relative_to
        if reference in row.plan.stages and reference not in self._begun - self._busy:
            unfinished |= set(row.stages)
        return [
            one
            for one in lacks
            if one.run not in self._running and (one.run or one.stage not in unfinished)
        ]


def _awaits_a_run(row: MatrixRow, lack: StatedDoubt) -> bool:
    one_at_a_time = row.plan.stages[lack.stage].per is not None and lack.run is None
    return lack.reason in (Reason.MISSING_RUN, Reason.WINDOW_OPEN) or (
        lack.reason is Reason.MISSING_SUBJECT and one_at_a_time
    )


def _needs_detail(row: MatrixRow, failed: Row) -> bool:
    """It names the events, the part, or the value that the others have."""
    rule = row.requirement
    if rule.statistic == "count" or rule.metric == CABLE_STATUS:
        return True
    return bool(rule.same or failed.labels.keys() - set(rule.by))


def _whence(row: MatrixRow, failed: Row) -> str:
    if failed.kind == "spread":
        return " (spread)"
    # A window's figure is of all its runs.
    return f" in run {failed.run}" if failed.run and row.requirement.metric not in FIGURES else ""


def _summary(row: MatrixRow, result: RequirementResult, lacks: Sequence[StatedDoubt]) -> str:
    if not result.failed:
        more = len(lacks) - 1
        return lacks[0].message + (f" The requirement's page lists {more} more." if more else "")
    values = {
        f"{show_value(failed.value, failed.unit)} on {failed.subject}"
        + (f" ({failed.detail})" if failed.detail and _needs_detail(row, failed) else "")
        + _whence(row, failed): None
        for failed in result.failed
    }
    measured = "; ".join(list(values)[:3]) + (
        f"; and {len(values) - 3} more" if len(values) > 3 else ""
    )
    return f"Required: {row.criterion[:1].lower()}{row.criterion[1:]}. Measured: {measured}."
