"""Which subject a reading belongs to, and which subjects one run must show."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

from evidence.admission.admitted import AdmittedRun, Place, Readings
from evidence.cards import CARD_LABELS, Card, count_distinct, in_order, is_card
from evidence.columns import Coded, combined
from evidence.doubts import Doubt, Reason
from evidence.hosts import HostNames, name_some
from evidence.measuring.figures import Subject
from evidence.metrics import metric_named
from evidence.metrics.spellings import label_key, same_label
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan, Stage

# Topology matrices also hold the paths from cards to adapters and processors.
_NOT_A_CARD = re.compile(r"(?i)nic|mlx|cpu|host")


def selects_node(requirement: Requirement, label: str, node: str) -> bool:
    wanted, excepted = requirement.where.get(label), requirement.excepted
    if excepted.keys() == {label} and any(same_label(node, one) for one in excepted[label]):
        return False
    return wanted is None or node in wanted or label_key(node) in map(label_key, wanted)


def selects_card(requirement: Requirement, labels: Sequence[str], card: Card) -> bool:
    lists = (requirement.where[label] for label in labels if label in requirement.where)
    return all(any(is_card(card, wanted) for wanted in values) for values in lists)


def of_node(node: str) -> Subject:
    return Subject(node, (node,), node)


def of_card(node: str, card: Card) -> Subject:
    return Subject(f"{node}, {card}", (node,), node, card.key, cards=(card,))


def of_card_pair(node: str, src: Card, dst: Card) -> Subject:
    name = f"{node}, {src} → {dst}"
    return Subject(name, (node,), node, src=src.key, dst=dst.key, cards=(src, dst))


def of_node_pair(src: str, dst: str) -> Subject:
    return Subject(f"{src} → {dst}", (src, dst), src=src, dst=dst)


def of_run(nodes: tuple[str, ...]) -> Subject:
    return Subject(name_some(nodes, 3), nodes)


@dataclass(frozen=True)
class Subjects:
    """The subjects of one requirement in one run."""

    plan: Plan
    requirement: Requirement
    run: AdmittedRun

    @property
    def stage(self) -> Stage:
        return self.plan.stages[self.run.description.stage]

    @property
    def gpus(self) -> int:
        return self.plan.gpus_in(self.run.description.stage)

    @cached_property
    def _hosts(self) -> HostNames:
        return HostNames(self.run.nodes)

    @property
    def chosen_nodes(self) -> list[str]:
        if "node" not in self.requirement.subject_labels:
            return list(self.run.nodes)
        return [node for node in self.run.nodes if selects_node(self.requirement, "node", node)]

    def is_about_others(self) -> bool:
        """Whether `where` leaves out all that this run set out to cover."""
        requirement, declared = self.requirement, self.run.declared_cards
        if not self.chosen_nodes:
            return True
        if self.stage.per != requirement.subjects:
            return False
        if declared and not any(selects_card(requirement, CARD_LABELS, c) for c in declared):
            return True
        labels = self.run.description.labels
        return any(
            not any(same_label(labels[name], value) for value in values)
            for name, values in requirement.where.items()
            if name in labels
        )

    def of(self, readings: Readings) -> Coded[Subject | None]:
        """None for what is plainly no subject, such as a matrix's diagonal."""
        is_own = readings.origins.map(lambda origin: origin.output.objection is None)
        is_a_pair = self.requirement.subjects.endswith("_pair")
        ends = [readings.label(end) for end in ("src", "dst") if is_a_pair]
        return combined(readings.places, is_own, *ends).map(lambda cells: self._subject(*cells))

    def _subject(self, place: Place, is_own: bool, *ends: str | None) -> Subject | None:
        subject = self._at(place, [end or "" for end in ends])
        if subject and self._is_a_bystander(place):
            # An idle neighbour's clocks are not this run's result, but its errors are real.
            is_an_error = metric_named(self.requirement.metric).reports_faults
            return self._untied(place) if is_an_error else None
        return subject if is_own or subject is None else subject._replace(tied=False)

    def _at(self, place: Place, ends: list[str]) -> Subject | None:
        each, node, card = self.requirement.subjects, place.node, place.card
        if each == "run":
            is_foreign = place.stranger and self.plan.host_names.find(place.stranger)
            return self._untied(place) if is_foreign else of_run(self.run.nodes)
        if each == "node_pair":
            src, dst = map(self._hosts.find, ends)
            if src and dst:
                return None if src == dst else of_node_pair(src, dst)
        elif each == "gpu_pair":
            if node and place.src and place.dst:
                is_diagonal = place.src.key == place.dst.key
                return None if is_diagonal else of_card_pair(node, place.src, place.dst)
            adapter = self.requirement.metric.startswith("topology.") and node and all(ends)
            if (ends[0] and ends[0] == ends[1]) or adapter or any(map(_NOT_A_CARD.match, ends)):
                return None
        elif node and each == "node":
            return of_node(node)
        elif node and card and (card.uuid or card.index or node not in self.run.cards):
            return of_card(node, card)
        return self._untied(place)

    def _untied(self, place: Place) -> Subject:
        printed = place.node or (place.stranger and self.plan.host_names.spelt(place.stranger))
        name = printed or name_some(self.run.nodes, 3)
        if place.card:
            name += f", {place.card}"
        elif self.requirement.subjects in ("gpu", "gpu_pair"):
            name += ", no card named"
        is_known = printed and (place.node or self.plan.host_names.find(printed))
        nodes = (printed,) if printed and is_known else self.run.nodes
        return Subject(name, nodes, printed, place.key[1], tied=False)

    def _is_a_bystander(self, place: Place) -> bool:
        """A card that the run's tool could not see, though a host-wide monitor reported it."""
        declared = {card.key for card in self.run.declared_cards}
        cards = (place.card,) if place.card else (place.src, place.dst)
        # A run cannot take cards out of its stage by declaring too few.
        enough = len(declared) >= (1 if self.stage.per == "gpu" else max(self.gpus, 1))
        return enough and any(card and card.uuid and card.key not in declared for card in cards)

    def all_cards(self, node: str) -> Sequence[Card]:
        """Every card of the node in this run, as far as that can be said."""
        if self.stage.per == "gpu" and not self.run.declared_cards:
            return []
        return self.run.cards.get(node) or [Card(index=str(index)) for index in range(self.gpus)]

    def watched_by(self, node: str) -> list[Subject]:
        """The subjects for which a quiet log from this node is a count of 0."""
        each, requirement = self.requirement.subjects, self.requirement
        if not selects_node(requirement, "node", node):
            return []
        if each == "gpu":
            cards = self.all_cards(node) or self.run.cards.get(node, ())
            return [of_card(node, c) for c in cards if selects_card(requirement, CARD_LABELS, c)]
        return [of_node(node)] if each == "node" else []

    def missing(self, shown: Sequence[Subject]) -> Iterator[Doubt]:
        """The subjects that this run had to show and did not."""
        each = self.requirement.subjects
        by_node: dict[str | None, list[Subject]] = {}
        for subject in (subject for subject in shown if subject.tied):
            by_node.setdefault(subject.node, []).append(subject)
        if each in ("run", "node_pair"):
            yield from self._missing_across_nodes(by_node.get(None, []))
            return
        nodes = self.chosen_nodes
        if silent := [node for node in nodes if node not in by_node]:
            what = {"node": "", "gpu": "any card of ", "gpu_pair": "any pair of cards of "}[each]
            what = f"no result for {what}{name_some(silent)}"
            remedy = "Add their output, in a folder named after each node" if len(nodes) > 1 else ""
            if each == "gpu" and any(not (one.tied or one.gpu) for one in shown):
                remedy = "The result names no card. Make a run for each card, and give its `gpus`"
            yield Doubt(Reason.MISSING_SUBJECT, what, tuple(silent), remedy=remedy)
        if each == "node" or self.stage.per == "gpu":
            return
        for node in (node for node in nodes if node in by_node):
            if absent := self._absent_cards(node, by_node[node]):
                what = f"no result for {name_some(absent)} of {node}"
                yield Doubt(Reason.MISSING_SUBJECT, what, (node,))

    def _missing_across_nodes(self, shown: list[Subject]) -> Iterator[Doubt]:
        if self.requirement.each == "run" or self.stage.per == "node_pair":
            if not shown:
                what = "no result names both `src` and `dst` among the run's nodes"
                what = what if self.stage.per else "no result is this run's own"
                remedy = "Give `src` and `dst` under the run's `labels`" if self.stage.per else ""
                yield Doubt(Reason.MISSING_SUBJECT, what, self.run.nodes, remedy=remedy)
            return
        present = {subject.key for subject in shown}
        pairs = node_pairs(self.stage, self.requirement, self.run.nodes)
        if absent := [pair for pair in pairs if pair.key not in present]:
            nodes = tuple(dict.fromkeys(node for pair in absent for node in pair.nodes))
            names = name_some([pair.name for pair in absent])
            yield Doubt(Reason.MISSING_SUBJECT, f"no result for {names}", nodes)

    def _absent_cards(self, node: str, subjects: list[Subject]) -> list[str]:
        requirement = self.requirement
        shown = in_order(card for subject in subjects for card in subject.cards)
        listed = self.run.cards.get(node, ())
        chosen = [v for k in requirement.subject_labels[1:] for v in requirement.where.get(k, ())]
        absent = [f"card {name}" for name in chosen if not any(is_card(c, name) for c in shown)]
        # An inventory with more cards than the stage uses does not say which of them ran.
        owed = in_order([*(listed if len(listed) <= self.gpus else ()), *shown])
        if requirement.subjects == "gpu":
            keys = {card.key for card in shown}
            unseen = (card for card in owed if card.key not in keys)
            absent += [str(card) for card in unseen if selects_card(requirement, CARD_LABELS, card)]
            return absent if chosen else absent + self._unnamed(owed)
        present = {subject.key for subject in subjects}
        pairs = (pair for pair in card_pairs(requirement, node, owed) if pair.key not in present)
        absent += [" → ".join(map(str, pair.cards)) for pair in pairs]
        return (
            absent if {"src", "dst"} <= requirement.where.keys() else absent + self._unnamed(owed)
        )

    def _unnamed(self, cards: list[Card]) -> list[str]:
        """The cards of the plan that are not among these."""
        indices = {card.index for card in cards}
        bare = not any(card.uuid or card.bus_id for card in cards)
        numbered = all(index and index.isdecimal() for index in indices)
        whole_node = self.gpus == self.plan.system.gpus_per_node
        from_one = indices == {str(index + 1) for index in range(self.gpus)}
        lacking = [f"card {index}" for index in range(self.gpus) if str(index) not in indices]
        short = self.gpus - count_distinct(cards)
        if numbered and whole_node and not from_one and (bare or len(lacking) == short):
            return lacking
        return [f"{short} more of the {self.gpus} cards"] if short > 0 else []


def card_pairs(requirement: Requirement, node: str, cards: Sequence[Card]) -> list[Subject]:
    return [
        of_card_pair(node, src, dst)
        for src, dst in permutations(cards, 2)
        if selects_card(requirement, ("src",), src) and selects_card(requirement, ("dst",), dst)
    ]


def node_pairs(stage: Stage, requirement: Requirement, nodes: Sequence[str]) -> list[Subject]:
    sources = [node for node in nodes if selects_node(requirement, "src", node)]
    targets = [node for node in nodes if selects_node(requirement, "dst", node)]
    if planned := stage.planned_pairs:
        starts, ends = set(sources), set(targets)
        return [of_node_pair(src, dst) for src, dst in planned if src in starts and dst in ends]
    return [of_node_pair(src, dst) for src in sources for dst in targets if src != dst]
