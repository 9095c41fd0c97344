"""Holds a decision to exactly the tranche that it is about."""

from collections.abc import Mapping
from typing import Any

from evidence.archive.audit import Audit
from evidence.errors import BrokenProof
from evidence.judging.evaluation import Evaluation, Verdict
from evidence.plan.schema import Plan
from evidence.signoff.tranche import tranche_terms


def part_decided(
    audit: Audit, content: Mapping[str, Any], plan: Plan, signed: Evaluation, order: Evaluation
) -> Evaluation:
    """Of the `order`'s verdict as it is derived now, the part that the decision rests on."""
    terms = content.get("tranche")
    if not (terms or plan.tranches or signed.tranche):
        return order
    if not (terms and signed.tranche):
        raise BrokenProof("The decision and its verdict are not both about one tranche.")
    if terms["name"] not in (one.name for one in order.tranches if one.delivered):
        raise BrokenProof(f"The plan and the record deliver no tranche “{terms['name']}”.")
    derived = order.of_tranche(terms["name"])
    assert derived.tranche
    nodes = set(derived.nodes)
    # What waits for later tranches is this version's to derive, but was the signed verdict's then.
    as_signed = derived.tranche.model_copy(update={"to_come": signed.tranche.to_come})
    if terms != tranche_terms(plan, as_signed):
        raise BrokenProof(f"The decision describes “{terms['name']}” otherwise than the plan.")
    if set(signed.nodes) != nodes or not nodes.issuperset(content["nodes"]):
        raise BrokenProof(f"The decision does not cover exactly the nodes of “{terms['name']}”.")
    _check_acceptance(audit, content, signed)
    place = f"tranche {terms['number']} of {terms['of']}, “{terms['name']}”"
    audit.result.tranche = {key: terms[key] for key in ("name", "number", "of", "nodes")}
    audit.result.proved.append(f"The decision covers exactly the nodes of {place}.")
    audit.result.not_proved.append(f"That the order as a whole passed: this is only {place}.")
    return derived


def _check_acceptance(audit: Audit, content: Mapping[str, Any], signed: Evaluation) -> None:
    """What a tranche answers for on an earlier one's nodes shows in no verdict of its own nodes."""
    if "accepted" not in (content["nodes"].get(node, content["outcome"]) for node in signed.nodes):
        return
    for result in signed.having(Verdict.FAIL, Verdict.INSUFFICIENT):
        if set(result.unproved_on) - signed.nodes.keys():
            audit.fault(
                f"Nodes are plainly accepted, but {result.id} fails the tranche as a whole."
            )
