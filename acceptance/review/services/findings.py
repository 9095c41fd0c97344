"""Failures and gaps become findings. Only the evidence resolves one."""

import uuid
from collections.abc import Sequence

from django.db import transaction

from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.jobs import services as jobs
from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.review.exceptions import closed_exceptions
from acceptance.review.models import Finding
from acceptance.review.particulars import Particular, merged, not_moved, particulars
from acceptance.review.services.contradicted_repairs import follow_repairs
from acceptance.trials.matrix import MatrixRow, matrix
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.evaluation import summaries_of
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.doubts import Reason
from evidence.judging.evaluation import RequirementResult, Row, StatedDoubt, Verdict
from evidence.plan.cables import CABLE_STATUS
from evidence.plan.retelling import with_names
from evidence.runs.record import Refiled
from evidence.units import show_value

_KINDS = {Verdict.FAIL: Finding.Kind.FAILURE, Verdict.INSUFFICIENT: Finding.Kind.GAP}


@transaction.atomic
def update_findings(trial_id: uuid.UUID, *, every_gap: bool = False) -> None:
    """A run that is still to be made or to end is no finding, unless `every_gap` is asked."""
    trial = locked_trial(trial_id)
    evaluation = trial.evaluation
    if evaluation is None:
        return
    standing = {
        (f.requirement_id, f.kind): f
        for f in trial.findings.filter(resolved_at=None).filter(kind__in=_KINDS.values())
    }
    failing = {row.run or "" for one in evaluation.result.requirements for row in one.failed}
    runs = summaries_of(evaluation, failing) if failing else {}
    progress, met = _Progress(trial, evaluation), closed_exceptions(evaluation, so_far=True)
    refiled = Snapshot.of(evaluation).record.runs(Refiled)
    results = {result.id: result for result in evaluation.result.requirements}
    for row in matrix(evaluation.plan_version.plan, evaluation.result):
        assert row.result
        if (kind := _KINDS.get(row.result.verdict)) is None or row.requirement.id in met:
            continue
        lacks = row.result.missing if every_gap else progress.real_lacks(row)
        if kind is Finding.Kind.GAP and not lacks:
            standing.pop((row.requirement.id, kind), None)
            continue
        summary = _summary(row, row.result, lacks)
        nodes = [node for node, own in row.result.nodes.items() if own is row.result.verdict]
        found = particulars(row, runs)
        if finding := standing.pop((row.requirement.id, kind), None):
            if finding.summary != summary:
                words = f"Finding {finding.number} now reads: {with_names(summary, row.plan)}"
                audit.append(
                    trial.id,
                    "finding.updated",
                    None,
                    words,
                    before=finding.summary,
                    after=summary,
                    nodes=nodes,
                    finding=finding.number,
                )
            finding.summary, finding.title, finding.evaluation = summary, row.title, evaluation
            _follow_refilings(finding, not_moved(finding.particulars, found, refiled), evaluation)
            # A repair takes a value out of the verdict, but not off the record.
            earlier = finding.nodes if kind is Finding.Kind.FAILURE else []
            finding.nodes = list(dict.fromkeys([*earlier, *nodes]))
            finding.particulars = merged(finding.particulars, found)
            finding.save()
        else:
            finding = trial.findings.create(
                number=trial.findings.count() + 1,
                requirement_id=row.requirement.id,
                kind=kind,
                title=row.title,
                summary=summary,
                nodes=nodes,
                particulars=merged([], found),
                evaluation=evaluation,
            )
            if trial.parent_id is None:  # a round has notices of its own
                gather(trial.id, News.Kind.FINDING, finding.id)
            words = f"Raised {finding} on {row.requirement.id}: {with_names(summary, row.plan)}"
            audit.append(
                trial.id,
                "finding.raised",
                None,
                words,
                evaluation=evaluation.digest,
                nodes=nodes,
                finding=finding.number,
            )
    for finding in standing.values():
        result = results.get(finding.requirement_id)
        if condition := met.get(finding.requirement_id):
            finding.resolution = f"The retest of condition {condition} passed, and closed it."
        elif result and finding.kind == Finding.Kind.FAILURE and _awaits_retest(finding, result):
            # A repair takes the failure out of the verdict; only a retest shows it mended.
            continue
        elif result and result.verdict is Verdict.NOT_DELIVERED:
            finding.resolution = "No server that is delivered fails it or lacks evidence now."
        elif result:
            finding.resolution = (
                f"Under plan {evaluation.plan_version} the requirement now stands as "
                f"“{result.verdict.words}”."
            )
        else:
            finding.resolution = f"Plan {evaluation.plan_version} no longer has this requirement."
        finding.resolved_at = clock.now()
        finding.save()
        words = f"Closed {finding}. {finding.resolution}"
        audit.append(
            trial.id,
            "finding.resolved",
            None,
            words,
            evaluation=evaluation.digest,
            finding=finding.number,
        )
    follow_repairs(trial, evaluation)
    jobs.enqueue("index_cards", trial.id)


def _awaits_retest(finding: Finding, result: RequirementResult) -> bool:
    """Nor does a node's move to a later tranche show it mended."""
    is_put_off = any(result.nodes.get(node) is Verdict.NOT_DELIVERED for node in finding.nodes)
    return is_put_off or result.verdict is Verdict.INSUFFICIENT


def _follow_refilings(finding: Finding, kept: list[Particular], evaluation: Evaluation) -> None:
    """A value that was refiled is no longer held against the node where it was filed first."""
    if len(kept) < len(finding.particulars):
        named = {one["run"] for one in kept}
        blamed = {node for run in evaluation.result.runs if run.id in named for node in run.nodes}
        finding.particulars = kept
        finding.nodes = [node for node in finding.nodes if node in blamed]


class _Progress:
    """Tells evidence that is lacking from evidence that is still to come."""

    def __init__(self, trial: Trial, evaluation: Evaluation) -> None:
        frozen, runs = Snapshot.of(evaluation).runs(), evaluation.result.runs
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
    return lack.reason is Reason.MISSING_RUN or (
        lack.reason is Reason.MISSING_SUBJECT and one_at_a_time
    )


def _needs_detail(row: MatrixRow, failed: Row) -> bool:
    """It names the events, the part, or the value that the others have."""
    rule = row.requirement
    if rule.statistic == "count" or rule.metric == CABLE_STATUS:
        return True
    return bool(rule.same or failed.labels.keys() - set(rule.by))


def _summary(row: MatrixRow, result: RequirementResult, lacks: Sequence[StatedDoubt]) -> str:
    if not result.failed:
        more = len(lacks) - 1
        return lacks[0].message + (f" The requirement's page lists {more} more." if more else "")
    values = {
        f"{show_value(failed.value, failed.unit)} on {failed.subject}"
        + (f" ({failed.detail})" if failed.detail and _needs_detail(row, failed) else "")
        + (
            " (spread)" if failed.kind == "spread" else f" in run {failed.run}" * bool(failed.run)
        ): None
        for failed in result.failed
    }
    measured = "; ".join(list(values)[:3]) + (
        f"; and {len(values) - 3} more" if len(values) > 3 else ""
    )
    return f"Required: {row.criterion[:1].lower()}{row.criterion[1:]}. Measured: {measured}."
