"""Draws up the certificate that the parties sign with a decision."""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from acceptance.common import blobs, clock
from acceptance.review.models import Decision
from acceptance.review.services.conditions import open_conditions
from acceptance.review.setbacks import signed_decisions
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation, Party, Trial
from acceptance.trials.verdicts.parts import problems_of
from evidence.measuring.measured import MeasuredRun
from evidence.signoff import annex
from evidence.signoff import certificate as signed
from evidence.signoff.certificate import Certificate, Outcomes
from evidence.signoff.order import Decided, Order, order_with

_OF_NO_ACCEPTANCE = {
    "rejected": "The customer rejects the servers, and accepts none of them.",
    "repeat_after_repair": "No server is accepted. The tests are to be repeated after repair.",
    "insufficient_evidence": "No server is accepted, because the evidence is not sufficient.",
}


def store_annex(
    evaluation: Evaluation, content: Mapping[str, Any], runs: Iterable[MeasuredRun]
) -> str:
    """Its SHA-256, if the decision accepts any server. It takes every run, so hold no lock."""
    outcomes = Outcomes(content, evaluation.plan_version.plan, evaluation.result)
    if not outcomes.accepted:
        return ""
    record = evaluation.joint_record
    rows = annex.rows_of(outcomes.annex_notes, outcomes.plan, runs, outcomes.result, record)
    return blobs.store(io.BytesIO(annex.as_csv(rows))).sha256


def draw_up(evaluation: Evaluation, content: Mapping[str, Any], annex: str) -> dict[str, Any]:
    """For a decision's `content`. Call under the trial's lock."""
    trial, plan = evaluation.trial, evaluation.plan_version.plan
    outcomes = Outcomes(content, plan, evaluation.brief)
    terms = outcomes.agreed_terms
    certificate = Certificate(
        title=trial.title,
        parties=letterheads(trial),
        count=outcomes.count,
        order_number=terms["order_number"],
        contract_number=terms["contract_number"],
        words=terms["words"] or _usual_words(outcomes),
        warranty_start=terms["warranty_start"],
        payment_milestone=terms["payment_milestone"],
        annex=annex,
        earlier=_earlier(trial, outcomes),
        order=_order(evaluation, outcomes),
    )
    for sha256 in certificate.files.values():
        blobs.verified_path(sha256)  # once it is signed, a lost logo would hold the report up
    return certificate.model_dump(mode="json")


def repeats(last: Proposal, content: Mapping[str, Any]) -> bool:
    """Whether `content` says the same again. A signed decision is itself among the earlier."""

    def gist(own: Mapping[str, Any]) -> dict[str, Any]:
        of_others = {"earlier": None, "order": None}
        return {**own, "certificate": own.get("certificate", {}) | of_others}

    return gist(last.content) == gist(content) if last.is_agreed else last.content == content


def letterheads(trial: Trial) -> dict[str, signed.Party]:
    def of(party: Party) -> signed.Party:
        if (own := party.organisation) is None:
            return signed.Party(name=str(party))
        return signed.Party(name=own.legal_name or own.name, logo=own.logo)

    return {side: of(party) for side, party in trial.sides.items()}


def outcomes_of(decision: Decision) -> Outcomes:
    evaluation = decision.evaluation
    return Outcomes(decision.proposal.content, evaluation.plan_version.plan, evaluation.brief)


def _usual_words(outcomes: Outcomes) -> str:
    if not outcomes.accepted:
        kinds = set(outcomes.by_node.values())
        return _OF_NO_ACCEPTANCE[kinds.pop()] if len(kinds) == 1 else "No server is accepted."
    noun, they_have = ("servers", "They have") if outcomes.accepted[1:] else ("server", "It has")
    words = f"The customer accepts the {noun} that the annex lists"
    if outcomes.content["conditions"]:
        return f"{words}, subject to the exceptions and conditions of this certificate."
    if outcomes.result.tranche and outcomes.result.tranche.to_come:
        return f"{words}. {they_have} met the agreed requirements that could be tested so far."
    return f"{words}. {they_have} met the requirements of the agreed plan."


def _order(evaluation: Evaluation, outcomes: Outcomes) -> Order:
    whole, now = evaluation, evaluation.brief
    if evaluation.tranche:
        whole = evaluation.trial.evaluations.get(revision=evaluation.revision, tranche="")
        now = problems_of(whole)  # only the servers of other tranches can be set back
    own = Decided("", outcomes.content, list(outcomes.by_node))
    return order_with(own, signed_decisions(whole), outcomes.plan, now)


def _earlier(trial: Trial, outcomes: Outcomes) -> signed.Earlier:
    agreed = trial.decisions.filter(proposal__state=Proposal.State.AGREED)
    decided = {one: outcomes_of(one) for one in agreed.select_related("proposal")}
    return signed.Earlier(
        certificates=[
            signed.EarlierCertificate(
                number=one.report_id,
                decision=one.proposal.digest,
                date=clock.iso(one.proposal.closed_at or one.proposal.created_at)[:10],
                count=own.count,
                tranche=own.result.tranche.name if own.result.tranche else "",
            )
            for one, own in decided.items()
        ],
        conditions=list(still_open(trial, outcomes.content["ends"])),
        accepted=outcomes.accepted_before(decided.values()),
    )


def still_open(trial: Trial, ended: list[str]) -> Iterator[signed.EarlierCondition]:
    for one in (one for one in open_conditions(trial) if str(one) not in ended):
        said = {key: one.terms[key] for key in ("text", "owner", "requirement")}
        yield signed.EarlierCondition(name=str(one), deadline=one.deadline.isoformat(), **said)
