"""Whether a stage's runs, taken together, cover every subject often enough."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

from evidence.hosts import name_some
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.rules.cards import CARD_LABELS, count_distinct, in_order
from evidence.rules.figures import Card, Gap, Reason, Split, Subject, split_words
from evidence.rules.series import is_card, same_label
from evidence.rules.standing import Standing, State
from evidence.rules.subjects import (
    Owner,
    card_owner,
    card_pairs,
    node_pairs,
    selects_card,
    selects_node,
)
from evidence.runs.description import repeats_among


def delivered_nodes(
    plan: Plan, runs: Sequence[Standing], stage: str | None = None
) -> tuple[str, ...]:
    """The nodes that must pass. Where the plan gives only a count, those that ran."""
    planned = plan.nodes_in(stage) if stage else plan.system.nodes
    if planned.names:
        return planned.names
    narrowed = stage is not None and plan.stages[stage].nodes is not None
    if narrowed:
        runs = [run for run in runs if run.stage == stage]
    system = set(plan.system.nodes.names)

    def nodes_of(chosen: Iterable[Standing]) -> list[str]:
        nodes = {node for run in chosen for node in run.summary.nodes}
        return sorted(nodes & system if system else nodes)

    counted = nodes_of(run for run in runs if run.counts_against_its_stage)
    others = sorted(set(nodes_of(r for r in runs if r.state is not State.REHEARSAL)) - set(counted))
    return (*counted, *others[: max(planned.count - len(counted), 0)])


def count_repeats(runs: Iterable[Standing]) -> int:
    return repeats_among(run.summary.run for run in runs)


@dataclass(frozen=True)
class Coverage:
    plan: Plan
    requirement: Requirement
    stage: str
    #: Every run of the stage.
    runs: Sequence[Standing]
    nodes: tuple[str, ...]

    @property
    def _repeats(self) -> int:
        return self.plan.stages[self.stage].repeats

    @cached_property
    def _valid(self) -> list[Standing]:
        return [run for run in self.runs if run.state is State.VALID]

    @cached_property
    def _valid_on(self) -> dict[str, list[Standing]]:
        on_node: dict[str, list[Standing]] = {node: [] for node in self.nodes}
        for run in self._valid:
            for node in (node for node in run.nodes if node not in run.lapsed):
                on_node.get(node, []).append(run)
        return on_node

    @cached_property
    def _showing(self) -> dict[Subject, dict[Split, list[Standing]]]:
        """The valid runs that show each subject."""
        showing: dict[Subject, dict[Split, list[Standing]]] = defaultdict(lambda: defaultdict(list))
        for run in self._valid:
            for figure in (figure for figure in run.figures(self.requirement.id) if figure.tied):
                if run.lapsed.keys().isdisjoint(figure.nodes):
                    showing[figure.subject][figure.split].append(run)
        return showing

    @cached_property
    def splits(self) -> list[Split]:
        """The values of `by` that any subject has, and so all must have. A count has none."""
        if self.requirement.statistic == "count":
            return []
        judged = (f for run in self.runs if run.judged for f in run.figures(self.requirement.id))
        grids = (run.grid(self.requirement.id) for run in self.runs if run.judged)
        in_grids = (split for grid in grids if grid for split in grid.splits)
        return list(dict.fromkeys((*(f.split for f in judged if f.tied), *in_grids)))

    @property
    def subject_count(self) -> int:
        """How many subjects the stage has."""
        nodes = max(self.plan.nodes_in(self.stage).count, len(self.nodes))
        gpus, where = self.plan.gpus_in(self.stage), self.requirement.where
        chosen_nodes = len(where["node"]) if "node" in where else nodes
        chosen_cards = min((len(where[key]) for key in CARD_LABELS if key in where), default=gpus)
        return {
            "run": 1,
            "node": chosen_nodes,
            "gpu": chosen_nodes * chosen_cards,
            "gpu_pair": chosen_nodes * gpus * (gpus - 1),
            "node_pair": len(self.plan.stages[self.stage].planned_pairs) or nodes * (nodes - 1),
        }[self.requirement.subjects]

    def gaps(self) -> Iterator[Gap]:
        planned = self.plan.nodes_in(self.stage).count
        if unnamed := max(planned - len(self.nodes), 0):
            yield Gap(Reason.MISSING_RUN, f"{unnamed} of the {planned} nodes have no run", ())
        for name in self.requirement.where.get("node", ()):
            if not any(same_label(node, name) for node in self.nodes):
                yield Gap(Reason.MISSING_SUBJECT, f"no result for node {name}", ())
        yield from self._shared_cards()
        each, per = self.requirement.subjects, self.plan.stages[self.stage].per
        nodes = [node for node in self.nodes if selects_node(self.requirement, "node", node)]
        across_runs = (per, each) in (
            ("gpu", "gpu"),
            ("gpu", "gpu_pair"),
            ("node_pair", "node_pair"),
        )
        if not across_runs:
            yield from self._missing_splits()
        if each == "run":
            yield from self._spanning_runs()
            return
        if each == "node_pair" and (pairs := self.plan.stages[self.stage].planned_pairs):
            nodes = list(dict.fromkeys(node for pair in pairs for node in pair))
        yield from self._node_repeats(nodes)
        if each == "node_pair":
            yield from self._node_pairs(across_runs)
        else:
            for node in (node for node in nodes if self._valid_on[node]):
                yield from (
                    self._cards_across_runs(node) if per == "gpu" else self._swapped_cards(node)
                )

    def _node_repeats(self, nodes: Sequence[str]) -> Iterator[Gap]:
        short: dict[int, list[str]] = defaultdict(list)
        for node in nodes:
            if (done := count_repeats(self._valid_on[node])) < self._repeats:
                short[done].append(node)
        for done, names in sorted(short.items()):
            verb = "has" if len(names) == 1 else "have"
            yield from self._missing_runs(f"{name_some(names)} {verb} {self._tally(done)}", names)

    def _spanning_runs(self) -> Iterator[Gap]:
        spanning = [
            run for run in self._valid if set(run.nodes) - run.lapsed.keys() >= set(self.nodes)
        ]
        if (done := count_repeats(spanning)) < self._repeats:
            what = f"there is {self._tally(done)} on all the stage's nodes together"
            yield from self._missing_runs(what, self.nodes)

    def _tally(self, done: int) -> str:
        if self._repeats == 1:
            return "no valid run"
        return f"{done} of {self._repeats} valid runs"

    def _missing_runs(self, what: str, nodes: Sequence[str]) -> Iterator[Gap]:
        yield Gap(Reason.MISSING_RUN, what, tuple(nodes))
        lapsed: dict[tuple[str, str], list[str]] = defaultdict(list)
        wanted = set(nodes)
        for run in self._valid:
            for node in (node for node in run.lapsed if node in wanted):
                lapsed[run.id, run.lapsed[node]].append(node)
        for (name, how), changed in lapsed.items():
            what = (
                f"run {name} no longer passes {name_some(changed)}. {how}. Repeat it, or "
                "agree that the two are equivalent"
            )
            yield Gap(Reason.CHANGED_SYSTEM, what, tuple(changed))
        for run in self.runs:
            early = run.state is State.BEFORE_AGREEMENT and run.merit is State.VALID
            if early and (own := tuple(node for node in run.nodes if node in wanted)):
                what = f"run {run.id} began before the plan was agreed, so it is not judged"
                yield Gap(Reason.BEFORE_AGREEMENT, what, own)

    def _missing_splits(self) -> Iterator[Gap]:
        for run in self._valid if self.requirement.by else ():
            figures = [figure for figure in run.figures(self.requirement.id) if figure.tied]
            shown: dict[Subject, set[Split]] = defaultdict(set)
            owners: dict[Subject, tuple[str, tuple[str, ...]]] = {}
            for figure in figures:
                shown[figure.subject].add(figure.split)
                name = figure.name.removesuffix(f", {split_words(figure.split)}")
                owners[figure.subject] = name, figure.nodes
            grid = run.grid(self.requirement.id)
            counts = grid.present.sum(axis=1).tolist() if grid else []
            for node, count in zip(grid.nodes if grid else (), counts, strict=True):
                if 0 < count < len(self.splits) and run.stands_for([node]):
                    owners[Subject(node)] = node, (node,)
            for subject, (name, nodes) in owners.items():
                seen = shown.pop(subject, set())
                if grid and subject.node in grid.row_of:
                    seen.update(compress(grid.splits, grid.present[grid.row_of[subject.node]]))
                if absent := [split_words(split) for split in self.splits if split not in seen]:
                    what = f"run {run.id} has no result for {name} at {name_some(absent)}"
                    yield Gap(Reason.MISSING_SUBJECT, what, nodes)

    def _node_pairs(self, by_results: bool) -> Iterator[Gap]:
        pairs = node_pairs(self.plan, self.stage, self.requirement, self.nodes)
        for end in ("src", "dst"):
            for name in self.requirement.where.get(end, ()):
                if not any(same_label(node, name) for node in self.nodes):
                    yield Gap(Reason.MISSING_SUBJECT, f"no result for {end} {name}", ())
        if by_results:
            yield from self._too_rare(self._results_for(pairs))
            return
        on_node = {node: {id(run) for run in runs} for node, runs in self._valid_on.items()}
        yield from self._too_rare(
            (
                pair,
                [run for run in self._valid_on[pair.nodes[0]] if id(run) in on_node[pair.nodes[1]]],
            )
            for pair in pairs
        )

    def _cards_across_runs(self, node: str) -> Iterator[Gap]:
        requirement, runs = self.requirement, self._valid_on[node]
        by_run = {run.id: self._cards_in(run, node) for run in runs}
        cards = in_order(card for cards in by_run.values() for card in cards)
        if requirement.subjects == "node" and not cards:
            return
        # Beside UUIDs, a bare index may be any of them over again.
        cards = [card for card in cards if card.uuid] or cards
        gpus = self.plan.gpus_in(self.stage)
        chosen = [name for key in CARD_LABELS for name in requirement.where.get(key, ())]
        absent = [f"card {name}" for name in chosen if not any(is_card(c, name) for c in cards)]
        if not chosen and (short := gpus - count_distinct(cards)) > 0:
            listed = in_order(c for run in runs for c in run.summary.cards.get(node, ()))
            unseen = [str(c) for c in listed if c.key not in {card.key for card in cards}]
            absent = unseen if len(unseen) == short else [f"{short} of the {gpus} cards"]
        if absent:
            yield Gap(
                Reason.MISSING_SUBJECT, f"no run covers {name_some(absent)} of {node}", (node,)
            )
        owners = [card_owner(node, c) for c in cards if selects_card(requirement, CARD_LABELS, c)]
        if requirement.subjects == "gpu_pair":
            yield from self._too_rare(self._results_for(card_pairs(requirement, node, cards)))
        elif requirement.subjects == "gpu":
            yield from self._too_rare(self._results_for(owners))
        else:
            yield from self._too_rare(
                (owner, [r for r in runs if owner.subject.gpu in {c.key for c in by_run[r.id]}])
                for owner in owners
            )

    def _cards_in(self, run: Standing, node: str) -> list[Card]:
        if self.requirement.subjects == "node":
            return list(run.summary.cards.get(node, ())) if run.summary.run.gpus else []
        figures = (f for f in run.figures(self.requirement.id) if f.tied and f.subject.node == node)
        return [card for figure in figures for card in figure.cards]

    def _swapped_cards(self, node: str) -> Iterator[Gap]:
        """Repeats follow the UUID: a card that came in later has had fewer."""
        runs = self._valid_on[node]
        if self.requirement.subjects == "node" or count_repeats(runs) < self._repeats:
            return
        known = {run.id: {c.uuid: c for c in self._cards_in(run, node) if c.uuid} for run in runs}
        latest = next((known[run.id] for run in reversed(runs) if known[run.id]), {})
        yield from self._too_rare(
            (card_owner(node, card), [r for r in runs if uuid in known[r.id] or not known[r.id]])
            for uuid, card in latest.items()
        )

    def _results_for(self, owners: Iterable[Owner]) -> Iterator[tuple[Owner, list[Standing]]]:
        listed = [
            ((name, v),)
            for name in self.requirement.by
            for v in self.requirement.where.get(name, ())
        ]
        for owner in owners:
            shown = self._showing.get(owner.subject, {})
            if not shown or not self.splits:
                yield owner, [run for runs in shown.values() for run in runs]
                continue
            for split in self.splits:
                name = f"{owner.name}, {split_words(split)}" if split else owner.name
                yield replace(owner, name=name), shown.get(split, [])
            for ((label, value),) in listed:
                if not any(same_label(dict(split)[label], value) for split in self.splits):
                    yield replace(owner, name=f"{owner.name}, {label} {value}"), []

    def _too_rare(self, covered: Iterable[tuple[Owner, list[Standing]]]) -> Iterator[Gap]:
        short: dict[int, list[Owner]] = defaultdict(list)
        for owner, runs in covered:
            if (done := count_repeats(runs)) < self._repeats:
                short[done].append(owner)
        for done, owners in sorted(short.items()):
            names = name_some([owner.name for owner in owners])
            nodes = tuple(dict.fromkeys(node for owner in owners for node in owner.nodes))
            if done:
                yield Gap(Reason.MISSING_RUN, f"{self._tally(done)} for {names}", nodes)
            else:
                yield Gap(Reason.MISSING_SUBJECT, f"no run covers {names}", nodes)

    def _shared_cards(self) -> Iterator[Gap]:
        """One UUID cannot stand for two nodes."""
        seen_on: dict[str, set[str]] = defaultdict(set)
        for run in self._valid:
            for node in run.nodes:
                for card in run.summary.cards.get(node, ()):
                    seen_on[card.uuid or ""].add(node)
            for figure in run.figures(self.requirement.id):
                for card in figure.cards:
                    seen_on[card.uuid or ""].update(figure.nodes)
        for uuid, nodes in seen_on.items():
            if uuid and len(nodes) > 1:
                names = sorted(nodes)
                what = f"card {uuid} appears in {name_some(names)}, so it stands for neither"
                yield Gap(Reason.MISSING_SUBJECT, what, tuple(names))
