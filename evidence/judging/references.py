"""What a figure is a percentage of, under `relative_to`."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from evidence.columns import Coded, Groups, Mask
from evidence.doubts import Doubt, Reason
from evidence.hosts import name_some
from evidence.judging.bounds import References
from evidence.judging.counted_runs import CountedRun
from evidence.judging.evaluation import State
from evidence.measuring.figures import Figures, Flag, Split, Subject
from evidence.measuring.statistics import Medians
from evidence.metrics.spellings import label_key
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.plan.tranches import FEWEST_PEERS
from evidence.units import Quantity, unit_of


def in_any_run(subject: Subject) -> tuple[Any, ...]:
    """Equal for the same subject in another run. A card with a UUID is that card on any node."""
    by_uuid = (
        subject.cards
        and all(card.uuid for card in subject.cards)
        and subject.key[1:] != (None,) * 3
    )
    return subject.key[1:] if by_uuid else subject.key


def in_its_slot(subject: Subject) -> tuple[Any, ...]:
    """Equal for one card in a run that knows its UUID and in one that does not."""
    if subject.key[1:] == (None,) * 3 or not subject.cards:
        return subject.key
    return subject.node, *(card.index or card.key for card in subject.cards)


def identities(subjects: Coded[Subject]) -> Coded[tuple[Any, ...]]:
    """By UUID, except on a node where some run knows its cards only by number."""
    numbered = {one.node for one in subjects.values if any(not c.uuid for c in one.cards)}
    return subjects.map(lambda one: in_its_slot(one) if one.node in numbered else in_any_run(one))


def _is_reliable(figures: Figures) -> Mask:
    return figures.has(Flag.TYPICAL) & ~figures.has(Flag.DOUBTED) & figures.tied


def among_peers(plan: Plan, figures: Figures) -> References:
    """The median of each subject's median, within its partition."""
    partitions = figures.subjects.map(lambda subject: plan.system.partition_with(subject.nodes))
    groups = Groups.by(partitions, figures.splits)
    rows = np.flatnonzero(_is_reliable(figures))
    subjects = Groups.by(identities(figures.subjects).take(rows), figures.splits.take(rows))
    each = Medians(figures.floats()[rows], subjects, lambda n: figures.amount(rows[n]))
    of_subject = groups.ids[rows[subjects.firsts]]
    peers = Groups.by(Coded(of_subject, (None,) * len(groups)))
    medians = Medians(each.floats, peers, each.amount)
    numbers = np.full(len(groups), -1, np.int32)
    numbers[of_subject[peers.firsts]] = np.where(
        medians.sizes >= FEWEST_PEERS, np.arange(len(peers)), -1
    )
    return References(numbers[groups.ids], medians.floats, cache(medians.amount))


def peer_medians(plan: Plan, stage: str, figures: Figures, found: References) -> dict[str, str]:
    """What `among_peers` found, in a form that can be kept."""
    _, names = _peer_groups(plan, stage, figures)
    numbers = {name: int(found.numbers[row]) for name, row in names.items()}
    return {name: str(found.amount(number)) for name, number in numbers.items() if number >= 0}


def in_peer_medians(
    plan: Plan, stage: str, figures: Figures, kept: Mapping[str, str]
) -> References:
    """For some of the figures that `peer_medians` was given."""
    groups, names = _peer_groups(plan, stage, figures)
    numbers, exact = np.full(len(groups), -1, np.int32), list[Fraction]()
    for name, row in names.items():
        if name in kept:
            numbers[groups.ids[row]] = len(exact)
            exact.append(Fraction(kept[name]))
    return References(numbers[groups.ids], np.array(exact, float), exact.__getitem__)


def _peer_groups(plan: Plan, stage: str, figures: Figures) -> tuple[Groups, dict[str, int]]:
    """The figures that are compared with each other, and each group's first row by its name."""
    partitions = figures.subjects.map(lambda subject: plan.system.partition_with(subject.nodes))
    dimensions = figures.citations.map(lambda cited: unit_of(cited.unit).dimension)
    groups, names = Groups.by(partitions, figures.splits, dimensions), {}
    for row in groups.firsts.tolist():
        labels = (_in_one_spelling(text) for _, text in figures.splits[row])
        names[" | ".join((stage, partitions[row] or "", *labels, dimensions[row]))] = row
    return groups, names


