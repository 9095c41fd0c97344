"""Which subject a series belongs to, and which subjects one run must show."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

from evidence.hosts import name_some
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.rules.cards import CARD_LABELS, Identities, count_distinct, in_order
from evidence.rules.figures import Card, Figure, Gap, Reason, Subject
from evidence.rules.series import Series, is_card, same_label

# Topology matrices also hold the paths from cards to adapters and processors.
_NOT_A_CARD = re.compile(r"(?i)nic|mlx|cpu|host")


@dataclass(frozen=True)
class Owner:
    """A subject, with what people and the rules need to know of it."""

    subject: Subject
    name: str
    nodes: tuple[str, ...]
    cards: tuple[Card, ...] = ()
    tied: bool = True


def selects_node(requirement: Requirement, label: str, node: str) -> bool:
    wanted = requirement.where.get(label)
    return wanted is None or any(same_label(node, one) for one in wanted)


def selects_card(requirement: Requirement, labels: Sequence[str], card: Card) -> bool:
    lists = (requirement.where[label] for label in labels if label in requirement.where)
    return all(any(is_card(card, wanted) for wanted in values) for values in lists)


def subject_labels(requirement: Requirement) -> tuple[str, ...]:
    """Labels in `where` that choose subjects, rather than values within each subject."""
    return {
        "run": (),
        "node": ("node",),
        "gpu": ("node", *CARD_LABELS),
        "gpu_pair": ("node", "src", "dst"),
        "node_pair": ("src", "dst"),
    }[requirement.subjects]


def node_owner(node: str) -> Owner:
    return Owner(Subject(node), node, (node,))


def card_owner(node: str, card: Card) -> Owner:
    return Owner(Subject(node, card.key), f"{node}, {card}", (node,), (card,))


def card_pair_owner(node: str, src: Card, dst: Card) -> Owner:
    subject = Subject(node, src=src.key, dst=dst.key)
    return Owner(subject, f"{node}, {src} → {dst}", (node,), (src, dst))


def node_pair_owner(src: str, dst: str) -> Owner:
    return Owner(Subject(src=src, dst=dst), f"{src} → {dst}", (src, dst))


@dataclass(frozen=True)
class Subjects:
    """The subjects of one requirement in one run."""

    plan: Plan
    requirement: Requirement
    stage: str
    nodes: tuple[str, ...]
    ids: Identities

    @property
    def _per(self) -> str | None:
        return self.plan.stages[self.stage].per

    @property
    def _gpus(self) -> int:
        return self.plan.gpus_in(self.stage)

    @property
    def chosen_nodes(self) -> list[str]:
        if "node" not in subject_labels(self.requirement):
            return list(self.nodes)
        return [node for node in self.nodes if selects_node(self.requirement, "node", node)]

    def is_about_others(self, labels: Mapping[str, str]) -> bool:
        """Whether `where` leaves out all that a run with these labels set out to cover."""
        requirement, declared = self.requirement, self.ids.declared
        if not self.chosen_nodes:
            return True
        if self._per != requirement.subjects:
            return False
        if declared and not any(selects_card(requirement, CARD_LABELS, c) for c in declared):
            return True
        return any(
            not any(same_label(labels[name], value) for value in values)
            for name, values in requirement.where.items()
            if name in labels
        )

    def owner(self, series: Series) -> Owner | None:
        """None for what is plainly no subject, such as a matrix's diagonal."""
        each, node, card = self.requirement.subjects, series.node, series.card
        if each == "run":
            return self.whole_run()
        if each == "node_pair":
            src, dst = (self.ids.host(series.labels.get(end, "")) for end in ("src", "dst"))
            if src and dst:
                return None if src == dst else node_pair_owner(src, dst)
        elif each == "gpu_pair":
            if node and len(series.ends) == 2:
                first, second = series.ends["src"], series.ends["dst"]
                return None if first.key == second.key else card_pair_owner(node, first, second)
            ends = [series.labels.get(end, "") for end in ("src", "dst")]
            diagonal = ends[0] and ends[0] == ends[1]
            adapter = self.requirement.metric.startswith("topology.") and node and all(ends)
            if diagonal or adapter or any(map(_NOT_A_CARD.match, ends)):
                return None
        elif node and each == "node":
            return node_owner(node)
        elif node and card and (card.uuid or card.index or not self.ids.visible(node)):
            return card_owner(node, card)
        return self.untied(series)

    def whole_run(self) -> Owner:
        return Owner(Subject(), name_some(self.nodes, 3), self.nodes)

    def untied(self, series: Series) -> Owner:
        printed = series.node or series.labels.get("node")
        name = printed or name_some(self.nodes, 3)
        if series.card:
            name += f", {series.card}"
        elif self.requirement.subjects in ("gpu", "gpu_pair"):
            name += ", no card named"
        subject = Subject(printed, series.card.key if series.card else None)
        return Owner(subject, name, (series.node,) if series.node else self.nodes, tied=False)

    def is_bystander(self, series: Series) -> bool:
        """A card that the run's tool could not see, though a host-wide monitor reported it."""
        declared = {card.key for card in self.ids.declared}
        cards = [series.card] if series.card else series.ends.values()
        # A run cannot take cards out of its stage by declaring too few.
        enough = len(declared) >= (1 if self._per == "gpu" else max(self._gpus, 1))
        return enough and any(card.uuid and card.key not in declared for card in cards)

    def all_cards(self, node: str) -> list[Card]:
        """Every card of the node in this run, as far as that can be said."""
        if self._per == "gpu" and not self.ids.declared:
            return []
        return self.ids.visible(node) or [Card(index=str(index)) for index in range(self._gpus)]

    def watched_by(self, node: str) -> list[Owner]:
        """The subjects for which a quiet log from this node is a count of 0."""
        each, requirement = self.requirement.subjects, self.requirement
        if not selects_node(requirement, "node", node):
            return []
        if each == "gpu":
            cards = self.all_cards(node) or self.ids.visible(node)
            return [card_owner(node, c) for c in cards if selects_card(requirement, CARD_LABELS, c)]
        return [node_owner(node)] if each == "node" else []

    def missing(self, figures: Sequence[Figure], in_grid: Iterable[str]) -> Iterator[Gap]:
        """The subjects that this run had to show and did not."""
        each = self.requirement.subjects
        by_node: dict[str | None, list[Figure]] = {node: [] for node in in_grid}
        for figure in (figure for figure in figures if figure.tied):
            by_node.setdefault(figure.subject.node, []).append(figure)
        if each in ("run", "node_pair"):
            yield from self._missing_across_nodes(by_node.get(None, []))
            return
        nodes = self.chosen_nodes
        if silent := [node for node in nodes if node not in by_node]:
            what = {"node": "", "gpu": "any card of ", "gpu_pair": "any pair of cards of "}[each]
            yield Gap(
                Reason.MISSING_SUBJECT, f"no result for {what}{name_some(silent)}", tuple(silent)
            )
        if each == "node" or self._per == "gpu":
            return
        for node in (node for node in nodes if node in by_node):
            if absent := self._absent_cards(node, by_node[node]):
                yield Gap(
                    Reason.MISSING_SUBJECT, f"no result for {name_some(absent)} of {node}", (node,)
                )

    def _missing_across_nodes(self, figures: list[Figure]) -> Iterator[Gap]:
        if self.requirement.each == "run" or self._per == "node_pair":
            if not figures:
                what = "no result names both `src` and `dst` among the run's nodes"
                yield Gap(Reason.MISSING_SUBJECT, what if self._per else "no result", self.nodes)
            return
        present = {figure.subject for figure in figures}
        pairs = node_pairs(self.plan, self.stage, self.requirement, self.nodes)
        absent = [owner for owner in pairs if owner.subject not in present]
        if absent:
            nodes = tuple(dict.fromkeys(node for owner in absent for node in owner.nodes))
            names = name_some([owner.name for owner in absent])
            yield Gap(Reason.MISSING_SUBJECT, f"no result for {names}", nodes)

    def _absent_cards(self, node: str, figures: list[Figure]) -> list[str]:
        requirement = self.requirement
        shown = in_order(card for figure in figures for card in figure.cards)
        listed = self.ids.visible(node)
        chosen = [v for k in subject_labels(requirement)[1:] for v in requirement.where.get(k, ())]
        absent = [f"card {name}" for name in chosen if not any(is_card(c, name) for c in shown)]
        # An inventory with more cards than the stage uses does not say which of them ran.
        owed = in_order([*(listed if len(listed) <= self._gpus else ()), *shown])
        if requirement.subjects == "gpu":
            keys = {card.key for card in shown}
            unseen = (card for card in owed if card.key not in keys)
            absent += [str(card) for card in unseen if selects_card(requirement, CARD_LABELS, card)]
            return absent if chosen else absent + self._unnamed(owed)
        present = {figure.subject for figure in figures}
        pairs = (
            pair for pair in card_pairs(requirement, node, owed) if pair.subject not in present
        )
        absent += [" → ".join(map(str, pair.cards)) for pair in pairs]
        return (
            absent if {"src", "dst"} <= requirement.where.keys() else absent + self._unnamed(owed)
        )

    def _unnamed(self, cards: list[Card]) -> list[str]:
        """The cards of the plan that are not among these."""
        indices = {card.index for card in cards}
        bare = not any(card.uuid or card.bus_id for card in cards)
        numbered = all(index and index.isdecimal() for index in indices)
        whole_node = self._gpus == self.plan.system.gpus_per_node
        from_one = indices == {str(index + 1) for index in range(self._gpus)}
        lacking = [f"card {index}" for index in range(self._gpus) if str(index) not in indices]
        short = self._gpus - count_distinct(cards)
        if numbered and whole_node and not from_one and (bare or len(lacking) == short):
            return lacking
        return [f"{short} more of the {self._gpus} cards"] if short > 0 else []


def card_pairs(requirement: Requirement, node: str, cards: Sequence[Card]) -> list[Owner]:
    return [
        card_pair_owner(node, src, dst)
        for src, dst in permutations(cards, 2)
        if selects_card(requirement, ("src",), src) and selects_card(requirement, ("dst",), dst)
    ]


def node_pairs(
    plan: Plan, stage: str, requirement: Requirement, nodes: Sequence[str]
) -> list[Owner]:
    sources = [node for node in nodes if selects_node(requirement, "src", node)]
    targets = [node for node in nodes if selects_node(requirement, "dst", node)]
    if planned := plan.stages[stage].planned_pairs:
        starts, ends = set(sources), set(targets)
        return [node_pair_owner(src, dst) for src, dst in planned if src in starts and dst in ends]
    return [node_pair_owner(src, dst) for src in sources for dst in targets if src != dst]
