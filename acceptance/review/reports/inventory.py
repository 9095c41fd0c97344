"""What the report says of the servers, the stages and the room, from all the runs that count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from acceptance.jobs import services as jobs
from acceptance.trials.models import Evaluation
from acceptance.trials.reading.notes import Notes, key_of
from acceptance.trials.reading.summaries import DESCRIBED
from acceptance.trials.verdicts.evaluation import each_summary
from evidence.judging.evaluation import Evaluation as Result
from evidence.measuring.facts import FACTS, VERSIONS, Fact
from evidence.measuring.measured import MeasuredRun
from evidence.serials.spelling import is_placeholder

#: Texts by the name of what they tell, each once, in the order in which they were first seen.
_Told = dict[str, dict[str, None]]


@dataclass(frozen=True)
class Stage:
    count: int
    start: datetime | None
    end: datetime | None
    versions: list[str]


@dataclass(frozen=True)
class Inventory:
    devices: list[dict[str, Any]]
    stages: dict[str, Stage]
    #: The lowest and highest temperature of the inlet air, if any was recorded.
    inlet: tuple[float, float] | None
    #: By UUID, where the tested hardware has changed.
    card_serials: dict[str, str]


_WANTED = {*FACTS, *VERSIONS}
_KEPT = Notes[Inventory]("report", Inventory)


def described_runs(evaluation: Evaluation, percent: int) -> list[MeasuredRun]:
    """With only what the annex and the inventory need. It is so many percent of the job."""
    runs, known = [], dict[object, Fact]()
    loaded = each_summary(evaluation, parts=DESCRIBED)
    for one in jobs.counted(loaded, len(evaluation.manifests), percent):
        wanted = (fact for fact in one.facts if fact.metric in _WANTED)
        facts = tuple(known.setdefault((f.metric, f.node, f.card, f.text), f) for f in wanted)
        bare = MeasuredRun(one.run, one.folder, one.nodes, (), one.cards, (), {})
        runs.append(replace(bare, facts=facts, inlet=one.inlet))
    return runs


def inventory_of(evaluation: Evaluation, runs: Sequence[MeasuredRun] = ()) -> Inventory:
    """The latest is kept. Proposing has every run at hand, and so spares the report that work."""
    key = key_of(evaluation.digest)

    def make(_: list[str]) -> Iterator[tuple[str, Inventory]]:
        _KEPT.forget_all_but(evaluation.trial_id, [key])
        yield key, _take(evaluation, runs or described_runs(evaluation, 40))

    return _KEPT.of(evaluation.trial_id, {key: key}, make)[key]


def _take(evaluation: Evaluation, runs: Sequence[MeasuredRun]) -> Inventory:
    result, by_id = evaluation.result, {one.run.id: one for one in runs}
    counted = [by_id[run.id] for run in result.runs if run.counted]
    inlet = [end for run in counted for end in run.inlet]
    return Inventory(
        _devices(result, counted),
        {
            name: _stage([one for one in counted if one.run.stage == name])
            for name in evaluation.plan_version.plan.stages
        },
        (min(inlet), max(inlet)) if inlet else None,
        _card_serials(by_id[name] for name in sorted(by_id)) if result.changes else {},
    )


def _told() -> _Told:
    return defaultdict(dict)


def _distinct_facts(runs: Iterable[MeasuredRun]) -> Iterator[Fact]:
    """Runs share the objects of the facts that they repeat, which is most."""
    return iter({id(fact): fact for run in runs for fact in run.facts}.values())


def _devices(result: Result, counted: Sequence[MeasuredRun]) -> list[dict[str, Any]]:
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


def _card_serials(runs: Iterable[MeasuredRun]) -> dict[str, str]:
    return {
        fact.card.uuid: fact.text
        for fact in _distinct_facts(runs)
        if fact.metric == "gpu.serial" and fact.card and fact.card.uuid
        if not is_placeholder(fact.text)
    }


def _stage(runs: Sequence[MeasuredRun]) -> Stage:
    told = _told()
    for fact in (fact for run in runs for fact in run.facts if fact.metric in VERSIONS):
        told[fact.metric][fact.text] = None
    return Stage(
        count=len(runs),
        start=min((run.run.start for run in runs), default=None),
        end=max((run.run.end for run in runs if run.run.end), default=None),
        versions=[f"{name} {', '.join(told[m])}" for m, name in VERSIONS.items() if told[m]],
    )
