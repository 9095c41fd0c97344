"""Failures and gaps become findings. Only the evidence resolves one."""

import uuid

from django.db import transaction

from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.review.models import Finding
from acceptance.review.particulars import merged, particulars
from acceptance.trials.evaluation import summaries_of
from acceptance.trials.matrix import MatrixRow, matrix
from acceptance.trials.services.trials import locked_trial
from evidence.judging.evaluation import RequirementResult, Verdict
from evidence.units import show_value

_KINDS = {Verdict.FAIL: Finding.Kind.FAILURE, Verdict.INSUFFICIENT: Finding.Kind.GAP}


@transaction.atomic
def update_findings(trial_id: uuid.UUID, *, every_gap: bool = False) -> None:
    """A stage that has yet to be run is work to do, not a finding, unless `every_gap` is asked."""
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
    begun = {
        fields["stage"]
        for fields in trial.runs.exclude(manifest=None).values_list("fields", flat=True)
    }
    verdicts = {result.id: result.verdict for result in evaluation.result.requirements}
    for row in matrix(evaluation.plan_version.plan, evaluation.result):
        assert row.result
        if (kind := _KINDS.get(row.result.verdict)) is None:
            continue
        summary = _summary(row, row.result)
        nodes = [node for node, own in row.result.nodes.items() if own is row.result.verdict]
        found = particulars(row, runs)
        if finding := standing.pop((row.requirement.id, kind), None):
            if finding.summary != summary:
                words = f"Finding {finding.number} now reads: {summary}"
                audit.append(
                    trial.id,
                    "finding.updated",
                    None,
                    words,
                    before=finding.summary,
                    after=summary,
                    nodes=nodes,
                )
            finding.summary, finding.title, finding.evaluation = summary, row.title, evaluation
            # A repair takes a value out of the verdict, but not off the record.
            earlier = finding.nodes if kind is Finding.Kind.FAILURE else []
            finding.nodes = list(dict.fromkeys([*earlier, *nodes]))
            finding.particulars = merged(finding.particulars, found)
            finding.save()
        elif (
            kind is Finding.Kind.FAILURE
            or every_gap
            or any(lack.stage in begun for lack in row.result.missing)
        ):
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
            words = f"Raised {finding} on {row.requirement.id}: {summary}"
            audit.append(
                trial.id, "finding.raised", None, words, evaluation=evaluation.digest, nodes=nodes
            )
    for finding in standing.values():
        verdict = verdicts.get(finding.requirement_id)
        if finding.kind == Finding.Kind.FAILURE and verdict is Verdict.INSUFFICIENT:
            # A repair takes the failure out of the verdict; only a retest shows it mended.
            continue
        finding.resolution = (
            f"Under plan {evaluation.plan_version} the requirement now stands as “{verdict.words}”."
            if verdict
            else f"Plan {evaluation.plan_version} no longer has this requirement."
        )
        finding.resolved_at = clock.now()
        finding.save()
        words = f"Closed {finding}. {finding.resolution}"
        audit.append(trial.id, "finding.resolved", None, words, evaluation=evaluation.digest)


def _summary(row: MatrixRow, result: RequirementResult) -> str:
    if not result.failed:
        more = len(result.missing) - 1
        return result.missing[0].message + (f" {more} more lacking." if more else "")
    values = {
        f"{show_value(failed.value, failed.unit)} on {failed.subject}"
        + (
            " (spread)" if failed.kind == "spread" else f" in run {failed.run}" * bool(failed.run)
        ): None
        for failed in result.failed
    }
    measured = "; ".join(list(values)[:3]) + (
        f"; and {len(values) - 3} more" if len(values) > 3 else ""
    )
    return f"Required: {row.criterion[:1].lower()}{row.criterion[1:]}. Measured: {measured}."
