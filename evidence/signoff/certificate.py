"""The certificate, as it stands in a decision's signed content, and the count behind it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from evidence.judging.evaluation import Evaluation
from evidence.plan.schema import Plan
from evidence.plan.tranches import milestone_of
from evidence.signoff.order import ACCEPTING, Order


class Party(BaseModel):
    name: str
    #: The SHA-256 of a PNG.
    logo: str = ""


class Count(BaseModel):
    covered: int
    accepted: int
    with_exceptions: int

    def __str__(self) -> str:
        noun = "server" if self.covered == 1 else "servers"
        return f"{self.accepted:,} of {self.covered:,} {noun} accepted"


class EarlierCertificate(BaseModel):
    number: str
    #: The SHA-256 of its proposal.
    decision: str
    date: str
    count: Count
    tranche: str = ""


class EarlierCondition(BaseModel):
    name: str
    text: str
    owner: str
    deadline: str
    requirement: str | None = None


class Earlier(BaseModel):
    """What the trial's signed decisions had left when this one was proposed."""

    certificates: list[EarlierCertificate] = []
    conditions: list[EarlierCondition] = []
    #: How many of the servers that this one accepts were accepted before.
    accepted: int = 0


class Certificate(BaseModel):
    title: str
    parties: dict[str, Party]
    count: Count
    order_number: str = ""
    contract_number: str = ""
    words: str = ""
    warranty_start: str = ""
    payment_milestone: str = ""
    #: The SHA-256 of the annex's CSV, if any server is accepted.
    annex: str = ""
    earlier: Earlier = Earlier()
    order: Order | None = None

    @property
    def files(self) -> dict[str, str]:
        """Each one's SHA-256, by its name in an archive."""
        logos = {f"{side}-logo.png": party.logo for side, party in self.parties.items()}
        named = {"annex.csv": self.annex, **logos}
        return {name: sha256 for name, sha256 in named.items() if sha256}


def certificate_in(content: Mapping[str, Any]) -> Certificate | None:
    """A decision that version 0.1.0 proposed has none."""
    return Certificate.model_validate(content["certificate"]) if "certificate" in content else None


@dataclass(frozen=True)
class Outcomes:
    """What a decision's content makes of the servers that it covers."""

    content: Mapping[str, Any]
    plan: Plan
    result: Evaluation

    @cached_property
    def by_node(self) -> dict[str, str]:
        named, usual = self.content["nodes"], self.content["outcome"]
        return {node: named.get(node, usual) for node in self.result.nodes}

    @cached_property
    def accepted(self) -> list[str]:
        return [node for node, outcome in self.by_node.items() if outcome in ACCEPTING]

    @cached_property
    def with_exceptions(self) -> list[str]:
        return [node for node in self.accepted if not self.result.nodes[node].passes]

    @property
    def unnamed(self) -> int:
        """Servers that the plan only counts, and no run names. Nobody can accept those."""
        if self.result.tranche:
            return 0
        return max(self.plan.system.nodes.count - len(self.result.nodes), 0)

    @property
    def count(self) -> Count:
        return Count(
            covered=len(self.by_node) + self.unnamed,
            accepted=len(self.accepted),
            with_exceptions=len(self.with_exceptions),
        )

    @property
    def annex_notes(self) -> dict[str, str]:
        excepted = dict.fromkeys(self.with_exceptions, "Accepted with an exception.")
        return dict.fromkeys(self.accepted, "") | excepted

    def accepted_before(self, earlier: Iterable["Outcomes"]) -> int:
        return len({node for one in earlier for node in one.accepted} & set(self.accepted))

    @property
    def _milestone(self) -> str:
        if tranche := self.result.tranche:
            return milestone_of(self.plan, tranche.number)
        return self.plan.certificate.payment_milestone

    @property
    def agreed_terms(self) -> dict[str, str]:
        """What the plan puts on the certificate. With nothing accepted, nothing starts."""
        terms = self.plan.certificate
        numbers = {"order_number": terms.order_number, "contract_number": terms.contract_number}
        consequences = {
            "words": terms.acceptance_words,
            "warranty_start": str(terms.warranty_start or ""),
            "payment_milestone": self._milestone,
        }
        return numbers | (consequences if self.accepted else dict.fromkeys(consequences, ""))
