"""The audit chain and the signatures in an archive, and what was agreed by them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evidence.archive import layout
from evidence.archive.audit import Audit
from evidence.documents.canonical import sha256_text
from evidence.errors import BrokenProof
from evidence.plan.schema import Plan
from evidence.signoff import tally
from evidence.signoff.chain import GENESIS, first_break
from evidence.signoff.proofs import KEY_METHODS, check_proof
from evidence.signoff.record import Agreement


@dataclass(frozen=True)
class Signature:
    digest: str
    text: str
    terms: dict[str, Any]
    method: str
    proof: dict[str, Any]

    @property
    def key(self) -> str | None:
        """Only these methods' proofs are checked, so no other can claim a key."""
        return str(self.proof["key"]) if self.method in KEY_METHODS else None

    def __str__(self) -> str:
        return f"{self.terms['name']} for the {self.terms['party']}"


@dataclass
class History:
    length: int = 0
    #: Only the events about a proposal or a signature. A large order has many others.
    entries: list[dict[str, Any]] = field(default_factory=list)
    #: Each run's id, with the number of the event that registered it.
    registered: list[tuple[int, str]] = field(default_factory=list)
    proposals: dict[str, dict[str, Any]] = field(default_factory=dict)
    signatures: dict[str, list[Signature]] = field(default_factory=lambda: defaultdict(list))
    #: Each with the number of the event that closed it.
    agreements: list[tuple[int, Agreement]] = field(default_factory=list)
    places: dict[str, int] = field(default_factory=lambda: {GENESIS: 0})

    def proposal(self, digest: str) -> dict[str, Any]:
        if digest not in self.proposals:
            raise BrokenProof(f"The proposal {digest[:16]}… is missing or was altered.")
        return self.proposals[digest]

    def place_of(self, proposal: Mapping[str, Any]) -> int:
        if proposal["chain_head"] not in self.places:
            raise BrokenProof(
                f"“{proposal['summary']}” was signed on an audit trail that is not this one."
            )
        return self.places[proposal["chain_head"]]

    def agreed_before(self, proposal: Mapping[str, Any]) -> list[Agreement]:
        place = self.place_of(proposal)
        return [agreement for closed_in, agreement in self.agreements if closed_in <= place]

    def agreement(self, digest: str) -> Agreement | None:
        return next((one for _, one in self.agreements if one.digest == digest), None)

    def events(self, action: str) -> list[dict[str, Any]]:
        return [entry for entry in self.entries if entry["event"]["action"] == action]


def read_history(audit: Audit, contents: Mapping[str, Any], portal_key: str | None) -> History:
    history, trial = History(), contents["trial"]
    with audit.checking("chain", "The audit trail is unbroken."):
        erased = _read_events(audit, history)
        chain, entries = contents["chain"], map(json.loads, audit.lines(layout.EVENTS))
        if fault := first_break(trial, entries, chain["length"], chain["head"]):
            audit.fault(fault)
        if erased:
            audit.result.notes.append(f"The words of {erased} audit events have been erased.")
    with audit.checking("signatures", "Each joint decision has the signatures that it needed."):
        history.proposals = {sha256_text(t): json.loads(t) for t in audit.lines(layout.PROPOSALS)}
        for stored in map(json.loads, audit.lines(layout.STATEMENTS)):
            text = stored["statement"]
            one = Signature(
                sha256_text(text), text, json.loads(text), stored["method"], stored["proof"]
            )
            history.signatures[one.terms["proposal"]].append(one)
        _match_the_chain(audit, history)
        for digest in history.signatures.keys() | history.proposals.keys():
            with audit.checking("signatures"):
                _check_proposal(audit, history, digest, trial, portal_key)
        _check_sides(audit, history)
    with audit.checking("plan", "The plans are those that were signed."):
        for proposal in (p for p in history.proposals.values() if p["kind"] == "plan"):
            _check_plan(audit, proposal)
        for proposal in history.proposals.values():
            with audit.checking("signatures"):
                _check_committee(audit, history, proposal)
    return history


def _read_events(audit: Audit, history: History) -> int:
    """Returns how many have lost their details."""
    erased = 0
    for entry in map(json.loads, audit.lines(layout.EVENTS)):
        event, detail = entry["event"], entry["detail"]
        history.length += 1
        history.places[entry["hash"]] = history.length
        if event["about"]:
            history.entries.append(entry)
        if detail is None:
            erased += 1
        elif event["action"] == "run.registered":
            history.registered.append((event["sequence"], detail["data"]["run"]["id"]))
    return erased


