"""What the report, its addenda and the archive's index say."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.conf import settings

from acceptance.common import blobs, clock
from acceptance.review.models import Amendment, Condition, Decision
from acceptance.review.reports import illustrations
from acceptance.review.reports.attachments import attachments_of
from acceptance.review.reports.certificate_page import CertificatePage
from acceptance.review.reports.inventory import inventory_of
from acceptance.review.reports.unobserved import unobserved
from acceptance.review.services.conditions import DEADLINE, open_conditions, retest_evidence
from acceptance.review.services.packing_lists import serials_shown
from acceptance.review.services.positions import findings_document
from acceptance.review.unmet import unmet_nodes
from acceptance.signing.models import Proposal
from acceptance.trials.matrix import matrix, stage_rows
from acceptance.trials.models import Evaluation, Manifest
from acceptance.trials.plan_changes import MadeChange, changes_between
from acceptance.trials.verdicts.snapshot import FrozenRun, Snapshot
from acceptance.trials.workloads import workload_review
from evidence.judging.evaluation import Evaluation as Result
from evidence.judging.evaluation import RunResult, Verdict
from evidence.plan.retelling import with_names
from evidence.plan.schema import Plan
from evidence.runs.record import Record
from evidence.signoff import annex
from evidence.views.burn_in import BurnInView
from evidence.views.burn_in_lines import Lines

#: Layout time grows with rows. What is left out of a table is attached, or in the archive.
MOST_ROWS, MOST_DEVICES, MOST_ANNEX_ROWS = 300, 64, 500
MOST_TIMELINES = 128
#: The report's numbered sections, by their anchor.
_CHAPTERS = {
    "register": "Requirements and results",
    "devices": "The system that was tested",
    "room": "Room conditions",
    "stages": "Stages of the test",
    "charts": "Charts",
    "runs": "All runs",
    "plan": "The plan and its changes",
    "findings": "Findings",
    "joint": "Repairs and other joint decisions",
    "unobserved": "What remained unobserved",
    "checksums": "File checksums (SHA-256)",
}


def frozen_findings(decision: Decision) -> dict[str, Any]:
    stored = Manifest.objects.get(digest=decision.proposal.terms["inputs"]["findings"])
    document: dict[str, Any] = json.loads(stored.document)
    return document


def listed_findings(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Gaps that simply filled are left out."""
    return [
        one
        for one in document["findings"]
        if one["kind"] != "gap" or not one["resolved_at"] or one["comments"] or one["positions"]
    ]


def condition_rows(decision: Decision) -> list[dict[str, Any]]:
    """Each as it was signed, with how it stands now if it is in force."""
    now = {condition.number: condition for condition in decision.conditions.all()}
    return [
        {**terms, "name": f"{decision.number}.{number}", "now": now.get(number)}
        for number, terms in enumerate(decision.proposal.content["conditions"], 1)
    ]


def heading(evaluation: Evaluation, decision: Decision | None) -> dict[str, Any]:
    proposal = decision.proposal if decision else None
    plan, signed = evaluation.plan_version.plan, bool(proposal and proposal.is_agreed)
    is_behind = not signed and evaluation.revision < evaluation.trial.revision
    marks = {
        "OUT OF DATE": is_behind,
        "DRAFT: NOT SIGNED": not signed,
        "SIMULATED DATA": evaluation.trial.simulated,
    }
    sheets = (settings.ASSETS / "static" / name for name in ("certificate.css", "report.css"))
    return {
        "stylesheet": "".join(sheet.read_text() for sheet in sheets),
        "kind": "Acceptance report",
        "sheet": CertificatePage(evaluation, decision),
        "marks": [words for words, applies in marks.items() if applies],
        "trial": evaluation.trial,
        "evaluation": evaluation,
        "result": evaluation.brief,
        "decision": decision,
        "proposal": proposal,
        "signed": signed,
        "is_behind": is_behind,
        "as_of": proposal.closed_at if proposal and signed else clock.now(),
        "version": evaluation.plan_version,
        "plan": plan,
        "rows": matrix(plan, evaluation.brief),
        "exceptions": decision.exceptions if decision else {},
        "conditions": condition_rows(decision) if decision else [],
        "most": MOST_ROWS,
        "first_rows": f":{MOST_ROWS}",
    }


