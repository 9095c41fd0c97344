"""Where each tranche of an order stands."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

from django.urls import reverse

from acceptance.review.models import Decision, Outcome
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.run_places import registered_nodes
from acceptance.trials.services.tranches import DELIVERED
from evidence.hosts import expand_hosts
from evidence.judging.evaluation import TrancheResult, Verdict
from evidence.plan.tranches import milestone_of
from evidence.signoff.certificate import certificate_in

#: These follow from the plan's versions and from deliveries, and are no node's evidence.
_NO_EVIDENCE = ("agreed", "carry_over", "added", "delivered")


@dataclass(frozen=True)
class Standing:
    trial: Trial
    evaluation: Evaluation
    result: TrancheResult
    #: Its latest signed decision, and the one that awaits signatures.
    signed: Decision | None
    proposed: Decision | None
    #: It is the one to be delivered next.
    is_next: bool

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def payment_milestone(self) -> str:
        """As the plan has it now."""
        return milestone_of(self.evaluation.plan_version.plan, self.result.number)

    @cached_property
    def certified_milestone(self) -> str | None:
        """As its signed certificate has it, if that accepts any server."""
        certificate = certificate_in(self.signed.proposal.content) if self.signed else None
        return certificate.payment_milestone if certificate and certificate.count.accepted else None

    @property
    def signed_count(self) -> str:
        """As it was signed, whichever servers the plan gives the tranche now."""
        assert self.signed
        outcomes = self.signed.outcomes.values()
        return f"{sum(one.accepts for one in outcomes):,} of {len(outcomes):,} accepted"

    @property
    def is_regrouped(self) -> bool:
        """The plan now gives it other servers than its signed decision covers."""
        return self.signed is not None and self.signed.outcomes.keys() != self.result.nodes.keys()

    @property
    def propose_url(self) -> str:
        page = reverse("propose-decision", args=[self.trial.id])
        return f"{page}?{urlencode({'tranche': self.name})}"

    @cached_property
    def delivery(self) -> Proposal | None:
        """One party has marked it as delivered, and the other has yet to."""
        if not self.is_next:
            return None
        awaited = Proposal.objects.filter(scope=self.trial.id, kind=DELIVERED, state="open")
        return next((one for one in awaited if one.content["tranche"] == self.name), None)

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """What the signed decision made of the nodes that are in it now."""
        decided = self.signed.outcomes if self.signed else {}
        return {node: decided[node] for node in self.result.nodes if node in decided}

    @property
    def accepted(self) -> int:
        return sum(outcome.accepts for outcome in self.outcomes.values())

    @property
    def accepts_all(self) -> bool:
        return self.accepted == len(self.result.nodes)

    @cached_property
    def is_outgrown(self) -> bool:
        """A later plan asks of this tranche what its signed decision did not cover."""
        if self.signed is None:
            return False
        if len(self.outcomes) < len(self.result.nodes):
            return True
        # The last one answers for the whole cluster, as that now is.
        then = self.signed.evaluation
        was_last = then.brief.tranche is None or then.brief.tranche.is_last
        had = set(then.plan_version.plan.system.nodes.names or then.brief.nodes)
        has = self.evaluation.plan_version.plan.system.nodes.names
        return self.result.is_last and not (was_last and had.issuperset(has))

    @cached_property
    def has_moved_on(self) -> bool:
        """Its own nodes' evidence has changed since the signing. A later tranche's is not that."""
        if self.signed is None:
            return False
        then, now = self.signed.evaluation.brief, self.result
        changed = {own for node, own in now.nodes.items() if then.nodes.get(node, own) is not own}
        # A new failure is always news. What was not accepted may also be decided anew if it passes.
        is_better = any(own.passes for own in changed) or (
            now.verdict.passes and not then.verdict.passes
        )
        if Verdict.FAIL in changed or (is_better and not self.accepts_all):
            return True
        later = {node for one in self.evaluation.brief.tranches[now.number :] for node in one.nodes}
        touched = _nodes_of_changes(self.signed.evaluation, self.evaluation)
        return any(later.isdisjoint(nodes) and nodes & now.nodes.keys() for nodes in touched)

    @property
    def has_worsened(self) -> bool:
        if self.signed is None or not self.has_moved_on:
            return False
        then = self.signed.evaluation.brief.nodes
        return any(
            own.rank < then.get(node, own).rank
            for node, own in self.result.nodes.items()
            if not own.passes
        )

    @property
    def settled(self) -> Decision | None:
        """The signed decision, unless later evidence or a later plan calls for another."""
        if self.signed is None or self.is_outgrown:
            return None
        return self.signed if self.accepts_all or not self.has_moved_on else None

    @property
    def tone(self) -> str:
        """That of its signed decision."""
        assert self.signed
        is_plain = set(self.outcomes.values()) == {Outcome.ACCEPTED}
        return "pass" if is_plain else self.signed.tone


def standings_of(trial: Trial) -> list[Standing]:
    """Empty for an order that is delivered at once."""
    evaluation = trial.evaluation
    if evaluation is None or not (tranches := evaluation.brief.tranches):
        return []
    live = trial.decisions.filter(proposal__state__in=("open", "agreed"))
    heavy = ("evaluation__outcome", "evaluation__evidence", "evaluation__record")
    latest = {
        # What was decided before the order had tranches was decided of the first.
        (one.evaluation.tranche or tranches[0].name, one.proposal.is_agreed): one
        for one in live.select_related("proposal", "evaluation").defer(*heavy)
    }
    coming = next((one for one in tranches if not one.delivered), None)
    return [
        Standing(
            trial,
            evaluation,
            one,
            signed=latest.get((one.name, True)),
            proposed=latest.get((one.name, False)),
            is_next=one is coming,
        )
        for one in tranches
    ]


def awaited_by_the_last(standings: Sequence[Standing], name: str) -> list[str]:
    """The last one's certificate closes the order, so it waits until the others have theirs."""
    if not standings or standings[-1].name != name:
        return []
    return [f"“{one.name}”" for one in standings[:-1] if not one.signed or one.is_outgrown]


