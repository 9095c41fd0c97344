"""What a figure is a percentage of, under `relative_to`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from evidence.hosts import name_some
from evidence.plan.requirement import Requirement
from evidence.plan.schema import Plan
from evidence.rules.bounds import Entry
from evidence.rules.crowd import Crowd, Shared
from evidence.rules.figures import Figure, Gap, Reason, Split, split_words
from evidence.rules.statistics import median
from evidence.units import Quantity, unit_of

FEWEST_PEERS = 3


def subject_key(figure: Figure) -> tuple[Any, ...]:
    """The same subject in another run. A card with a UUID is that card on any node."""
    by_uuid = figure.cards and all(card.uuid for card in figure.cards)
    return replace(figure.subject, node=None) if by_uuid else figure.subject, figure.split


def _like(figure: Figure) -> tuple[Any, ...]:
    return *subject_key(figure), unit_of(figure.unit).dimension


def _medians(entries: Iterable[Entry]) -> dict[tuple[Any, ...], tuple[Fraction, Figure]]:
    """Each subject's median over its reliable figures, with one of them."""
    found: dict[tuple[Any, ...], list[Figure]] = defaultdict(list)
    for entry in entries:
        if entry.is_reliable and entry.figure.typical is not None:
            found[_like(entry.figure)].append(entry.figure)
    return {
        key: (median([figure.typical or Fraction() for figure in own]), own[-1])
        for key, own in found.items()
    }


def _among_peers(plan: Plan, entries: Sequence[Entry], crowd: Crowd) -> Shared:
    peers: dict[tuple[str, Split], list[Fraction]] = defaultdict(list)
    for amount, figure in _medians(entries).values():
        peers[plan.system.partition_with(figure.nodes), figure.split].append(amount)
    found = {key: (median(own), len(own)) for key, own in peers.items()} | crowd.medians(peers)
    enough = {key: amount for key, (amount, count) in found.items() if count >= FEWEST_PEERS}
    return lambda partition, split: enough.get((partition, split))


def _in_table(table: Mapping[str, Quantity], metric: str, dimension: str) -> Shared:
    """Its keys are a split's values with colons between them; `name` also serves `name:3`."""

    def look_up(_: str, split: Split) -> Fraction | None:
        texts = [text for _, text in split if text] or [metric]
        keys = (":".join(texts[:length]) for length in range(len(texts), 0, -1))
        given = next((table[key] for key in keys if key in table), None)
        return given.amount if given and given.dimension == dimension else None

    return look_up


def with_references(
    plan: Plan,
    requirement: Requirement,
    entries: Sequence[Entry],
    others: Sequence[Entry],
    crowd: Crowd,
) -> tuple[list[Entry], list[Gap]]:
    """Gives each entry its reference: from its peers, a table of the plan's, or `others`."""
    among_peers, shared = requirement.relative_to == "peers", None
    if among_peers:
        shared = _among_peers(plan, entries, crowd)
    elif table := plan.references.get(requirement.relative_to or ""):
        units = (e.figure.unit for e in entries if e.figure.typical is not None)
        shared = _in_table(table, requirement.metric, unit_of(next(units, crowd.unit)).dimension)
    reference_of = _looking_up(plan, shared, others)
    referenced = []
    lacking: dict[Reason, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))

    def lack(is_absent: bool, name: str, nodes: Sequence[str]) -> None:
        reason = Reason.TOO_FEW_SAMPLES if among_peers and is_absent else Reason.NO_REFERENCE
        lacking[reason][0].append(name)
        lacking[reason][1].extend(nodes)

    for entry in (*entries, *crowd.telling(shared)):
        figure = entry.figure
        if (reference := reference_of(figure)) is not None and reference > 0:
            entry = replace(entry, reference=reference)
        elif figure.tied and figure.typical is not None:
            lack(reference is None, figure.name, figure.nodes)
        referenced.append(entry)
    for split, is_absent, nodes in crowd.unreferenced:
        name = split_words(split)
        lack(is_absent, name or name_some(nodes), nodes)
    return referenced, [_gap(requirement, reason, *own) for reason, own in lacking.items()]


def _looking_up(
    plan: Plan, shared: Shared | None, others: Sequence[Entry]
) -> Callable[[Figure], Fraction | None]:
    if shared:
        return lambda figure: shared(plan.system.partition_with(figure.nodes), figure.split)
    medians = {key: amount for key, (amount, _) in _medians(others).items()}
    return lambda figure: medians.get(_like(figure))


def _gap(requirement: Requirement, reason: Reason, names: list[str], nodes: list[str]) -> Gap:
    where = {"peers": "among its peers", "baseline": "in the baseline"}.get(
        requirement.relative_to or "", f"in {requirement.relative_to}"
    )
    what = f"there is no usable reference {where} for {name_some(list(dict.fromkeys(names)))}"
    if reason is Reason.TOO_FEW_SAMPLES:
        what = f"a comparison with peers needs sound results from {FEWEST_PEERS} subjects or more"
    elif requirement.subjects in ("gpu", "gpu_pair") and requirement.relative_to != "peers":
        what += ". Cards are matched by UUID, so both runs need `nvidia-smi -L` or `gpus`"
    return Gap(reason, what, tuple(dict.fromkeys(nodes)))