def _in_one_spelling(label: str) -> str:
    key = label_key(label)
    return " ".join(map(str, key)).strip() if isinstance(key, tuple) else str(key)


def in_table(table: Mapping[str, Quantity], metric: str, figures: Figures) -> References:
    """Its keys are a split's values with colons between them; `name` also serves `name:3`."""
    units = figures.citations.take(np.flatnonzero(~np.isnan(figures.numbers))[:1])
    dimension = unit_of(units[0].unit if len(units) else None).dimension

    def look_up(split: Split) -> Fraction | None:
        texts = [text for _, text in split if text] or [metric]
        keys = (":".join(texts[:length]) for length in range(len(texts), 0, -1))
        given = next((table[key] for key in keys if key in table), None)
        return given.amount if given and given.dimension == dimension else None

    amounts = figures.splits.map(look_up)
    numbers = [-1 if amount is None else number for number, amount in enumerate(amounts.values)]
    exact = [amount or Fraction() for amount in amounts.values]
    return References(amounts.spread(numbers, np.int32), np.array(exact, float), exact.__getitem__)


def in_other_runs(figures: Figures, others: Figures) -> References:
    """The median of the same subject's figures there."""
    others = others.take(_is_reliable(others))
    both = Figures.join([others, figures])
    dimensions = both.citations.map(lambda cited: unit_of(cited.unit).dimension)
    groups = Groups.by(both.subjects.map(in_any_run), both.splits, dimensions)
    # Groups are numbered as they first appear, so those of the other runs come first.
    theirs = Groups(groups.ids[: len(others)], groups.firsts[groups.firsts < len(others)])
    medians, numbers = Medians(others.floats(), theirs, others.amount), groups.ids[len(others) :]
    found = np.where(numbers < len(theirs), numbers.astype(np.int32), -1)
    return References(found, medians.floats, medians.amount)


def usable(references: References) -> References:
    """Nothing is a percentage of 0, or of less."""
    numbers = np.where(references.floats > 0, np.arange(len(references.floats), dtype=np.int32), -1)
    found = np.append(numbers, np.int32(-1))[references.numbers]
    return References(found, references.floats, references.amount)


def unreferenced(
    rule: Requirement,
    figures: Figures,
    found: References,
    kept: References,
    runs: Sequence[CountedRun],
) -> Iterator[Doubt]:
    """`runs` are those that the references were sought in."""
    lacking = figures.has(Flag.TYPICAL) & figures.tied & (kept.numbers < 0)
    too_few = lacking & (found.numbers < 0) & (rule.relative_to == "peers")
    where = {"peers": "among its peers", "baseline": "in the baseline"}.get(
        rule.relative_to or "", f"in {rule.relative_to}"
    )
    for rows in (np.flatnonzero(too_few), np.flatnonzero(lacking & ~too_few)):
        if not len(rows):
            continue
        nodes = tuple(dict.fromkeys(n for s in figures.subjects.take(rows).used() for n in s.nodes))
        if too_few[rows[0]]:
            what = (
                f"a comparison with peers needs sound results from {FEWEST_PEERS} subjects or more"
            )
            yield Doubt(Reason.TOO_FEW_SAMPLES, what, nodes)
            continue
        names = list(dict.fromkeys(map(figures.name, rows[:1000])))
        what, remedy = f"there is no usable reference {where} for {name_some(names)}", ""
        cards = (card for one in figures.subjects.take(rows).used() for card in one.cards)
        if refused := _refused_run(runs, nodes):
            what += f": its run {refused.id} cannot serve. {refused.why}"
            if rule.relative_to == "baseline":
                remedy = "Agree the stage as it was accepted, or sign a new baseline"
        elif rule.relative_to == "baseline" and not runs:
            what += ": it has no run of this stage"
        elif rule.relative_to != "peers" and not all(card.uuid for card in cards):
            remedy = "Cards are matched by UUID, so add `nvidia-smi -L` or `gpus` to both runs"
        yield Doubt(Reason.NO_REFERENCE, what, nodes, remedy=remedy)


def _refused_run(runs: Sequence[CountedRun], nodes: Sequence[str]) -> CountedRun | None:
    """One that is incomplete or of another configuration, on a node that has no valid run."""
    served = {node for run in runs if run.state is State.VALID for node in run.nodes}
    unserved = set(nodes) - served
    counting = (run for run in reversed(runs) if run.counts_against_its_stage)
    return next((run for run in counting if unserved.intersection(run.nodes)), None)
