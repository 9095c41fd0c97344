"""The certificate as people read it, drawn from a decision's signed content."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from django.urls import reverse
from django.utils.text import Truncator

from acceptance.accounts import logos
from acceptance.common.blobs import CorruptBlob
from acceptance.review.models import Decision, Outcome
from acceptance.review.services.certificates import letterheads, outcomes_of, still_open
from acceptance.review.services.packing_lists import serials_shown
from acceptance.signing.models import Proposal, Statement
from acceptance.trials.matrix import matrix
from acceptance.trials.models import Evaluation, Side
from acceptance.trials.verdicts.parts import problems_of
from evidence.hosts import name_some
from evidence.judging.evaluation import Evaluation as Result
from evidence.judging.evaluation import Verdict, summary_of
from evidence.plan.certificate import ON_ACCEPTANCE
from evidence.signoff.certificate import (
    Certificate,
    Count,
    EarlierCertificate,
    Outcomes,
    Party,
    certificate_in,
)
from evidence.signoff.order import Order, Setback


@dataclass(frozen=True)
class Room:
    """How much of each list the page shows. What it leaves out, it counts."""

    #: The class that sets the size of its type.
    size: str
    conditions: int
    #: For each party.
    signers: int
    #: Of a list of names, a condition's words or the remarks.
    characters: int


#: The report takes the first with which the certificate fits on one page.
ROOMS = (
    Room("", 6, 4, 400),
    Room("small", 8, 4, 240),
    Room("small", 4, 3, 160),
    Room("smaller", 3, 3, 120),
    Room("smallest", 2, 1, 80),
    Room("last-resort", 0, 1, 60),
)
ON_SCREEN = Room("", 10_000, 100, 10**7)


@dataclass(frozen=True)
class Names:
    shown: str
    is_cut: bool


@dataclass(frozen=True)
class CertificatePage:
    evaluation: Evaluation
    decision: Decision | None
    room: Room = ROOMS[0]
    #: A page is better without a lost logo than not there at all. A report is never issued so.
    may_lack_logos: bool = False
    #: For an addendum: the proposal whose signers it shows in place of the decision's.
    closure: Proposal | None = None

    @property
    def result(self) -> Result:
        return self.outcomes.result if self.outcomes else self.evaluation.brief

    @cached_property
    def outcomes(self) -> Outcomes | None:
        return outcomes_of(self.decision) if self.decision else None

    @cached_property
    def frozen(self) -> Certificate | None:
        return certificate_in(self.decision.proposal.content) if self.decision else None

    @cached_property
    def content(self) -> Certificate:
        """A draft, and a decision that version 0.1.0 proposed, show only what they have."""
        if self.frozen:
            return self.frozen
        trial, terms = self.evaluation.trial, self.evaluation.plan_version.plan.certificate
        parties = letterheads(trial)
        if self.decision:
            parties = {side: Party(name=str(party)) for side, party in trial.sides.items()}
            for one in self._statements:
                parties[one.party] = Party(name=one.terms["organisation_name"])
        undecided = Count(covered=0, accepted=0, with_exceptions=0)
        return Certificate(
            title=trial.title,
            parties=parties,
            count=self.outcomes.count if self.outcomes else undecided,
            order_number=terms.order_number,
            contract_number=terms.contract_number,
        )

    @property
    def heading(self) -> str:
        if self.decision is None:
            return "Acceptance report"
        return (
            "Acceptance certificate" if self.content.count.accepted else "Notice of non-acceptance"
        )

    @property
    def servers_by_verdict(self) -> list[tuple[Verdict, int]]:
        counts = Counter(self.result.nodes.values())
        return [(verdict, counts[verdict]) for verdict in reversed(Verdict) if counts[verdict]]

    @property
    def tone(self) -> str:
        count = self.content.count
        if not count.accepted:
            return "fail" if self.decision and self.decision.tone != "insufficient" else "neutral"
        is_plain = count.accepted == count.covered and not (self.conditions or self.has_caveats)
        return "pass" if is_plain else "warn"

    @property
    def order(self) -> Order | None:
        return self.content.order

    @property
    def has_caveats(self) -> bool:
        """About the servers of other tranches."""
        return bool(self.order and (self.order.setbacks or self.order.outstanding))

    @property
    def shown_setbacks(self) -> Iterator[tuple[Verdict, str]]:
        for one in self._setbacks[: self._most_setbacks]:
            title = Truncator(one.title).chars(self.room.characters)
            most = self._how_many_fit(one.nodes, ROOMS[0].characters) or 1
            yield one.verdict, one.model_copy(update={"title": title}).in_words(most)

    @property
    def more_setbacks(self) -> int:
        return len(self._setbacks[self._most_setbacks :])

    @property
    def _setbacks(self) -> list[Setback]:
        return self.order.setbacks if self.order else []

    @property
    def _most_setbacks(self) -> int:
        return max(self.room.conditions // 2, 1)

    @property
    def order_tally(self) -> str:
        assert self.order
        most = self._how_many_fit(self.order.outstanding, ROOMS[0].characters)
        return self.order.tally(most or 1)

    @property
    def withdrawn(self) -> Names:
        return self._names(self.order.withdrawn if self.order else [])

    @property
    def earlier_by_digest(self) -> dict[str, EarlierCertificate]:
        return {one.decision: one for one in self.content.earlier.certificates}

    @cached_property
    def packing_differences(self) -> int:
        serials = serials_shown(self.evaluation, self.decision) if self.decision else None
        return len(serials["differences"]) if serials else 0

    @cached_property
    def uncounted(self) -> dict[str, str]:
        """Faults in evidence that does not count. One that a repair has mended is no warning."""
        faults = (
            problems_of(self.evaluation).uncounted_faults if self.result.uncounted_faults else ()
        )
        passing = {node for node, verdict in self.result.nodes.items() if verdict.passes}
        if self.order and self.tranche:
            set_back = (node for one in self.order.setbacks for node in one.nodes)
            unproved = {*self.result.nodes, *self.order.outstanding, *self.order.to_come, *set_back}
            passing |= set(self.evaluation.plan_version.plan.system.nodes.names) - unproved
        mended, others = set[str](), []
        for fault in faults:
            if fault.repaired and passing.issuperset(fault.repaired):
                mended.update(fault.repaired)
            else:
                others.append(fault)
        were = "was" if len(mended) == 1 else "were"
        calm = f"{name_some(sorted(mended))} {were} repaired and tested again." if mended else ""
        return {"mended": calm, "warning": summary_of(others)}

    @property
    def parties(self) -> Iterator[dict[str, Any]]:
        for side in Side:
            party = self.content.parties[side]
            signers = [one for one in self._statements if one.party == side]
            yield {
                "side": side,
                "name": party.name,
                "logo": self._logo(party),
                "signers": signers[: self.room.signers],
                "more_signers": len(signers[self.room.signers :]),
            }

    def _logo(self, party: Party) -> str:
        try:
            return party.logo and logos.data_address(party.logo)
        except CorruptBlob:
            if self.may_lack_logos:
                return ""
            raise

    @cached_property
    def _statements(self) -> list[Statement]:
        proposal = self.closure or (self.decision.proposal if self.decision else None)
        return list(proposal.statements.all()) if proposal else []

    @property
    def not_accepted(self) -> Iterator[tuple[str, int, Names]]:
        by_node = self.outcomes.by_node if self.outcomes else {}
        for outcome in (one for one in Outcome if not one.accepts):
            if nodes := [node for node, own in by_node.items() if own == outcome]:
                yield outcome.label, len(nodes), self._names(nodes)

    @cached_property
    def _titles(self) -> dict[str, str]:
        rows = matrix(self.evaluation.plan_version.plan)
        return {row.requirement.id: f"{row.requirement.id} {row.title}" for row in rows}

    @cached_property
    def tranche(self) -> dict[str, Any] | None:
        terms = self.decision.proposal.content.get("tranche") if self.decision else None
        if not terms:
            return None
        later = self.evaluation.plan_version.plan.tranches[terms["number"] :]
        nodes = self.order.to_come if self.order else [n for one in later for n in one.nodes.names]
        waiting = {name for ids in terms["to_come"].values() for name in ids}
        to_come = [title for name, title in self._titles.items() if name in waiting]
        return {
            **terms,
            "later_nodes": nodes,
            "later_names": self._names(nodes, at_most=ROOMS[0].characters),
            "untested": to_come,
            "untested_names": self._names(to_come),
        }

    @property
    def with_exceptions(self) -> Names:
        return self._names(self.outcomes.with_exceptions if self.outcomes else [])

    def _names(self, nodes: Sequence[str], at_most: int = ON_SCREEN.characters) -> Names:
        most = self._how_many_fit(nodes, at_most)
        return Names(name_some(nodes, most) if most else "", most < len(nodes))

    def _how_many_fit(self, nodes: Sequence[str], at_most: int) -> int:
        lengths = accumulate(len(node) + 2 for node in nodes)
        return sum(length <= min(self.room.characters, at_most) for length in lengths)

    @cached_property
    def conditions(self) -> list[Mapping[str, Any]]:
        """Exceptions first, then its other conditions, then those of earlier decisions."""
        if self.decision is None:
            return list(self.earlier_conditions)
        numbered = enumerate(self.decision.proposal.content["conditions"], 1)
        own = [
            {**terms, "name": f"{self.decision.number}.{number}"}
            | {"requirement": self._titles.get(terms["requirement"])}
            for number, terms in numbered
        ]
        return [*sorted(own, key=lambda one: not one["requirement"]), *self.earlier_conditions]

    @cached_property
    def earlier_conditions(self) -> list[dict[str, Any]]:
        if self.frozen:
            return [one.model_dump() for one in self.frozen.earlier.conditions]
        ended = self.decision.proposal.content["ends"] if self.decision else []
        own = f"{self.decision.number}." if self.decision else "-"
        others = still_open(self.evaluation.trial, ended)
        return [one.model_dump() for one in others if not one.name.startswith(own)]

    @property
    def has_lists(self) -> bool:
        """Of servers or earlier certificates, which the report then gives in full."""
        count = self.content.count
        is_mixed = count.accepted < count.covered or count.with_exceptions
        return bool(is_mixed or self.tranche or self.content.earlier.certificates)

    @property
    def shown_conditions(self) -> list[Mapping[str, Any]]:
        return self.conditions[: self.room.conditions]

    @property
    def more_conditions(self) -> int:
        return len(self.conditions[self.room.conditions :])

    @property
    def cuts_a_condition(self) -> bool:
        return any(len(one["text"]) > self.room.characters for one in self.shown_conditions)

    @property
    def shown_earlier(self) -> list[EarlierCertificate]:
        return self.content.earlier.certificates[-max(self.room.conditions, 1) :]

    @property
    def more_earlier(self) -> int:
        return len(self.content.earlier.certificates) - len(self.shown_earlier)

    @property
    def is_partial(self) -> bool:
        return 0 < self.content.count.accepted < self.content.count.covered

    @property
    def warranty(self) -> str:
        start = self.content.warranty_start
        if start != ON_ACCEPTANCE or self.decision is None:
            return start
        proposal = self.decision.proposal
        if proposal.is_agreed:
            return f"{proposal.closed_at:%Y-%m-%d}, the day of acceptance"
        return "On acceptance, which is the day of the last signature"


def omissions(evaluation: Evaluation) -> Iterator[dict[str, str]]:
    """What finance would miss on a certificate that was proposed now, and where it is given."""
    trial = evaluation.trial
    for party in trial.parties.select_related("organisation"):
        if party.organisation and not party.organisation.legal_name:
            yield {
                "words": f"The {party.side} has no legal name, so it will stand as “{party}”.",
                "side": party.side,
                "link": "Give the legal name",
                "url": reverse("letterhead", args=[party.organisation_id]),
            }
    if not evaluation.plan_version.plan.certificate.order_number:
        yield {
            "words": "The plan names no order number.",
            "side": "",
            "link": "Add it in a new version of the plan, which keeps the results",
            "url": reverse("draft", args=[trial.id]),
        }
