"""The values with which a node broke a requirement, each as a sentence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from evidence.faults import events
from evidence.faults.parts import Part, Parts
from evidence.judging.by_node import NodeResult
from evidence.judging.cluster_failures import ClusterFailure
from evidence.judging.diagnosis.results import Search
from evidence.judging.evaluation import Located, RequirementResult, Row, Verdict
from evidence.measuring.counted import Counted
from evidence.plan.requirement import Requirement
from evidence.plan.wording import capital
from evidence.units import show_value
from evidence.views.pictures.review import likely_causes
from evidence.views.study import Study
from evidence.views.summary import RunSummary

#: Of one requirement. Its own page lists the rest.
_MOST_TOLD = 4
#: An address in any other event may be a switch's, a bridge's or an adapter's.
_EVENTS_OF_CARDS = ("kernel.xid", "kernel.gpu_lost", "kernel.amdgpu")


@dataclass(frozen=True)
class Sentence:
    text: str
    #: Its raw line.
    place: Located
    parts: tuple[Part, ...] = ()
    #: What is usually done about it.
    request: str = ""
    is_an_event: bool = False


@dataclass(frozen=True)
class Sharing:
    """How far values that several nodes answer for point to this one."""

    words: str
    points_here: bool = False
    #: The nodes to look at besides.
    others: Sequence[str] = ()
    is_of_a_search: bool = False
    #: The evidence shows that this node had no part in it.
    clears_it: bool = False


@dataclass(frozen=True)
class Fault:
    rule: Requirement
    #: The worst value.
    row: Row
    sentences: list[Sentence]
    #: How many more there are.
    untold: int
    #: The parts at fault, each with its first sentence, told or not.
    parts: dict[Part, Sentence]
    #: What the telemetry shows of the cause.
    causes: list[str]
    sharing: Sharing | None

    @property
    def points_here(self) -> bool:
        return self.sharing is None or self.sharing.points_here

    @property
    def request(self) -> str:
        return next((one.request for one in self.sentences if one.request), "")


class NodeFaults:
    def __init__(
        self,
        node: str,
        runs: Sequence[tuple[RunSummary, Study]],
        repairs: Sequence[datetime],
        searches: Sequence[Search] = (),
        cluster_failures: Sequence[ClusterFailure] = (),
    ) -> None:
        """`runs` are the node's own, and `repairs` the times at which it was repaired."""
        self._node, self._parts = node, Parts(node, runs, repairs)
        self._searches, self._cluster_failures = searches, cluster_failures
        self._summaries = {summary.run.id: summary for summary, _ in runs}
        self._studies = {study.run: study for _, study in runs}

    def of(self, rule: Requirement, result: RequirementResult, own: NodeResult) -> Fault | None:
        """The values that give the node its verdict, if that is a failure or a warning."""
        telling = {Verdict.FAIL: result.failed, Verdict.WARN: result.warned}
        rows = self._own(telling.get(own.verdict, ()))
        if not rows:
            return None
        rows.sort(key=lambda row: (row != own.row, row.kind != "value"))
        sentences = list({one.text: one for row in rows for one in self.told(rule, row)}.values())
        summary = self._summaries.get(rows[0].run or "")
        seen = likely_causes(rows[0], summary) if summary and len(rows[0].nodes) == 1 else []
        return Fault(
            rule,
            rows[0],
            sentences[:_MOST_TOLD],
            max(len(sentences) - _MOST_TOLD, 0),
            _blamed(sentences),
            [f"{one.text} {one.meaning}" for one in seen if one.kind != "power_cap"],
            self._sharing(rule, result, rows),
        )

    def told(self, rule: Requirement, row: Row) -> Iterator[Sentence]:
        """A count of events has a sentence for each kind of event."""
        study = self._studies.get(row.run or "")
        is_too_many = row.kind == "value" and not rule.needs_some
        counted = [
            one
            for one in (study.counted.get(rule.id, ()) if study and is_too_many else ())
            if one.nodes == row.nodes
            if all(one.labels.get(name, text) == text for name, text in row.labels.items())
            if row.gpu is None or (one.card and one.card.key == row.gpu)
        ]
        yield from (self._of_an_event(rule, row, one) for one in counted)
        if not counted:
            yield self._of_a_value(rule, row)

    def _own(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if self._node in row.nodes]

    def _of_an_event(self, rule: Requirement, row: Row, event: Counted) -> Sentence:
        card, part = event.card, None
        if row.nodes == (self._node,):
            labels = event.labels | ({"bus_id": card.bus_id} if card and card.bus_id else {})
            part = self._parts.labelled(rule.metric, labels, row.run)
            if card and not part:
                part = self._parts.card(card.uuid or card.bus_id or card.key, row.run)
                is_known = part.uuid or card.index or rule.metric in _EVENTS_OF_CARDS
                part = part if is_known else Part(f"Device {card.key}")
        text, request = events.in_words(rule.metric, event, part.name if part else "")
        place = Located(run=row.run, **vars(event.source))
        return Sentence(text, place, (part,) if part else (), request, is_an_event=True)

    def _of_a_value(self, rule: Requirement, row: Row) -> Sentence:
        value, parts = show_value(row.value, row.unit), self._parts_of(rule, row)
        detail = f" ({row.detail})" if row.detail else ""
        if row.kind == "spread":
            return Sentence(f"The results differ by {value}, {row.detail}.", row, parts)
        if row.kind == "across":
            return Sentence(f"Over all nodes together, the result is {value}{detail}.", row)
        if not row.run:
            return Sentence(f"The answer that the parties signed is {value}.", row)
        if len(parts) == 2:
            subject = f"The link from {parts[0].name.lower()} to {parts[1].name.lower()}"
        elif rule.subjects == "node_pair" and row.src and row.dst:
            subject = f"The link from {row.src} to {row.dst}"
        elif len(row.nodes) > 1:
            subject = f"The test of {len(row.nodes):,} nodes together"
        else:
            subject = parts[0].name if parts else "The node"
        split = ", ".join(
            f"{name.replace('_', ' ')} {row.labels[name]}"
            for name in rule.by
            if row.labels.get(name) and row.labels[name] not in subject.split()
        )
        if parts and len(parts) == 1:
            detail = _without_the_part(row)
        if rule.statistic == "count":
            said = f"has a count of {value}"
        elif rule.statistic == "increase":
            said = f"counted {value} more during the run"
        elif isinstance(row.value, str):
            said = f"reported “{row.value[:200]}”"
        else:
            said = f"measured {value}"
        where = f", at {split}" if split else ""
        return Sentence(f"{capital(subject)} {said}{detail}{where}.", row, parts)

    def _parts_of(self, rule: Requirement, row: Row) -> tuple[Part, ...]:
        if row.node != self._node or row.kind == "across":
            return ()
        is_a_pair = rule.subjects == "gpu_pair"
        names = (row.src, row.dst) if is_a_pair else (row.gpu or row.labels.get("gpu"),)
        if cards := [self._parts.card(name, row.run) for name in names if name]:
            return tuple(cards)
        part = self._parts.labelled(rule.metric, row.labels, row.run)
        return (part,) if part else ()

    def _sharing(
        self, rule: Requirement, result: RequirementResult, rows: Sequence[Row]
    ) -> Sharing | None:
        if any(len(row.nodes) == 1 for row in rows):
            return None
        if rule.subjects == "node_pair" and (pairs := [r for r in rows if r.kind == "value"]):
            return self._of_pairs(result, pairs)
        stages = {row.stage for row in rows}
        joint = [
            f for f in self._cluster_failures if rule.id in f.requirements and f.stage in stages
        ]
        if own := next((one for one in joint if self._node in one.interrupted), None):
            return Sharing(own.about(self._node), points_here=True)
        if joint:
            return Sharing(joint[0].about(self._node), others=joint[0].interrupted, clears_it=True)
        for search in (one for one in self._searches[::-1] if rule.id in one.requirements):
            is_here = self._node in search.bad_nodes
            others = [] if is_here else search.bad_nodes
            words, is_clear = search.about(self._node), search.clears(self._node)
            return Sharing(words, is_here, others, is_of_a_search=True, clears_it=is_clear)
        lowest = [row.node for row in rows if row.kind == "spread" and row.node]
        if not lowest:
            return Sharing("All of these nodes answer for it. It does not show which is at fault.")
        lead = "All the nodes that are compared answer for it."
        if self._node in lowest:
            return Sharing(f"{lead} This one is the lowest.", points_here=True)
        return Sharing(f"{lead} Another is the lowest.", others=list(dict.fromkeys(lowest)))

    def _of_pairs(self, result: RequirementResult, bad: Sequence[Row]) -> Sharing:
        def partners(rows: Sequence[Row]) -> list[str]:
            return list(dict.fromkeys(n for row in rows for n in row.nodes if n != self._node))

        others = partners(bad)
        tested = len(partners([row for row in self._own(result.values) if row.kind == "value"]))
        if tested == 1:
            words = "It was tested with one node only, so either end may be at fault."
            return Sharing(words, points_here=True, others=others)
        if len(others) == tested:
            words = f"It falls short with all {tested} nodes that it was tested with"
            return Sharing(f"{words}, which points to this node.", points_here=True)
        words = f"It falls short with {len(others)} of the {tested} nodes it was tested with"
        words += ", so the fault may lie at the other end or in between."
        return Sharing(words, others=others)


def _without_the_part(row: Row) -> str:
    """A row's detail opens with the labels of its part, which the sentence has named already."""
    first, _, rest = row.detail.partition("; ")
    named = {f"{'card' if name == 'gpu' else name} {text}" for name, text in row.labels.items()}
    naming = ("device ", "port ", "interface ", "serial ", "card ", "slot ", "sensor ")
    kept = [one for one in first.split(", ") if not (one in named and one.startswith(naming))]
    detail = "; ".join(filter(None, (", ".join(kept), rest)))
    return f" ({detail})" if detail else ""


def _blamed(sentences: Sequence[Sentence]) -> dict[Part, Sentence]:
    """Of a bad link's two cards, the one that is in more bad links, or else both."""
    counts = Counter(part for one in sentences for part in one.parts)
    blamed: dict[Part, Sentence] = {}
    for sentence in sentences:
        for part in sentence.parts:
            if counts[part] == max(counts[end] for end in sentence.parts):
                blamed.setdefault(part, sentence)
    return blamed