def report(evaluation: Evaluation, decision: Decision | None) -> dict[str, Any]:
    context, snapshot = heading(evaluation, decision), Snapshot.of(evaluation)
    result, plan = evaluation.result, evaluation.plan_version.plan
    context |= {"result": result, "rows": matrix(plan, result)}
    inventory = inventory_of(evaluation)
    findings = (
        frozen_findings(decision) if decision else findings_document(evaluation.trial, result)
    )
    sheet: CertificatePage = context["sheet"]
    outcomes = sheet.outcomes.by_node if sheet.outcomes else {}
    serials = inventory.card_serials
    unproved = (Verdict.FAIL, Verdict.INSUFFICIENT)
    chapters = _CHAPTERS | ({"charts": "The workload, and charts"} if plan.has_workload else {})
    devices = inventory.devices
    if len(devices) > MOST_DEVICES:
        devices.sort(key=lambda one: Verdict(one["verdict"]).rank)
    chosen = _most_telling(result)
    printed = snapshot.runs({run.id for run in chosen})
    return context | {
        **_runs(chosen, printed, result, snapshot.record, plan, serials),
        **_annex(sheet),
        "chapters": list(chapters.items()),
        "charts_title": chapters["charts"],
        "fingerprints": _fingerprints(evaluation, decision),
        "lists_outcomes": sheet.has_lists,
        "unmet_requirements": [one for one in context["rows"] if one.result.verdict in unproved],
        "unmet": unmet_nodes(context["rows"], result, outcomes),
        "earlier_conditions": sheet.earlier_conditions,
        "changes": [(one, _by_serial(one.words, serials)) for one in result.changes[:50]],
        "devices": devices,
        "most_devices": MOST_DEVICES,
        "inlet": inventory.inlet,
        "stages": [
            {
                "row": row,
                **vars(inventory.stages[row.name]),
                "checks": [one for one in context["rows"] if row.name in one.stages],
                "burn_in": _burn_in(plan, result, row.name),
            }
            for row in stage_rows(plan)
        ],
        "sections": illustrations.of_report(evaluation, context["rows"]),
        "workload": plan.has_workload and workload_review(evaluation),
        "plan_changes": list(_plan_changes(evaluation)),
        "serials": serials_shown(evaluation, decision),
        "attachments": attachments_of(evaluation, findings, devices),
        "findings": listed_findings(findings),
        "unobserved": unobserved(evaluation),
    }


def _burn_in(plan: Plan, result: Result, stage: str) -> dict[str, Any] | None:
    for view in (BurnInView(one) for one in result.burn_ins if one.stage == stage):
        windows = view.windows
        others = windows[MOST_TIMELINES:]
        lines = Lines(plan, stage, {one.id: one for one in result.requirements})
        return {
            "view": view,
            "failure": result.cluster_failure_in(stage),
            "lines": lines.of_all(view.result.cluster, windows[:MOST_TIMELINES]),
            "others": len(others),
            "others_interrupted": sum(one.interruptions > 0 for one in others),
        }
    return None


def _annex(sheet: CertificatePage) -> dict[str, Any]:
    if not sheet.content.annex:
        return {}
    rows = list(annex.from_csv(blobs.verified_path(sheet.content.annex).read_bytes()))
    return {
        "annex": rows,
        "annex_unreported": sum(row.serial == annex.NOT_REPORTED for row in rows),
        "most_annex_rows": MOST_ANNEX_ROWS,
    }


def _fingerprints(evaluation: Evaluation, decision: Decision | None) -> list[tuple[str, str]]:
    found = [
        ("The trial's ID", str(evaluation.trial_id)),
        ("The plan", evaluation.plan_version.digest),
        ("The list of evidence", evaluation.inputs["evidence"]),
        ("The verdict", evaluation.digest),
    ]
    if decision is None:
        return found
    return [
        *found,
        ("The decision", decision.proposal.digest),
        ("The audit trail", decision.proposal.terms["chain_head"]),
        ("The portal's key", decision.proposal.terms["portal_key"]),
    ]


