"""Who must sign a proposal, and whether they have."""

from collections.abc import Mapping, Sequence
from typing import Any

from evidence.plan.schema import Signing

PARTIES = ("customer", "supplier")
#: The one party of a trial on a self-service cloud.
ALONE = "customer"
Signers = Mapping[str, Mapping[str, Any]]
#: Closes a condition that needs no retest.
CONFIRMATION = "confirmation"
#: What a signatory signs. An engineer may sign every other kind.
BINDING_KINDS = ("rebaseline", "plan", "decision", "closure", CONFIRMATION, "deadline")


def any_engineer() -> Signers:
    return {party: {"role": "engineer", "people": []} for party in PARTIES}


def committee(signing: Signing) -> Signers:
    return {
        party: {
            "role": "signatory",
            "people": sorted(set(getattr(signing, party))),
            "keys": signing.keys,
        }
        for party in PARTIES
    }


def outstanding(signers: Signers, statements: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Each party that has yet to answer, with those of its named people who have not."""
    waiting = {}
    for party, needed in signers.items():
        answered = {one["email"] for one in statements if one["party"] == party}
        people = [email for email in needed["people"] if email not in answered]
        if people or not answered:
            waiting[party] = people
    return waiting


def is_agreed(signers: Signers, statements: Sequence[Mapping[str, Any]]) -> bool:
    unanimous = all(one["stance"] == "agree" for one in statements)
    return (
        signers.keys() in (set(PARTIES), {ALONE})
        and unanimous
        and not outstanding(signers, statements)
    )
