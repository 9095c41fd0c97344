"""Each node's share of a trial's latest evaluation. Of a fleet, the whole is slow to read."""

from django.conf import settings
from django.db import transaction
from pydantic import BaseModel

from acceptance.fleet.models import CachedShare
from acceptance.trials.models import Evaluation
from acceptance.trials.services.trials import locked_trial
from evidence.judging import evaluation as results
from evidence.views.node_shares import EVERYONE, Share, of_one_node, shares_of

#: No node has a space for its name.
_OUTLINE = " "


class Outline(BaseModel):
    """What the list of nodes needs beside their verdicts."""

    #: For each node that has a run, the most cards that one which counts has identified.
    cards: dict[str, int]
    changes: tuple[results.Change, ...]


def outline_of(evaluation: Evaluation) -> Outline:
    return Outline.model_validate_json(_read(evaluation)[_OUTLINE])


def result_for(evaluation: Evaluation, node: str) -> results.Evaluation:
    texts = _read(evaluation, node, EVERYONE)
    own, common = (Share.model_validate_json(texts.get(name, "{}")) for name in (node, EVERYONE))
    changes = Outline.model_validate_json(texts[_OUTLINE]).changes
    brief = evaluation.brief.model_copy(
        update={"changes": tuple(one for one in changes if node in one.first_runs)}
    )
    return of_one_node(brief, node, own, common)


def keep_shares(evaluation: Evaluation) -> dict[str, str]:
    result = evaluation.result
    cards: dict[str, int] = {}
    for run in result.runs:
        for node in run.nodes:
            identified = len(run.cards.get(node, ())) if run.counted else 0
            cards[node] = max(cards.get(node, 0), identified)
    parts = {**shares_of(result), _OUTLINE: Outline(cards=cards, changes=result.changes)}
    texts = {name: part.model_dump_json(exclude_defaults=True) for name, part in parts.items()}
    place = {"trial_id": evaluation.trial_id, "key": _key(evaluation)}
    with transaction.atomic():
        if locked_trial(evaluation.trial_id).evaluation_id == evaluation.id:
            CachedShare.objects.filter(trial=evaluation.trial_id).delete()
            rows = (CachedShare(**place, node=name, share=text) for name, text in texts.items())
            CachedShare.objects.bulk_create(rows, 100)
    return texts


def _read(evaluation: Evaluation, *names: str) -> dict[str, str]:
    """Where none are kept yet, they are made now."""
    rows = CachedShare.objects.filter(trial=evaluation.trial_id, key=_key(evaluation))
    texts = dict(rows.filter(node__in=(*names, _OUTLINE)).values_list("node", "share"))
    return texts or keep_shares(evaluation)


def _key(evaluation: Evaluation) -> str:
    return f"{evaluation.digest} {settings.VERSION}"