def addendum(closure: Amendment) -> dict[str, Any]:
    assert closure.evaluation
    condition, result = closure.condition, Result.model_validate_json(closure.outcome)
    runs, record = retest_evidence(condition, closure.evaluation)
    return _closing(closure, closure.evaluation) | {
        **_runs(_most_telling(result), runs, result, record, condition.plan, {}),
        "result": result,
        "rows": matrix(condition.plan, result),
        "exceptions": {},
        "findings": list(_findings_on(condition)),
    }


def confirmation(closure: Amendment) -> dict[str, Any]:
    return _closing(closure, closure.condition.decision.evaluation)


def _closing(closure: Amendment, evaluation: Evaluation) -> dict[str, Any]:
    condition = closure.condition
    decision = condition.decision
    return heading(evaluation, decision) | {
        "kind": "Addendum",
        "sheet": CertificatePage(decision.evaluation, decision, closure=closure.proposal),
        "fingerprints": [
            ("The decision", decision.proposal.digest),
            ("This closure", closure.proposal.digest),
        ],
        "closure": closure,
        "condition": condition,
        "proposal": closure.proposal,
        "as_of": closure.proposal.closed_at,
        "moves": condition.amendments.filter(proposal__kind=DEADLINE, proposal__state="agreed"),
        "still_open": open_conditions(condition.decision.trial),
    }


def _findings_on(condition: Condition) -> Iterator[dict[str, Any]]:
    """In the words that were signed with the decision, and closed if they have been since."""
    closed = condition.decision.trial.findings.exclude(resolved_at=None)
    endings = {own["number"]: own for own in closed.values("number", "resolved_at", "resolution")}
    for finding in listed_findings(frozen_findings(condition.decision)):
        if finding["requirement"] == condition.terms["requirement"]:
            yield finding | endings.get(finding["number"], {})


def _retold(run: RunResult, plan: Plan, serials: Mapping[str, str]) -> RunResult:
    notes = tuple(with_names(_by_serial(note, serials), plan) for note in run.notes)
    return run.model_copy(update={"why": with_names(run.why, plan), "notes": notes})


def _most_telling(result: Result) -> list[RunResult]:
    """Those that broke a bound, then those with a doubt or a repair, then the earliest."""
    failed = {run for one in result.requirements for row in one.failed for run in row.runs}
    repaired = {node for run in result.runs for node in run.repaired}

    def is_plain(run: RunResult) -> bool:
        return run.counted and not run.doubts and repaired.isdisjoint(run.nodes)

    return sorted(result.runs, key=lambda run: (run.id not in failed, is_plain(run)))[:MOST_ROWS]


def _runs(
    chosen: list[RunResult],
    runs: Iterable[FrozenRun],
    result: Result,
    record: Record,
    plan: Plan,
    serials: Mapping[str, str],
) -> dict[str, Any]:
    """`runs` are at least the `chosen`, which are printed."""
    frozen = {run.fields["id"]: run for run in runs}
    names = {own.id for own in chosen}
    printed = [own for own in result.runs if own.id in names]
    files = [
        {"run": own.id, "path": path, "withheld": path in frozen[own.id].withheld, **file}
        for own in chosen
        for path, file in frozen[own.id].files.items()
    ]
    joint = Proposal.objects.filter(digest__in=[entry.proposal for entry in record.entries])
    return {
        "runs": [(frozen[own.id].description, _retold(own, plan, serials)) for own in printed],
        "files": files[:MOST_ROWS],
        "has_more_files": len(files) > MOST_ROWS or len(printed) < len(result.runs),
        "joint": joint.exclude(kind="plan").order_by("closed_in").prefetch_related("statements"),
    }


def _by_serial(words: str, serials: Mapping[str, str]) -> str:
    """People know a card by the number on its label."""
    return re.sub(
        r"[\w-]{16,}",
        lambda one: f"serial {serials[one[0]]}" if one[0] in serials else one[0],
        words,
    )


def _plan_changes(evaluation: Evaluation) -> Iterator[tuple[Any, list[str]]]:
    versions = evaluation.trial.plan_versions.filter(
        number__lte=evaluation.plan_version.number, proposal__state=Proposal.State.AGREED
    )
    earlier = None
    for version in versions.order_by("number"):
        changes: list[MadeChange] = changes_between(earlier, version) if earlier else []
        yield version, [f"{one.change.effect}. {one}.".removeprefix(". ") for one in changes]
        earlier = version
