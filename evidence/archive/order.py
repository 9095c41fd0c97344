"""Holds what a certificate says of the whole order against the audit trail and the raw files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evidence.archive.audit import Audit
from evidence.archive.signatures import History, signed_plan
from evidence.hosts import name_some
from evidence.judging.evaluation import Evaluation
from evidence.signoff.certificate import Outcomes, certificate_in
from evidence.signoff.order import Decided, Order, Setback, order_with, replaces


def check_order(
    audit: Audit,
    history: History,
    proposal: Mapping[str, Any],
    outcomes: Outcomes,
    now: Evaluation,
    *,
    is_same_version: bool,
) -> None:
    """`now` is the verdict on the whole order, as it is derived from the raw files."""
    result, earlier = audit.result, list(_signed_before(audit, history, proposal))
    own = Decided("", outcomes.content, list(outcomes.by_node))
    derived = order_with(own, earlier, outcomes.plan, now)
    certificate = certificate_in(outcomes.content)
    signed = certificate.order if certificate and certificate.order else derived
    result.cautions += _cautions(signed, history)
    unchecked = {"setbacks"}
    if not all(one.nodes for one in earlier):
        unchecked |= {"accepted", "outstanding", "to_come", "withdrawn"}
        result.not_proved.append("Which servers were accepted earlier: that plan only counts them.")
    said, found = (one.model_dump(exclude=unchecked) for one in (signed, derived))
    for key in (key for key in said if said[key] != found[key]):
        what = key.replace("_", " ")
        audit.fault(f"The certificate departs from the signed decisions in its entry “{what}”.")
    # The archive lacks the earlier verdicts, so it cannot tell how far an exception reached.
    bare = [replace(one, content={**one.content, "conditions": []}) for one in earlier]
    at_most = _each(order_with(own, bare, outcomes.plan, now).setbacks)
    odd = _each(derived.setbacks) - _each(signed.setbacks)
    if all(one.nodes for one in earlier):
        odd |= _each(signed.setbacks) - at_most
    if not (names := name_some(sorted({f"{name} on {node}" for name, _, node in odd}))):
        return
    if is_same_version:
        audit.fault(f"The certificate misstates how accepted servers stand now: {names}.")
    else:
        result.differs_by_version = True
        result.notes.append(
            f"This version judges servers that were accepted earlier otherwise: {names}. That is "
            "no sign of tampering, but the parties should look at it."
        )


def note_later_decisions(audit: Audit, history: History, digest: str) -> None:
    signed = [one for _, one in history.agreements if one.terms["kind"] == "decision"]
    digests, content = [one.digest for one in signed], history.proposal(digest)["content"]
    for later in signed[digests.index(digest) + 1 :] if digest in digests else ():
        if replaces(later.terms["content"], content):
            words = f"This decision was replaced on {later.at[:10]}. {later.terms['summary']}"
            audit.result.cautions.append(words)
        else:
            audit.result.notes.append(f"Signed later: {later.terms['summary']}")


def _signed_before(
    audit: Audit, history: History, proposal: Mapping[str, Any]
) -> Iterator[Decided]:
    plans = [one for one in history.proposals.values() if one["kind"] == "plan"]
    for one in (one for one in history.agreed_before(proposal) if one.terms["kind"] == "decision"):
        content, under = one.terms["content"], one.terms["inputs"]["plan"]
        if "tranche" in content:
            yield Decided(one.digest, content, content["tranche"]["nodes"])
        else:
            agreed = [plan for plan in plans if plan["inputs"]["plan"] == under]
            yield Decided(one.digest, content, signed_plan(audit, agreed[0]).system.nodes.names)


def _each(setbacks: Sequence[Setback]) -> set[tuple[str, str, str]]:
    return {(one.requirement, one.verdict, node) for one in setbacks for node in one.nodes}


def _cautions(order: Order, history: History) -> Iterator[str]:
    yield from (one.in_words(most=50) for one in order.setbacks)
    if order.outstanding:
        yield order.tally(most=50)
    if order.replaces:
        yield f"It replaces an earlier decision. {history.proposal(order.replaces)['summary']}"
    if order.withdrawn:
        yield f"It withdraws the acceptance of {name_some(order.withdrawn, 50)}."
    if order.milestone_certified_by:
        yield f"Its payment milestone was already certified, as “{order.milestone_certified_as}”."
