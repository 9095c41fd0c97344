"""Ties each card's UUID and serial number to the runs, findings and repairs in the audit trail."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from django.db import transaction

from acceptance.audit import services as audit
from acceptance.audit import topics
from acceptance.audit.models import Event
from acceptance.common.database import in_batches
from acceptance.review.models import Finding
from acceptance.trials.inventories import looks_of
from acceptance.trials.models import Evaluation, Trial
from acceptance.trials.reading.notes import Notes, run_keys
from acceptance.trials.services.trials import locked_trial
from acceptance.trials.verdicts.parts import outline_of, problems_of
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.documents.canonical import digest
from evidence.judging.evaluation import RequirementResult
from evidence.serials.inventory import Look

#: Each part's node, UUID and serial number, the last two in lower case or empty.
_Named = tuple[tuple[str, str, str], ...]
_NAMED = Notes[_Named]("names", _Named)


class _Index:
    def __init__(self, runs: Mapping[str, _Named]) -> None:
        self.of_parts: dict[str, set[str]] = defaultdict(set)
        #: Each UUID or serial number, with all that name the same card.
        self._cards: dict[str, set[str]] = {}
        # Most runs of a node name just what its others do.
        distinct = dict.fromkeys(runs.values())
        for node, card, serial in (part for named in distinct for part in named):
            names = {card, serial} - {""}
            self.of_parts[topics.of_parts(node)] |= names
            if card:
                own = self._cards.setdefault(card, set())
                own |= names
                self._cards |= dict.fromkeys(names, own)
        widened = {named: self._with_other_names(named) for named in distinct}
        self.of_runs: dict[str, set[str]] = defaultdict(set)
        for run, named in runs.items():
            self.of_runs[topics.of_run(run)] |= widened[named]

    def _with_other_names(self, named: _Named) -> set[str]:
        """An upload that names only a card's UUID is also found by the serial that another gave."""
        own = {name for _, *names in named for name in names if name}
        return own | self.cards_in(own)

    def cards_in(self, texts: Iterable[str | None]) -> set[str]:
        words = (word for text in texts for word in re.findall(r"[\w-]+", (text or "").casefold()))
        return {name for word in words for name in self._cards.get(word, ())}


def index_cards(trial_id: uuid.UUID) -> None:
    trial = Trial.objects.get(id=trial_id)
    if (evaluation := trial.evaluation) is None:
        return
    index = _Index(_named_in_runs(evaluation))
    found, problems = index.of_runs, problems_of(evaluation)
    for finding in trial.findings.iterator(5):
        own = problems.requirements if finding.evaluation_id == evaluation.id else ()
        found[topics.of_finding(finding.number)] = index.cards_in(_words_of(finding, own))
    announced = Event.objects.filter(chain=trial_id, action="card.replaced")
    known = set(announced.values_list("about", flat=True))
    for change in (one for one in outline_of(evaluation).changes if one.what == "cards"):
        for node, run in change.first_runs.items():
            found[topics.of_run(run)] |= index.cards_in([change.before])
            about = digest({"node": node, "before": change.before, "after": change.after})
            if about not in known:
                _announce(trial_id, about, node, run, before=change.before, after=change.after)
    _identify(trial_id, found | index.of_parts)
    if trial.parent_id:
        # A scheduled trial's own trail holds the maintenance of the cards that its rounds see.
        _identify(trial.parent_id, index.of_parts)


def _named_in_runs(evaluation: Evaluation) -> dict[str, _Named]:
    keys = dict(sorted(run_keys(Snapshot.of(evaluation)).items()))

    def note(runs: list[str]) -> Iterator[tuple[str, _Named]]:
        looks = looks_of(evaluation, {run: keys[run] for run in runs})
        return ((run, _named_in(look)) for run, look in looks)

    found = _NAMED.of(evaluation.trial_id, keys, note)
    _NAMED.forget_all_but(evaluation.trial_id, keys.values())
    return found


def _named_in(look: Look) -> _Named:
    with_serials = [(one.node, one.card and one.card.uuid, one.text) for one in look.serials]
    told = {(node, card) for node, card, _ in with_serials}
    cards = ((node, card.uuid) for node, own in look.cards.items() for card in own)
    parts = [*((*one, "") for one in cards if one not in told), *with_serials]
    return tuple((node, (card or "").casefold(), serial.casefold()) for node, card, serial in parts)


def _identify(trial_id: uuid.UUID, found: Mapping[str, set[str]]) -> None:
    for some in in_batches(topics.with_new_names(trial_id, found), 200):
        with transaction.atomic():
            topics.identify(locked_trial(trial_id).id, {topic: found[topic] for topic in some})


def _words_of(finding: Finding, results: Iterable[RequirementResult]) -> Iterator[str | None]:
    yield from (finding.title, finding.summary)
    for particular in finding.particulars:
        yield from (particular["card"], *particular.get("event_cards", ()))
    if finding.kind == Finding.Kind.FAILURE:
        own = (one for one in results if one.id == finding.requirement_id)
        yield from (end for one in own for row in one.failed for end in (row.gpu, row.src, row.dst))


@transaction.atomic
def _announce(trial_id: uuid.UUID, about: str, node: str, run: str, **change: str) -> None:
    locked_trial(trial_id)
    if not Event.objects.filter(chain=trial_id, action="card.replaced", about=about).exists():
        words = f"Run {run} is the first to show other cards in {node}."
        audit.append(trial_id, "card.replaced", None, words, about, run=run, nodes=[node], **change)
