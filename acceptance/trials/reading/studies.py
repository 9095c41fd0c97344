"""Runs in the detail that their pictures need, as their one reading left them."""

import json
import time
import uuid
from collections.abc import Collection, Mapping
from functools import partial

from acceptance.common.compression import decompressed
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import CachedStudy, CachedTile, Evaluation, Trial, WantedRun
from acceptance.trials.reading.kept_studies import STUDY
from acceptance.trials.reading.notes import run_keys
from acceptance.trials.reading.summaries import Summaries
from acceptance.trials.reading.waiting import leave_to_a_job
from acceptance.trials.verdicts.evaluation import summaries_of
from acceptance.trials.verdicts.index import snapshot_of
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.errors import EvidenceError
from evidence.judging import evaluation as results
from evidence.runs.record import Record
from evidence.views.pictures.review import NodeReview, of_node
from evidence.views.study import WHOLE_RUN, Study

#: Of a node's runs, only the latest are drawn together.
MOST_RUNS = 60
#: After so long, other trials' jobs have their turn.
_TURN_SECONDS = 1


def studies_of(evaluation: Evaluation, names: Collection[str], node: str) -> dict[str, Study]:
    """The node's part in each of these runs. For WHOLE_RUN, only what their nodes share."""
    snapshot = snapshot_of(evaluation, names)
    keys = _keys(snapshot)
    rows = CachedStudy.objects.filter(
        trial=evaluation.trial_id, key__in=keys, node__in=(node, WHOLE_RUN)
    )

    def kept() -> dict[tuple[str, str], CachedStudy]:
        return {(row.key, row.node): row for row in rows.all()}

    found = kept()
    if missing := {key: name for key, name in keys.items() if (key, WHOLE_RUN) not in found}:
        _read_again(evaluation.trial, snapshot, missing)
        found = kept()
    return {
        name: _study(found[key, WHOLE_RUN], found.get((key, node))) for key, name in keys.items()
    }


def sightings_of(evaluation: Evaluation, card: str) -> set[tuple[str, str]]:
    """Each run that shows this card, with the node that held it."""
    rows = CachedStudy.objects.filter(trial=evaluation.trial_id)

    def kept() -> set[tuple[str, str]]:
        showing = rows.filter(cards__contains=json.dumps(card)).values_list("key", "run", "node")
        found = list(showing)
        keys = _keys(snapshot_of(evaluation, {run for _, run, _ in found}))
        return {(run, node) for key, run, node in found if key in keys}

    if found := kept():
        return found
    snapshot = Snapshot.of(evaluation)
    studied = set(rows.filter(node=WHOLE_RUN).values_list("key", flat=True))
    missing = {key: name for key, name in _keys(snapshot).items() if key not in studied}
    _read_again(evaluation.trial, snapshot, missing)
    return kept()


def node_review(evaluation: Evaluation, result: results.Evaluation, node: str) -> NodeReview:
    """`result` need hold only the node's share of the evaluation."""
    names = [run.id for run in result.runs if node in run.nodes][-MOST_RUNS:]
    summaries, studies = summaries_of(evaluation, names), studies_of(evaluation, names, node)
    runs = [(summaries[name], studies[name]) for name in names]
    return of_node(evaluation.plan_version.plan, result, node, runs)


def read_wanted_runs(trial_id: uuid.UUID) -> None:
    """The latest first, since whoever asked for that is most likely still there."""
    waiting = WantedRun.objects.filter(trial=trial_id, error="").order_by("-id")
    until = time.monotonic() + _TURN_SECONDS
    while wanted := waiting.first():
        if time.monotonic() > until:
            jobs.enqueue("read_wanted_runs", trial_id)
            return
        try:
            _read_wanted(wanted)
        except (Refused, EvidenceError) as error:
            waiting.filter(id=wanted.id).update(error=str(error))
        else:
            wanted.delete()


def _read_wanted(wanted: WantedRun) -> None:
    """A verdict may have had it read meanwhile."""
    record = Record.model_validate({"entries": wanted.entries})
    snapshot = Snapshot(wanted.plan_version, record, {wanted.run: wanted.manifest})
    summaries = Summaries(wanted.trial, wanted.plan_version, of_baseline=wanted.of_baseline)
    studies = CachedStudy.objects.filter(trial=wanted.trial, key__in=_keys(snapshot))
    if summaries.unread(snapshot) or not (wanted.of_baseline or studies.exists()):
        summaries.read(next(snapshot.runs()), record)


def _read_again(trial: Trial, snapshot: Snapshot, names: Mapping[str, str]) -> None:
    leave_to_a_job(trial, snapshot, names)
    for run in snapshot.runs(set(names.values())):
        Summaries(trial, snapshot.plan_version).read(run, snapshot.record)


def _keys(snapshot: Snapshot) -> dict[str, str]:
    """Its runs' ids, by their reading key."""
    return {key: name for name, key in run_keys(snapshot).items()}


def _study(whole_run: CachedStudy, own: CachedStudy | None) -> Study:
    shared = STUDY.validate_json(decompressed(whole_run.study))
    if own is None or own is whole_run:
        return shared
    return STUDY.validate_json(decompressed(own.study)).joined(shared, partial(_tiles, own.id))


def _tiles(study_id: int, level: int, places: range) -> dict[int, bytes]:
    rows = CachedTile.objects.filter(study=study_id, level=level, place__in=places)
    return {place: bytes(data) for place, data in rows.values_list("place", "data")}
