"""A trial's way from its plan to the signatures."""

from dataclasses import dataclass

from django.urls import reverse

from acceptance.common.tags import local_time
from acceptance.review.models import Decision
from acceptance.review.services.decisions import latest_decision
from acceptance.trials.models import Trial
from acceptance.trials.services.plans import latest_version
from evidence.hosts import name_some
from evidence.judging.evaluation import Verdict


@dataclass(frozen=True)
class Milestone:
    title: str
    note: str
    #: The verdict whose shape and colour it takes. None while it is still to be reached.
    tone: Verdict | None = None
    url: str = ""


def milestones(trial: Trial, settled: Decision | None, *, is_made_good: bool) -> list[Milestone]:
    """`is_made_good`: signed retests have met every requirement that does not pass."""
    decision = latest_decision(trial, "open") or settled
    results = [_evidence(trial, decision), _verdict(trial, decision)]
    if is_made_good and not trial.is_evaluating:
        results = [
            one
            if one.tone is Verdict.PASS
            else Milestone(one.title, "Met by retests", Verdict.PASS)
            for one in results
        ]
    if decision is None and (signed := latest_decision(trial, "agreed")):
        url = reverse("decision", args=[trial.id, signed.number])
        return [
            _plan(trial),
            *results,
            Milestone("Decision", "No further one is proposed"),
            Milestone("Signatures", f"Decision {signed.number} is signed", None, url),
        ]
    return [_plan(trial), *results, _decision(trial, decision), _signatures(trial, decision)]


def _plan(trial: Trial) -> Milestone:
    url = reverse("plan", args=[trial.id])
    if trial.plan:
        return Milestone("Plan", f"Version {trial.plan.number} is agreed", Verdict.PASS, url)
    version = latest_version(trial)
    if version is None:
        return Milestone("Plan", "Not written yet", None, url)
    return Milestone(
        "Plan", "To be signed" if version.proposal.is_open else "To be revised", None, url
    )


def _evidence(trial: Trial, decision: Decision | None) -> Milestone:
    if trial.evaluation is None:
        return Milestone("Evidence", "None counts yet")
    url, results = reverse("runs", args=[trial.id]), trial.evaluation.brief.requirements
    judged = [one for one in results if one.verdict is not Verdict.INFO]
    complete = sum(not one.reasons for one in judged)
    if complete == len(judged):
        return Milestone("Evidence", "Complete", Verdict.PASS, url)
    note = f"Complete for {complete} of {len(judged)} requirement{'s' * (len(judged) > 1)}"
    return Milestone("Evidence", note, Verdict.INSUFFICIENT if decision else None, url)


def _verdict(trial: Trial, decision: Decision | None) -> Milestone:
    if trial.is_evaluating:
        return Milestone("Verdict", "Being computed")
    if trial.evaluation is None:
        return Milestone("Verdict", "None yet")
    verdict = Verdict(trial.evaluation.verdict)
    if verdict is Verdict.INSUFFICIENT and not decision:
        return Milestone("Verdict", "Waits for evidence")
    return Milestone("Verdict", verdict.words, verdict)


def _decision(trial: Trial, decision: Decision | None) -> Milestone:
    if decision is None:
        return Milestone("Decision", "Not proposed yet")
    url = reverse("decision", args=[trial.id, decision.number])
    note = f"Proposed: {str(decision).lower()}" if decision.proposal.is_open else str(decision)
    return Milestone("Decision", note, Verdict(decision.tone), url)


def _signatures(trial: Trial, decision: Decision | None) -> Milestone:
    if decision is None:
        return Milestone("Signatures", "Not signed yet")
    url, proposal = reverse("decision", args=[trial.id, decision.number]), decision.proposal
    if proposal.is_open:
        awaited = name_some([f"the {side}" for side in proposal.outstanding])
        return Milestone("Signatures", f"Waits for {awaited}", None, url)
    return Milestone("Signatures", f"Signed {local_time(proposal.closed_at)}", Verdict.PASS, url)
