"""What a figure is a percentage of, under `relative_to`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from evidence.hosts import name_some
from evidence.plan.requirement import Requirement
from evidence.plan.units import unit_of
from evidence.rules.bounds import Entry
from evidence.rules.statistics import median
from evidence.rules.summary import Figure, Gap, Reason, Split

FEWEST_PEERS = 3


def subject_key(figure: Figure) -> tuple[Any, ...]:
    """The same subject in another run. A card with a UUID is that card on any node."""
    by_uuid = figure.cards and all(card.uuid for card in figure.cards)
    return replace(figure.subject, node=None) if by_uuid else figure.subject, figure.split


def _medians(entries: Iterable[Entry]) -> dict[tuple[Any, ...], Fraction]:
    """Each subject's median over its reliable figures, by subject, split and dimension."""
    found: dict[tuple[Any, ...], list[Fraction]] = defaultdict(list)
    for entry in entries:
        figure = entry.figure
        if entry.is_reliable and figure.typical is not None:
            found[*subject_key(figure), unit_of(figure.unit).dimension].append(figure.typical)
    return {key: median(amounts) for key, amounts in found.items()}


def with_references(
    requirement: Requirement, entries: Sequence[Entry], others: Sequence[Entry]
) -> tuple[list[Entry], list[Gap]]:
    """Gives each entry its reference, from its peers or from `others`."""
    among_peers = requirement.relative_to == "peers"
    medians = _medians(entries if among_peers else others)
    peers: dict[Split, list[Fraction]] = defaultdict(list)
    for (_, split, _), amount in medians.items():
        peers[split].append(amount)
    of_peers = {
        split: median(found) for split, found in peers.items() if len(found) >= FEWEST_PEERS
    }
    referenced = []
    lacking: dict[Reason, list[Figure]] = defaultdict(list)
    for entry in entries:
        figure = entry.figure
        own = medians.get((*subject_key(figure), unit_of(figure.unit).dimension))
        reference = of_peers.get(figure.split) if among_peers else own
        if reference is not None and reference > 0:
            entry = replace(entry, reference=reference)
        elif figure.tied and figure.typical is not None:
            few = among_peers and reference is None
            lacking[Reason.TOO_FEW_SAMPLES if few else Reason.NO_REFERENCE].append(figure)
        referenced.append(entry)
    return referenced, [_gap(requirement, reason, found) for reason, found in lacking.items()]


def _gap(requirement: Requirement, reason: Reason, figures: list[Figure]) -> Gap:
    names = name_some(list(dict.fromkeys(figure.name for figure in figures)))
    where = {"peers": "among its peers", "baseline": "in the baseline"}.get(
        requirement.relative_to or "", f"in stage {requirement.relative_to}"
    )
    what = f"there is no usable reference {where} for {names}"
    if reason is Reason.TOO_FEW_SAMPLES:
        what = f"a comparison with peers needs sound results from {FEWEST_PEERS} subjects or more"
    elif any(figure.cards for figure in figures) and requirement.relative_to != "peers":
        what += ". Cards are matched by UUID, so both runs need `nvidia-smi -L` or `gpus`"
    return Gap(reason, what, tuple(dict.fromkeys(n for figure in figures for n in figure.nodes)))
