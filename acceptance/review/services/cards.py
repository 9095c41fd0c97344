"""Ties each card's UUID and serial number to the runs, findings and repairs in the audit trail."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator

from django.db import transaction

from acceptance.audit import services as audit
from acceptance.audit import topics
from acceptance.audit.models import Event
from acceptance.review.models import Finding
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.evaluation import summaries_of
from evidence.documents.canonical import digest


class _Index:
    def __init__(self, evaluation: Evaluation) -> None:
        self.of_runs: dict[str, set[str]] = defaultdict(set)
        self.of_parts: dict[str, set[str]] = defaultdict(set)
        #: Each UUID or serial number in lower case, with all that name the same card.
        self._cards: dict[str, set[str]] = {}
        for name, run in summaries_of(evaluation).items():
            seen = [(node, card.uuid, None) for node, own in run.cards.items() for card in own]
            serials = (fact for fact in run.facts if fact.metric.endswith(".serial"))
            for node, card, serial in (
                *seen,
                *(
                    (fact.node, fact.card.uuid if fact.card else None, fact.text)
                    for fact in serials
                ),
            ):
                self._add(name, node, {one.casefold() for one in (card, serial) if one}, card)

    def _add(self, run: str, node: str, names: set[str], card: str | None) -> None:
        self.of_runs[topics.of_run(run)] |= names
        self.of_parts[topics.of_parts(node)] |= names
        if card:
            own = self._cards.setdefault(card.casefold(), set())
            own |= names
            self._cards |= dict.fromkeys(names, own)

    def cards_in(self, texts: Iterable[str | None]) -> set[str]:
        words = (word for text in texts for word in re.findall(r"[\w-]+", (text or "").casefold()))
        return {name for word in words for name in self._cards.get(word, ())}


def index_cards(trial_id: uuid.UUID) -> None:
    trial = Trial.objects.get(id=trial_id)
    if (evaluation := trial.evaluation) is None:
        return
    index = _Index(evaluation)
    # An upload that names only a card's UUID is also found by the serial that another gave it.
    found = {topic: own | index.cards_in(own) for topic, own in index.of_runs.items()}
    for finding in trial.findings.all():
        found[topics.of_finding(finding.number)] = index.cards_in(_words_of(finding, evaluation))
    replacements = [one for one in evaluation.result.changes if one.what == "cards"]
    with transaction.atomic():
        locked_trial(trial_id)
        for change in replacements:
            for node, run in change.first_runs.items():
                found.setdefault(topics.of_run(run), set()).update(index.cards_in([change.before]))
                _announce(trial, node, run, before=change.before, after=change.after)
        topics.identify(trial.id, found | index.of_parts)
    if trial.parent_id:
        # A scheduled trial's own trail holds the maintenance of the cards that its rounds see.
        with transaction.atomic():
            topics.identify(locked_trial(trial.parent_id).id, index.of_parts)


def _words_of(finding: Finding, evaluation: Evaluation) -> Iterator[str | None]:
    yield from (finding.title, finding.summary)
    for particular in finding.particulars:
        yield from (particular["card"], *particular.get("event_cards", ()))
    if finding.kind == Finding.Kind.FAILURE and finding.evaluation_id == evaluation.id:
        own = (one for one in evaluation.result.requirements if one.id == finding.requirement_id)
        yield from (end for one in own for row in one.failed for end in (row.gpu, row.src, row.dst))


def _announce(trial: Trial, node: str, run: str, **change: str) -> None:
    about = digest({"node": node, **change})
    if not Event.objects.filter(chain=trial.id, action="card.replaced", about=about).exists():
        words = f"Run {run} is the first to show other cards in {node}."
        audit.append(trial.id, "card.replaced", None, words, about, run=run, nodes=[node], **change)
