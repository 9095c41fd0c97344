"""A figure inherits each doubt that overlaps it, and needs all the cards that it speaks for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evidence.admission.admitted import AdmittedRun, Readings
from evidence.cards import CARD_LABELS, Card, count_distinct
from evidence.columns import Groups, Mask, combined
from evidence.doubts import Doubt, Reason
from evidence.measuring.figures import Subject
from evidence.measuring.sample import Findings, Sample
from evidence.measuring.selection import sees_snapshots
from evidence.measuring.subjects import Subjects
from evidence.metrics import Kind, Scope, metric_named
from evidence.metrics.spellings import is_trimmed_size, same_label
from evidence.outputs import OutputKind
from evidence.plan.requirement import Requirement


def doubts_on(run: AdmittedRun, rule: Requirement) -> list[Doubt]:
    """The run's doubts that could touch this requirement."""

    def is_asked(name: str, text: str) -> bool:
        if name == "loopback":
            return rule.each == "node_pair"
        wanted = rule.where.get(name, (text,))
        return any(same_label(text, one) or is_trimmed_size(text, one) for one in wanted)

    return [
        doubt
        for doubt in run.doubts
        if doubt.bears_on(rule.metric) and (sees_snapshots(rule) or not doubt.in_snapshot)
        if all(is_asked(name, text) for name, text in doubt.labels.items())
    ]


def _overlap(sample: Sample, doubt: Doubt) -> Mask:
    rows = np.ones(len(sample), bool)
    if doubt.card:
        rows &= sample.places.test(lambda place: place.key[1] in (None, doubt.card))
    if (outputs := doubt.outputs) is not None:
        rows = rows & sample.origins.test(lambda origin: origin.output.number in outputs)
    for name in doubt.labels.keys() & sample.labels.keys():
        rows = rows & sample.labels[name].test({None, doubt.labels[name]}.__contains__)
    return rows


def inherit(sample: Sample, doubts: list[Doubt], findings: Findings) -> Iterator[Doubt]:
    """Marks the figures, and gives back each doubt that touched one, with its subjects' nodes."""
    if not doubts:
        return
    # A fleet may have a doubt for each of a thousand nodes, so each looks only at its own rows.
    places = combined(sample.places)
    sample = replace(sample, places=places.map(lambda cells: cells[0]))
    nodes = sample.places.map(lambda place: place.node)
    rows_of = {nodes[rows[0]]: rows for rows in Groups.by(nodes).each()}
    for doubt in doubts:
        if not (found := [rows_of[node] for node in (*doubt.nodes, None) if node in rows_of]):
            continue
        part = sample.take(np.concatenate(found))
        rows = _overlap(part, doubt)
        findings.mark(part, rows, is_warning=doubt.is_warning)
        if rows.any() and not doubt.is_warning:
            touched = part.subjects.take(rows.nonzero()[0]).used()
            yield replace(doubt, nodes=tuple(dict.fromkeys(n for s in touched for n in s.nodes)))


def cards_behind(sample: Sample, subjects: Subjects) -> dict[Subject, dict[str, list[Card]]]:
    """The cards that each subject's readings came from, by host, where anything names them."""
    found: dict[Subject, dict[str, list[Card]]] = defaultdict(lambda: defaultdict(list))
    outputs = sample.origins.map(lambda origin: origin.output)
    for subject, place, output in combined(sample.subjects, sample.places, outputs).values:
        if cards := [card for card in (place.card, place.src, place.dst) if card]:
            found[subject][place.node or place.stranger or ""] += cards
        elif output.kind is OutputKind.BENCHMARK:
            for host, card in output.cards:
                if host in subject.nodes or subject.node is None:
                    found[subject][host].append(card)
    run = subjects.run
    for subject in sample.subjects.used() if run.declared_cards else ():
        if subject not in found:
            found[subject][run.nodes[0]] += run.declared_cards
    return found


def with_all_cards(
    sample: Sample, subjects: Subjects, excepted: Sequence[Readings], findings: Findings
) -> Sample:
    """A figure for a node or a job cannot pass on fewer cards than the stage has."""
    rule, metric = subjects.requirement, metric_named(subjects.requirement.metric)
    chooses_cards = any(name in rule.where for name in (*CARD_LABELS, "src", "dst"))
    if rule.subjects not in ("node", "run") or rule.statistic == "count" or chooses_cards:
        return sample
    if metric.scope is Scope.NODE or metric.kind is Kind.EVENT:
        return sample
    behind = cards_behind(sample, subjects)
    if rule.excepted.keys() <= {"node", *CARD_LABELS}:
        # These cards were there, though the plan does not ask about them.
        for piece in excepted:
            for subject, place in combined(subjects.of(piece), piece.places).values:
                if subject in behind and place.card:
                    behind[subject][place.node or place.stranger or ""].append(place.card)
    if subjects.stage.per == "gpu":
        # Each run shows some of the cards. Judging counts them across runs.
        shown = {
            s: tuple(dict.fromkeys(c for cs in on.values() for c in cs)) for s, on in behind.items()
        }
        named = sample.subjects.map(lambda one: one and one._replace(cards=shown.get(one, ())))
        return replace(sample, subjects=named)
    for subject, on_hosts in behind.items():
        if not any(card.uuid or card.index for cards in on_hosts.values() for card in cards):
            continue  # a bare bus address may be any device's
        needed = subjects.gpus * len(subject.nodes)
        # A host that is no node of the run, such as a pod, counts for what it holds.
        counts = (count_distinct(cards) for cards in on_hosts.values())
        if (found := sum(min(count, subjects.gpus) for count in counts)) < needed:
            known = {host for host in on_hosts if host in subject.nodes}
            if not known and sum(len(set(cards)) for cards in on_hosts.values()) >= needed:
                continue
            what = f"its results come from {found} of the {needed} cards"
            remedy = "Add the other cards' results, or narrow the stage's `gpus_per_node`"
            findings.add(
                sample, sample.subjects.test(subject.__eq__), Reason.MISSING_SUBJECT, what, remedy
            )
    return sample
