"""The record of joint decisions, from the proposals that were agreed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

#: Proposals whose content, once agreed, is an entry of the record.
ENTRY_KINDS = (
    *("fault_confirmed", "void", "repair", "rehearsal_agreed", "refiled", "admitted"),
    *("format_corrected", "derived_signal", "equivalence", "approval", "attestation", "placement"),
    *("delivered", "outage"),
)


@dataclass(frozen=True)
class Agreement:
    digest: str
    terms: Mapping[str, Any]
    #: The time of its last signature.
    at: str


def entries(agreements: Sequence[Agreement]) -> Iterator[dict[str, Any]]:
    """`agreements` are in the order in which they were made."""
    if plans := [one for one in agreements if one.terms["kind"] == "plan"]:
        plan, behind = plans[-1], {"proposal": plans[-1].digest}
        yield {"kind": "agreed", "at": plan.at, "plan": plan.terms["inputs"]["plan"], **behind}
        for stage, since in plan.terms["content"]["carry_over"].items():
            yield {"kind": "carry_over", "stages": [stage], "since": since, **behind}
    else:
        # Until a plan is signed nothing counts, also for `rackproof check` on an export.
        yield {"kind": "agreed", "at": "2200-01-01T00:00:00Z"}
    for place, one in enumerate(agreements):
        kind = one.terms["kind"]
        if kind == "plan":
            yield from _added(one, agreements[place:])
        elif kind == "admitted":
            yield from _admitted(one, agreements[place:])
        elif kind in ENTRY_KINDS:
            since = {"at": one.at} if kind in ("approval", "refiled") else {}
            yield {"kind": kind, **since, **one.terms["content"], "proposal": one.digest}


def _added(plan: Agreement, later: Sequence[Agreement]) -> Iterator[dict[str, Any]]:
    """It matters while the stage's runs from before this plan are carried over."""
    carried = [one.terms["content"]["carry_over"] for one in later if one.terms["kind"] == "plan"]
    for added in plan.terms["content"].get("added", ()):
        if stages := [name for name in added["stages"] if all(name in own for own in carried)]:
            joined = {"nodes": added["nodes"], "stages": stages, "at": plan.at}
            yield {"kind": "added", **joined, "proposal": plan.digest}


def _admitted(admission: Agreement, later: Sequence[Agreement]) -> Iterator[dict[str, Any]]:
    """It was signed for one plan's thresholds, so it lasts while its stage is carried over."""
    plans = [one.terms["content"] for one in later if one.terms["kind"] == "plan"]
    added = [one for plan in plans for one in plan.get("added", ())]
    for stage, nodes in admission.terms["content"]["stages"].items():
        if all(stage in plan["carry_over"] for plan in plans):
            new = sorted({node for one in added if stage in one["stages"] for node in one["nodes"]})
            chosen = {"nodes": nodes} if nodes else {"without": new} if new else {}
            yield {"kind": "admitted", "stage": stage, **chosen, "proposal": admission.digest}