def _match_the_chain(audit: Audit, history: History) -> None:
    """The trail and the signatures must tell the same story, in both directions."""
    signatures = {one.digest: one for some in history.signatures.values() for one in some}
    recorded, closed = set(), {}
    for event in (entry["event"] for entry in history.entries):
        verb, about = event["action"].rpartition(".")[2], event["about"]
        if about and verb in ("signed", "declined", "dissented"):
            recorded.add(about)
            if about not in signatures:
                audit.fault(f"The signature of event {event['sequence']} is missing or altered.")
        elif about and verb == "proposed" and about not in history.proposals:
            audit.fault(f"The proposal of event {event['sequence']} is missing or altered.")
        elif about and verb == "agreed":
            closed[about] = event["sequence"]
    for digest in signatures.keys() - recorded:
        audit.fault(f"The signature of {signatures[digest]} is not the one in the audit trail.")
    for digest, proposal in history.proposals.items():
        statements = [one.terms for one in history.signatures.get(digest, ())]
        agreed = tally.is_agreed(proposal["signers"], statements)
        if agreed != (digest in closed):
            audit.fault(f"The signatures on “{proposal['summary']}” are not as the trail says.")
        elif agreed:
            at = max(one["at"] for one in statements)
            history.agreements.append((closed[digest], Agreement(digest, proposal, at)))
    history.agreements.sort(key=lambda pair: pair[0])


def _check_proposal(
    audit: Audit, history: History, digest: str, trial: str, portal_key: str | None
) -> None:
    proposal = history.proposal(digest)
    history.place_of(proposal)
    if proposal["trial"] != trial:
        audit.fault(f"“{proposal['summary']}” belongs to another trial.")
    if portal_key and proposal["portal_key"] != portal_key:
        audit.fault("The archive is sealed with another key than the parties signed under.")
    for one in history.signatures.get(digest, ()):
        with audit.checking("signatures"):
            try:
                _check_signature(one, proposal)
            except BrokenProof as error:
                audit.fault(f"The signature of {one} on “{proposal['summary']}”: {error}")


def _check_signature(one: Signature, proposal: Mapping[str, Any]) -> None:
    needed = proposal["signers"][one.terms["party"]]
    if needed["people"] and one.terms["email"] not in needed["people"]:
        raise BrokenProof("The plan does not name that person.")
    if one.method != one.terms["method"]:
        raise BrokenProof("It was made by another method than it says.")
    if one.method in KEY_METHODS:
        own = proposal["keys"].get(one.terms["email"], ())
        key = next(
            (k for k in own if (k["id"], k["method"]) == (one.proof["key"], one.method)), None
        )
        if key is None:
            raise BrokenProof("Its key is not one that the plan fixed for that person.")
        check_proof(one.text, one.proof, key)
    elif needed.get("keys") == "required":
        raise BrokenProof("The plan requires a key, and it was made without one.")


def _check_sides(audit: Audit, history: History) -> None:
    if len({frozenset(proposal["signers"]) for proposal in history.proposals.values()}) > 1:
        audit.fault("Some decisions were put to both parties, and some to only one.")
    sides: dict[str, set[str]] = defaultdict(set)
    for one in (one for some in history.signatures.values() for one in some):
        for name in filter(None, (one.terms["person"], one.key)):
            sides[name].add(one.terms["party"])
            if len(sides[name]) > 1:
                audit.fault(f"{one.terms['name']} has signed for both parties.")


def _check_plan(audit: Audit, proposal: Mapping[str, Any]) -> None:
    content = proposal["content"]
    number, what = content["number"], "the one that was put to the parties"
    audit.expect(layout.plan_path(number), proposal["inputs"]["plan"], what)
    audit.expect(layout.plan_path(number, "yaml"), proposal["inputs"]["source"], what)
    for name, sha256 in content["specification"].items():
        audit.expect(f"specification/v{number}/{name}", sha256, what)


def signed_plan(audit: Audit, proposal: Mapping[str, Any]) -> Plan:
    return Plan.model_validate(audit.document(layout.plan_path(proposal["content"]["number"])))


def _check_committee(audit: Audit, history: History, proposal: Mapping[str, Any]) -> None:
    """Nobody can lower the bar for one proposal, or slip in a key."""
    if proposal["kind"] not in tally.BINDING_KINDS:
        return
    plans = [one.terms for one in history.agreed_before(proposal) if one.terms["kind"] == "plan"]
    under = proposal if proposal["kind"] == "plan" else plans[-1]
    for party, agreed in tally.committee(signed_plan(audit, under).signing).items():
        if (asked := proposal["signers"].get(party)) is None:
            continue  # `_check_sides` holds every proposal to the same parties
        relaxed = agreed["keys"] == "required" and asked["keys"] != "required"
        if relaxed or not set(agreed["people"]) <= set(asked["people"]):
            audit.fault(f"“{proposal['summary']}” asks for less of the {party} than the plan does.")
    if proposal["keys"] != under["keys"]:
        audit.fault(f"“{proposal['summary']}” names other keys than the plan fixed.")


def describe(signatures: Sequence[Signature]) -> tuple[list[str], list[str]]:
    """What these signatures prove, and what they do not."""
    by_key = [one for one in signatures if one.method in KEY_METHODS]
    return (
        [f"{one} signed with the key {one.key}." for one in by_key],
        [
            f"That {one} signed: a password was used, so it rests on the portal's word."
            for one in signatures
            if one not in by_key
        ],
    )
