"""What the report says of the servers, the stages and the room, from all the runs that count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from evidence.judging.evaluation import Evaluation
from evidence.measuring.facts import FACTS, VERSIONS, Fact
from evidence.measuring.measured import MeasuredRun
from evidence.serials.spelling import is_placeholder

#: Texts by the name of what they tell, each once, in the order in which they were first seen.
_Told = dict[str, dict[str, None]]


def _told() -> _Told:
    return defaultdict(dict)


def _distinct_facts(runs: Iterable[MeasuredRun]) -> Iterator[Fact]:
    """Runs share the objects of the facts that they repeat, which is most."""
    return iter({id(fact): fact for run in runs for fact in run.facts}.values())


def devices(result: Evaluation, counted: Sequence[MeasuredRun]) -> list[dict[str, Any]]:
    told: dict[str, dict[str, _Told]] = defaultdict(lambda: defaultdict(_told))
    for run in counted:
        for node, cards in run.cards.items():
            for card in (card for card in cards if card.uuid):
                told[node][card.key]["Index"] |= dict.fromkeys(filter(None, [card.index]))
    for fact in (fact for fact in _distinct_facts(counted) if fact.metric in FACTS):
        is_a_cards = fact.metric.startswith("gpu.")
        if not is_a_cards or (fact.card and fact.card.uuid):
            owner = fact.card.key if is_a_cards and fact.card else ""
            told[fact.node][owner][FACTS[fact.metric]][fact.text] = None
    return [_device(node, verdict.value, told[node]) for node, verdict in result.nodes.items()]


def _device(node: str, verdict: str, told: dict[str, _Told]) -> dict[str, Any]:
    facts = dict(told.pop("", {}))
    for name in ("Model", "VBIOS", "Power limit"):
        facts[name] = {text: None for card in told.values() for text in card[name]}
    return {
        "node": node,
        "verdict": verdict,
        "facts": [f"{name}: {', '.join(texts)}" for name, texts in facts.items() if any(texts)],
        "cards": [
            " ".join(filter(None, (", ".join(card["Index"]), uuid, ", ".join(card["Serial"]))))
            for uuid, card in told.items()
        ],
    }


def card_serials(runs: Iterable[MeasuredRun]) -> dict[str, str]:
    """By UUID."""
    return {
        fact.card.uuid: fact.text
        for fact in _distinct_facts(runs)
        if fact.metric == "gpu.serial" and fact.card and fact.card.uuid
        if not is_placeholder(fact.text)
    }


def stage(runs: Sequence[MeasuredRun]) -> dict[str, Any]:
    told = _told()
    for fact in (fact for run in runs for fact in run.facts if fact.metric in VERSIONS):
        told[fact.metric][fact.text] = None
    return {
        "count": len(runs),
        "start": min((run.run.start for run in runs), default=None),
        "end": max((run.run.end for run in runs if run.run.end), default=None),
        "versions": [f"{name} {', '.join(told[m])}" for m, name in VERSIONS.items() if told[m]],
    }


def inlet_range(runs: Iterable[MeasuredRun]) -> tuple[float, float] | None:
    ends = [end for run in runs for end in run.inlet]
    return (min(ends), max(ends)) if ends else None