def is_decided(trial: Trial) -> bool:
    """An order in tranches is so only once each of them is."""
    if standings := standings_of(trial):
        return all(one.signed and not one.is_outgrown for one in standings)
    return trial.decisions.filter(proposal__state=Proposal.State.AGREED).exists()


def _nodes_of_changes(then: Evaluation, now: Evaluation) -> Iterator[set[str]]:
    """The nodes of each run and each entry of the record that came or changed in between."""
    if then.revision == now.revision:
        return
    spelt = now.plan_version.plan.host_names.spelt
    before, after = then.manifests, now.manifests
    changed = {name for name, manifest in after.items() if before.get(name) != manifest}
    old, new = (
        {json.dumps(entry): entry for entry in json.loads(one.record)["entries"]}
        for one in (then, now)
    )
    for entry in ((old | new)[key] for key in old.keys() ^ new.keys()):
        if entry["kind"] not in _NO_EVIDENCE:
            changed.add(entry.get("run"))
            if hosts := entry.get("node") or entry.get("nodes"):
                yield set(map(spelt, expand_hosts(hosts)))
    runs = list(filter(None, changed))
    yield from registered_nodes(now.trial, now.plan_version.plan, runs).values()


def accepted_baseline(decision: Decision) -> Evaluation | None:
    """The verdict on the whole order that it rests on, if all of that is accepted as it stood."""
    if not (decision.proposal.is_agreed and decision.accepts_all):
        return None
    if not decision.evaluation.tranche:
        return decision.evaluation
    trial = decision.trial
    whole = trial.evaluations.get(revision=decision.evaluation.revision, tranche="")
    signed = {one.name: one.signed for one in standings_of(trial)}
    then = [
        Standing(trial, whole, one, signed.get(one.name), proposed=None, is_next=False)
        for one in whole.brief.tranches
    ]
    is_whole = all(one.accepts_all and not (one.is_outgrown or one.has_moved_on) for one in then)
    return whole if is_whole else None
