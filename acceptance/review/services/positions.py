"""What people add to findings: their own, causes, outcomes, and agreement or dissent."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from acceptance.accounts.actors import Actor
from acceptance.audit import services as audit
from acceptance.common import clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.notices.gathering import gather
from acceptance.notices.models import News
from acceptance.review.models import Finding
from acceptance.signing import services as signing
from acceptance.signing.models import Statement
from acceptance.trials.models import Trial
from acceptance.trials.services.comments import threads
from acceptance.trials.services.trials import DECISION, lock
from evidence.documents.canonical import digest
from evidence.hosts import name_some
from evidence.judging.evaluation import Evaluation


def _changed(actor: Actor, finding: Finding) -> None:
    """A decision is signed together with the findings as they stood."""
    signing.lapse(actor.scope, DECISION, f"Finding {finding.number} changed.", actor)


@transaction.atomic
def raise_finding(actor: Actor, title: str, summary: str, nodes: Sequence[str] = ()) -> Finding:
    trial = lock(actor)
    given = {"kind": Finding.Kind.RAISED, "title": title, "summary": summary, "party": actor.party}
    if twin := trial.findings.filter(**given, resolved_at=None).first():
        return twin
    finding = trial.findings.create(
        number=trial.findings.count() + 1, nodes=list(nodes), raised_by=actor.user.name, **given
    )
    words = f"Raised {finding}: {title}. {summary}"
    audit.append(
        trial.id, "finding.raised", actor, words, nodes=finding.nodes, finding=finding.number
    )
    gather(trial.id, News.Kind.FINDING, finding.id, actor.user)
    jobs.enqueue("index_cards", trial.id)
    _changed(actor, finding)
    return finding


@transaction.atomic
def close_finding(actor: Actor, finding: Finding) -> None:
    lock(actor)
    finding.refresh_from_db()
    if finding.party != actor.party:
        raise Refused("Only the party that raised a finding closes it. Evidence closes the others.")
    if finding.resolved_at is None:
        finding.resolved_at = clock.now()
        finding.resolution = f"Closed by {actor.user.name} for the {actor.party}."
        finding.save()
        audit.append(
            actor.scope,
            "finding.resolved",
            actor,
            f"Closed {finding}.",
            nodes=finding.nodes,
            finding=finding.number,
        )
        _changed(actor, finding)


@transaction.atomic
def assess(
    actor: Actor, finding: Finding, *, cause: str, outcome: str = "", nodes: Sequence[str] = ()
) -> None:
    """Says why it happened and what became of its nodes. That changes no verdict."""
    lock(actor)
    finding.refresh_from_db()
    if strangers := [node for node in nodes if node not in finding.nodes]:
        raise Refused(f"This finding is not about {name_some(strangers)}.")
    chosen = list(nodes or finding.nodes)
    before = {"cause": finding.cause, **finding.outcomes}
    finding.cause = cause
    finding.outcomes |= dict.fromkeys(chosen if outcome else (), outcome)
    if (after := {"cause": cause, **finding.outcomes}) != before:
        finding.save()
        words = f"Assessed {finding}: the cause is {cause}" + f", {outcome}" * bool(outcome) + "."
        audit.append(
            actor.scope,
            "finding.assessed",
            actor,
            words,
            before=before,
            after=after,
            nodes=chosen,
            finding=finding.number,
        )
        _changed(actor, finding)


def wording_of(finding: Finding) -> dict[str, Any]:
    """What a party agrees to or dissents from. That a value was superseded does not unsay it."""
    values = [{key: one[key] for key in one if key != "superseded"} for one in finding.particulars]
    names = ("number", "kind", "title", "summary", "nodes", "cause", "outcomes")
    return {
        **{name: getattr(finding, name) for name in names},
        "requirement": finding.requirement_id,
        "particulars": digest({"particulars": values}),
    }


def wording_digest(finding: Finding) -> str:
    return digest(wording_of(finding))


@transaction.atomic
def take_position(
    actor: Actor, finding: Finding, stance: Statement.Stance, *, wording: str, reason: str = ""
) -> None:
    """`wording` is the digest of what was shown. A party may change its mind, on the record."""
    lock(actor)
    finding.refresh_from_db()
    if wording != wording_digest(finding):
        raise Refused("The finding changed while you were reading. Read it again, then answer.")
    own = next((p for p in positions(finding) if p["party"] == actor.party and p["current"]), None)
    if own and (own["stance"], own["reason"]) == (stance, reason):
        return
    proposal = None
    for one in finding.proposals.filter(state="open"):
        if one.terms["inputs"]["finding"] == wording and actor.party in one.awaited:
            proposal = one
        else:
            signing.lapse_one(one, "A later answer or wording replaces it.", actor)
    if proposal is None:
        proposal = signing.propose(
            actor,
            "finding",
            f"Finding {finding.number}: {finding.title}",
            content=wording_of(finding),
            inputs={"finding": wording},
            nodes=finding.nodes,
        )
        finding.proposals.add(proposal)
    signing.sign(actor, proposal, stance, reason=reason)
    _changed(actor, finding)


def positions(finding: Finding) -> list[dict[str, Any]]:
    """Each party's latest, and whether that was on the finding as it now reads."""
    statements = Statement.objects.filter(proposal__in=finding.proposals.all())
    latest = {one.party: one for one in statements.select_related("proposal").order_by("at")}
    now = latest and wording_digest(finding)
    return [
        {
            **{name: one.terms[name] for name in ("party", "name", "stance", "reason", "at")},
            "statement": one.digest,
            "current": one.proposal.terms["inputs"]["finding"] == now,
        }
        for _, one in sorted(latest.items())
    ]


def as_document(finding: Finding) -> dict[str, Any]:
    comments = [
        {
            "author": one.author.name,
            "party": one.party,
            "at": clock.iso(one.created_at),
            "text": one.text,
            "is_reply": one.parent_id is not None,
            "attachments": one.attachments,
        }
        for one in threads(finding.trial, str(finding))
    ]
    return {
        **wording_of(finding),
        "particulars": finding.particulars,
        "raised_by": finding.raised_by,
        "raised_at": clock.iso(finding.raised_at),
        "resolved_at": finding.resolved_at and clock.iso(finding.resolved_at),
        "resolution": finding.resolution,
        "positions": positions(finding),
        "comments": comments,
    }


def findings_document(trial: Trial, result: Evaluation) -> dict[str, Any]:
    """A tranche's leaves out those that are only about other tranches' nodes."""
    own = {*result.nodes, *(node for one in result.requirements for node in one.nodes)}
    planned = trial.plan.plan.system.nodes.names if trial.plan and result.tranche else ()
    others = set(planned) - own
    findings = (f for f in trial.findings.all() if not (f.nodes and others.issuperset(f.nodes)))
    listed = [as_document(finding) for finding in findings]
    return {"type": "findings", "version": 1, "trial": str(trial.id), "findings": listed}
