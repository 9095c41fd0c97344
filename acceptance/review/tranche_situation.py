"""An order in tranches: where it stands, in a sentence, and who acts next on each tranche."""

from collections.abc import Iterator, Sequence

from django.urls import reverse

from acceptance.accounts.models import Role
from acceptance.review.steps import Step, after_decision, to_sign_decision
from acceptance.review.tranches import Standing, awaited_by_the_last
from evidence.hosts import name_some
from evidence.judging.evaluation import Verdict, worst


def in_a_sentence(standings: Sequence[Standing]) -> tuple[str, str]:
    """With its tone, which is never that of a pass while part of the order is undecided."""
    total = sum(len(one.result.nodes) for one in standings)
    accepted = sum(one.accepted for one in standings)
    tally = f"{accepted:,} of {total:,} server{'s' * (total > 1)} accepted"
    if not (undecided := [one for one in standings if not one.settled]):
        tones = {Verdict(one.tone) for one in standings}
        if Verdict.FAIL in tones and accepted:
            tones = {Verdict.WARN}
        return worst(tones), f"Every tranche is decided: {tally}."
    one = min(undecided, key=lambda own: own.result.verdict is not Verdict.FAIL)
    result = one.result
    name = f"Tranche {result.number} of {result.of}, “{one.name}”"
    alike = sum(own is result.verdict for own in result.nodes.values())
    servers = f"{alike:,} of its {len(result.nodes):,} servers"
    if result.verdict.passes:
        sentence = f"{name}, is ready to sign."
    elif result.delivered and alike and result.verdict is Verdict.FAIL:
        sentence = f"{name}: {servers} failed."
    elif result.delivered and alike:
        sentence = f"{name}: more evidence is needed for {servers}."
    else:
        sentence = f"{name}: {result.sentence[0].lower()}{result.sentence[1:]}"
    if any(own.signed for own in standings):
        sentence += f" So far: {tally}."
    elif result.delivered and (absent := len(one.evaluation.brief.undelivered)):
        verb = "is" if absent == 1 else "are"
        sentence += f" {absent:,} of {total:,} servers {verb} not delivered yet."
    if result.verdict.passes and len(undecided) > 1:
        return Verdict.NOT_DELIVERED, sentence
    return result.verdict, sentence


def open_verdict(standings: Sequence[Standing]) -> Verdict | None:
    """The worst among the tranches that still need evidence or a decision, if there are any."""
    verdicts = {one.result.verdict for one in standings if not (one.settled or one.proposed)}
    return worst(own) if (own := verdicts - {Verdict.NOT_DELIVERED}) else None


def tranche_steps(standings: Sequence[Standing]) -> Iterator[Step]:
    for one in standings:
        if one.is_next:
            yield from _delivery_steps(one, standings)
        elif one.proposed:
            yield from to_sign_decision(one.proposed)
        elif one.settled:
            yield from after_decision(one.trial, set(one.outcomes.values()), f" on “{one.name}”")
        elif one.result.delivered and not (
            one.trial.is_evaluating or awaited_by_the_last(standings, one.name)
        ):
            yield from _proposal_steps(one)


def _delivery_steps(one: Standing, standings: Sequence[Standing]) -> Iterator[Step]:
    url = reverse("decisions", args=[one.trial.id])
    if one.delivery:
        for side in one.delivery.awaited:
            yield Step(side, f"confirms that “{one.name}” is delivered", "See the tranches", url)
    elif tested := one.result.tested:
        what = f"marks “{one.name}” as delivered: runs of {name_some(tested, 3)} have arrived"
        yield Step(None, what, "See the tranches", url)
    elif all(own.settled for own in standings if own.result.delivered):
        what = f"marks “{one.name}” as delivered, once it has arrived"
        yield Step(None, what, "See the tranches", url, is_optional=True)


def _proposal_steps(one: Standing) -> Iterator[Step]:
    verdict = one.result.verdict
    if verdict is Verdict.INSUFFICIENT:
        return
    what = f"proposes the decision on “{one.name}”"
    if not verdict.passes:
        what = f"may propose a decision on “{one.name}” as it stands"
    yield Step(
        None,
        what,
        "Propose the decision",
        one.propose_url,
        role=Role.SIGNATORY,
        is_optional=not verdict.passes,
    )
