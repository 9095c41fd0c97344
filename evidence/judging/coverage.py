"""Whether a stage's runs, taken together, cover every subject often enough."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from evidence.cards import CARD_LABELS, Card, count_distinct, in_order, is_card
from evidence.columns import combined
from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import State
from evidence.measuring.figures import Figures, Split, Subject, split_words
from evidence.measuring.subjects import card_pairs, node_pairs, of_card, selects_card, selects_node
from evidence.metrics import Scope, metric_named
from evidence.metrics.spellings import is_trimmed_size, label_key, same_label
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.runs.description import repeats_among

_CARD_FACTS = {"gpu.model", "gpu.serial"}
_FOR_SHARED_CARDS = (
    "If a file was copied into the wrong run, have both parties correct its format to an "
    "attachment, and add that server's own file to the run. If a card was moved, record a repair"
)


def delivered_nodes(
    plan: Plan, runs: Sequence[CountedRun], stage: str | None = None
) -> tuple[str, ...]:
    """The nodes that must pass. Where the plan gives only a count, those that ran."""
    planned = plan.nodes_in(stage) if stage else plan.system.nodes
    if planned.names:
        return planned.names
    narrowed = stage is not None and plan.stages[stage].nodes is not None
    if narrowed:
        runs = [run for run in runs if run.stage == stage]
    system = set(plan.system.nodes.names)

    def nodes_of(chosen: Iterable[CountedRun]) -> list[str]:
        nodes = {node for run in chosen for node in run.measured.nodes}
        return sorted(nodes & system if system else nodes)

    counted = nodes_of(run for run in runs if run.counts_against_its_stage)
    in_earnest = (run for run in runs if run.state not in (State.REHEARSAL, State.DIAGNOSIS))
    others = sorted(set(nodes_of(in_earnest)) - set(counted))
    return (*counted, *others[: max(planned.count - len(counted), 0)])


def count_repeats(runs: Iterable[CountedRun]) -> int:
    described = [run.measured.run for run in runs]
    return repeats_among(described) if len(described) > 1 else len(described)


@dataclass(frozen=True)
class Coverage:
    plan: Plan
    requirement: Requirement
    stage: str
    #: Every run of the stage.
    runs: Sequence[CountedRun]
    nodes: tuple[str, ...]
    #: Those of each run that is judged, by its id.
    figures: dict[str, Figures]
    #: The stage's other nodes, which are not delivered yet.
    absent: frozenset[str] = frozenset()

    @property
    def _repeats(self) -> int:
        return self.plan.stages[self.stage].repeats

    @property
    def _gpus(self) -> int:
        return self.plan.gpus_in(self.stage)

    @cached_property
    def _valid(self) -> list[CountedRun]:
        return [run for run in self.runs if run.state is State.VALID]

    @cached_property
    def _valid_on(self) -> dict[str, list[CountedRun]]:
        on_node: dict[str, list[CountedRun]] = {node: [] for node in self.nodes}
        for run in self._valid:
            for node in (node for node in run.nodes if node not in run.lapsed):
                on_node.get(node, []).append(run)
        return on_node

    @cached_property
    def _subjects(self) -> dict[str, list[Subject]]:
        """Those that each valid run shows."""
        shown = cache(lambda subjects: [one for one in subjects.used() if one.tied])
        return {run.id: shown(self.figures[run.id].subjects) for run in self._valid}

    @cached_property
    def _showing(self) -> dict[tuple[str | None, ...], dict[Split, list[CountedRun]]]:
        """The valid runs that show each subject."""
        showing: dict[tuple[str | None, ...], dict[Split, list[CountedRun]]] = defaultdict(dict)
        for run in self._valid:
            figures = self.figures[run.id]
            for subject, split in combined(figures.subjects, figures.splits).values:
                if subject.tied and run.lapsed.keys().isdisjoint(subject.nodes):
                    showing[subject.key].setdefault(split, []).append(run)
        return showing

    @cached_property
    def splits(self) -> list[Split]:
        """The values of `by` that any subject has, and so all must have unless 0 will do."""
        if self.requirement.statistic == "count" and not self.requirement.needs_some:
            return []
        used: dict[Split, None] = {}
        for one in self.figures.values():
            owed = one.subjects.test(lambda s: s.tied and self.absent.isdisjoint(s.nodes))
            splits = one.splits if owed.all() else one.splits.take(np.flatnonzero(owed))
            used |= dict.fromkeys(splits.used())
        # A quiet log's count of 0 has no `by` value.
        return [split for split in used if split or not self.requirement.by]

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

    def doubts(self) -> Iterator[Doubt]:
        planned = self.plan.nodes_in(self.stage).count
        if unnamed := max(planned - len(self.nodes) - len(self.absent), 0):
            yield Doubt(Reason.MISSING_RUN, f"{unnamed} of the {planned} nodes have no run", ())
        known = set(map(label_key, self.nodes))
        for name in self.requirement.where.get("node", ()):
            if label_key(name) not in known:
                yield Doubt(Reason.MISSING_SUBJECT, f"no result for node {name}", ())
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
            nodes = [node for node in nodes if node not in self.absent]
        yield from self._node_repeats(nodes)
        if each == "node_pair":
            yield from self._node_pairs(across_runs)
        else:
            for node in (node for node in nodes if self._valid_on[node]):
                yield from (
                    self._cards_across_runs(node) if per == "gpu" else self._swapped_cards(node)
                )

    def _node_repeats(self, nodes: Sequence[str]) -> Iterator[Doubt]:
        short: dict[int, list[str]] = defaultdict(list)
        for node in nodes:
            runs = self._valid_on[node]
            if (done := count_repeats(runs if self._repeats > 1 else runs[:1])) < self._repeats:
                short[done].append(node)
        for done, names in sorted(short.items()):
            verb = "has" if len(names) == 1 else "have"
            yield from self._missing_runs(f"{name_some(names)} {verb} {self._tally(done)}", names)

    def _spanning_runs(self) -> Iterator[Doubt]:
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

    def _missing_runs(self, what: str, nodes: Sequence[str]) -> Iterator[Doubt]:
        wanted = set(nodes)
        early = [
            run
            for run in self.runs
            if run.state is State.BEFORE_AGREEMENT and run.own_state is State.VALID
            if not wanted.isdisjoint(run.nodes)
            if self.requirement.each != "run" or len(run.nodes) >= len(self.nodes)
        ]
        spoilt = (r for r in self.runs if r.counts_against_its_stage and r.state is not State.VALID)
        told_why = {node for run in (*spoilt, *early) if not run.repaired for node in run.nodes}
        is_explained = self._repeats == 1 and told_why.issuperset(nodes)
        yield Doubt(Reason.MISSING_RUN, what, tuple(nodes), is_explained=is_explained)
        lapsed: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in self._valid:
            for node in (node for node in run.lapsed if node in wanted):
                lapsed[run.id, run.lapsed[node]].append(node)
        for (name, how), changed in lapsed.items():
            what = f"run {name} no longer passes {name_some(changed)}. {how}"
            yield Doubt(Reason.CHANGED_SYSTEM, what, tuple(changed))
        if early:
            names = f"run{'s' * (len(early) > 1)} {name_some([run.id for run in early], 3)}"
            own = dict.fromkeys(node for run in early for node in run.nodes if node in wanted)
            what = f"{names} began before the plan was agreed"
            yield Doubt(Reason.BEFORE_AGREEMENT, what, tuple(own))

    def _missing_splits(self) -> Iterator[Doubt]:
        for run in self._valid if self.requirement.by and self.splits else ():
            figures = self.figures[run.id]
            shown = np.zeros((len(figures.subjects.values), len(figures.splits.values) + 1), bool)
            shown[figures.subjects.codes, figures.splits.codes] = True
            columns = {split: column for column, split in enumerate(figures.splits.values)}
            wanted = shown[:, [columns.get(split, -1) for split in self.splits]]
            for code in np.flatnonzero(shown.any(axis=1) & ~wanted.all(axis=1)).tolist():
                if (subject := figures.subjects.values[code]).tied:
                    absent = [split_words(self.splits[n]) for n in np.flatnonzero(~wanted[code])]
                    what = f"run {run.id} has no result for {subject.name} at {name_some(absent)}"
                    yield Doubt(Reason.MISSING_SUBJECT, what, subject.nodes)

    def _node_pairs(self, by_results: bool) -> Iterator[Doubt]:
        pairs = node_pairs(self.plan.stages[self.stage], self.requirement, self.nodes)
        for end in ("src", "dst"):
            for name in self.requirement.where.get(end, ()):
                if not any(same_label(node, name) for node in self.nodes):
                    yield Doubt(Reason.MISSING_SUBJECT, f"no result for {end} {name}", ())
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

    def _cards_across_runs(self, node: str) -> Iterator[Doubt]:
        requirement, runs = self.requirement, self._valid_on[node]
        by_run = {run.id: self._cards_in(run, node) for run in runs}
        cards = in_order(card for cards in by_run.values() for card in cards)
        is_the_cards = metric_named(requirement.metric).scope is not Scope.NODE
        if requirement.subjects == "node" and not cards:
            if is_the_cards and requirement.statistic != "count" and self._gpus > 1:
                what = f"no run of {node} says which card it tested"
                yield Doubt(Reason.MISSING_SUBJECT, what, (node,), remedy="Give each run's `gpus`")
            return
        # Beside UUIDs, a bare index may be any of them over again.
        cards = [card for card in cards if card.uuid] or cards
        gpus = self._gpus
        chosen = [name for key in CARD_LABELS for name in requirement.where.get(key, ())]
        absent = [f"card {name}" for name in chosen if not any(is_card(c, name) for c in cards)]
        if not chosen and (short := gpus - count_distinct(cards)) > 0:
            listed = in_order(c for run in runs for c in run.measured.cards.get(node, ()))
            unseen = [str(c) for c in listed if c.key not in {card.key for card in cards}]
            absent = unseen if len(unseen) == short else [f"{short} of the {gpus} cards"]
        if absent:
            yield Doubt(
                Reason.MISSING_SUBJECT, f"no run covers {name_some(absent)} of {node}", (node,)
            )
        subjects = [of_card(node, c) for c in cards if selects_card(requirement, CARD_LABELS, c)]
        if requirement.subjects == "gpu_pair":
            yield from self._too_rare(self._results_for(card_pairs(requirement, node, cards)))
        elif requirement.subjects == "gpu":
            yield from self._too_rare(self._results_for(subjects))
        else:
            yield from self._too_rare(
                (subject, [r for r in runs if subject.gpu in {c.key for c in by_run[r.id]}])
                for subject in subjects
            )

    def _cards_in(self, run: CountedRun, node: str) -> list[Card]:
        shown = [card for one in self._subjects[run.id] if one.node == node for card in one.cards]
        if self.requirement.subjects == "node" and run.measured.run.gpus:
            return list(run.measured.cards.get(node, ()))
        return shown

    def _swapped_cards(self, node: str) -> Iterator[Doubt]:
        """Repeats follow the UUID: a card that came in later has had fewer."""
        runs = self._valid_on[node]
        if self.requirement.subjects == "node":
            return
        first, *others = (self._subjects[run.id] for run in runs)
        if all(one == first for one in others) or count_repeats(runs) < self._repeats:
            return
        known = {run.id: {c.uuid: c for c in self._cards_in(run, node) if c.uuid} for run in runs}
        latest = next((known[run.id] for run in reversed(runs) if known[run.id]), {})
        yield from self._too_rare(
            (of_card(node, card), [r for r in runs if uuid in known[r.id] or not known[r.id]])
            for uuid, card in latest.items()
        )

    def _results_for(
        self, subjects: Iterable[Subject]
    ) -> Iterator[tuple[Subject, list[CountedRun]]]:
        listed = [
            ((name, v),)
            for name in self.requirement.by
            for v in self.requirement.where.get(name, ())
        ]
        for subject in subjects:
            shown = self._showing.get(subject.key, {})
            if not shown or not self.splits:
                yield subject, [run for runs in shown.values() for run in runs]
                continue
            for split in self.splits:
                name = f"{subject.name}, {split_words(split)}" if split else subject.name
                yield subject._replace(name=name), shown.get(split, [])
            for ((label, value),) in listed:
                texts = [dict(split)[label] for split in self.splits]
                if not any(same_label(t, value) or is_trimmed_size(t, value) for t in texts):
                    yield subject._replace(name=f"{subject.name}, {label} {value}"), []

    def _too_rare(self, covered: Iterable[tuple[Subject, list[CountedRun]]]) -> Iterator[Doubt]:
        short: dict[int, list[Subject]] = defaultdict(list)
        for subject, runs in covered:
            if (done := count_repeats(runs)) < self._repeats:
                short[done].append(subject)
        for done, subjects in sorted(short.items()):
            names = name_some([subject.name for subject in subjects])
            nodes = tuple(dict.fromkeys(node for subject in subjects for node in subject.nodes))
            if done:
                yield Doubt(Reason.MISSING_RUN, f"{self._tally(done)} for {names}", nodes)
            else:
                yield Doubt(Reason.MISSING_SUBJECT, f"no run covers {names}", nodes)

    def _has_shared_cards(self) -> bool:
        """A node's runs share their lists of cards and subjects, so each list is taken once."""
        holders: dict[str, str] = {}
        listed = {
            (node, id(cards)): cards
            for run in self._valid
            for node, cards in run.measured.cards.items()
        }
        for (node, _), cards in listed.items():
            for card in cards:
                if card.uuid and holders.setdefault(card.uuid, node) != node:
                    return True
        for subjects in {id(one): one for one in self._subjects.values()}.values():
            for subject in subjects:
                for card, node in product(subject.cards, subject.nodes):
                    if card.uuid and holders.setdefault(card.uuid, node) != node:
                        return True
        return False

    def _shared_cards(self) -> Iterator[Doubt]:
        """One UUID cannot stand for two nodes."""
        if not self._has_shared_cards():
            return
        # For each card and each node that shows it, the runs that do.
        seen: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        for run in self._valid:
            for node in run.nodes:
                for card in run.measured.cards.get(node, ()):
                    seen[card.uuid or ""][node][run.id] = None
            for subject in self._subjects[run.id]:
                for card, node in product(subject.cards, subject.nodes):
                    seen[card.uuid or ""][node][run.id] = None
        shared: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for uuid, runs_on in seen.items():
            if uuid and len(runs_on) > 1:
                shared[tuple(sorted(runs_on))].append(uuid)
        by_id = {run.id: run for run in self._valid}
        for nodes, uuids in shared.items():
            places = []
            for node in nodes:
                names = dict.fromkeys(name for uuid in uuids for name in seen[uuid][node])
                places.append(f"{node} ({name_some([_listed_in(by_id[n]) for n in names], 3)})")
            cards = "the same card appears"
            if len(uuids) > 1:
                cards = f"the same {len(uuids)} cards appear"
            what = f"{cards} in {name_some(places)}, and a card can be in only one server"
            yield Doubt(Reason.ANOTHER_NODE, what, nodes, remedy=_FOR_SHARED_CARDS)


def _listed_in(run: CountedRun) -> str:
    """The run, with its files that list cards."""
    files = [one.path for one in run.measured.files if _CARD_FACTS & dict(one.metrics).keys()]
    return f"{name_some(files, 3)} of run {run.id}" if files else f"run {run.id}"
