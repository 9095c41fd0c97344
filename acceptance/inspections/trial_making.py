"""The job that makes an inspection a trial. Its runs are checked first, and then imported."""

import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

from django.core.exceptions import PermissionDenied
from django.db import transaction

from acceptance.accounts.actors import as_member
from acceptance.accounts.models import Organisation
from acceptance.common import blobs
from acceptance.common.errors import Refused
from acceptance.inspections.models import Inspection
from acceptance.inspections.services import record
from acceptance.inspections.workplace import Overtaken, Progress, inspected
from acceptance.trials.models import Import, Side
from acceptance.trials.services import plans, trials
from acceptance.trials.services.comments import comment
from acceptance.trials.storing.files import Upload
from acceptance.trials.storing.imports import checking
from acceptance.trials.storing.imports import services as imports
from evidence.documents.tree import dump_tree
from evidence.errors import EvidenceError
from evidence.hosts import name_some
from evidence.inspection import Inspected
from evidence.inspection.delivery import Delivery, PlacedBy
from evidence.runs.description import RunDescription

Runs = list[tuple[RunDescription, list[Upload]]]
_LOOSE = "A file that was sent outside an archive counts as modified when it reached the portal."


def make_trial(inspection_id: uuid.UUID) -> None:
    inspection = Inspection.objects.filter(id=inspection_id).first()
    if inspection is None or inspection.trial_request is None:
        return
    progress = Progress(inspection)
    try:
        with suppress(Overtaken), inspected(inspection, progress) as result:
            runs = _stored_runs(inspection, result, progress)
            _start_trial(progress, result, checking.registering(runs))
    except (Refused, EvidenceError, PermissionDenied) as refusal:
        with transaction.atomic():
            asked = progress.unchanged.filter(trial=None)
            if asked.update(trial_request=None, trial_refusal=str(refusal), progress=""):
                words = f"Made no trial of {inspection}. {refusal}"
                record(inspection, "trial_refused", None, words)


def _stored_runs(inspection: Inspection, result: Inspected, progress: Progress) -> Runs:
    """Raises Refused for a run that a trial would not take."""
    runs = []
    with blobs.Storing() as storing:
        # Equal files of an archive lie on disk once.
        @cache
        def stored(file: Path) -> blobs.Blob:
            with file.open("rb") as content:
                return storing.add(content, file.name)

        for number, run in enumerate(result.delivery.runs):
            progress(f"Storing the runs: {number:,} of {len(result.delivery.runs):,}")
            files = [Upload(path, stored(file)) for path, file in run.files.items()]
            description = run.description
            origins = (result.delivery.origins[description.id, path] for path in run.files)
            if any(origin in inspection.uploads for origin in origins):
                note = f"{description.note} {_LOOSE}"
                description = description.model_copy(update={"note": note})
            checking.check_new_run(result.plan, description, files)
            runs.append((description, files))
    return runs


@transaction.atomic
def _start_trial(progress: Progress, result: Inspected, to_import: dict[str, object]) -> None:
    inspection = progress.unchanged.select_for_update(no_key=True).first()
    if inspection is None or (asked := inspection.trial_request) is None:
        return
    membership = inspection.organisation.memberships.filter(user=asked["user"]).first()
    if membership is None:
        raise Refused(f"The person who asked for it has left {inspection.organisation}.")
    member = as_member(membership)
    partner = asked["partner"] and Organisation.objects.get(id=asked["partner"])
    trial, actor = trials.start_trial(
        member, asked["title"], Side(asked["side"]), partner, alone_with=asked["alone_with"]
    )
    description_of_plan = _with_what_is_left_out(result, inspection.organisation)
    document = result.plan.as_written() | {"title": trial.title, "description": description_of_plan}
    plans.propose_plan(actor, dump_tree(document), after=0)
    imports.begin(trial, actor, state=Import.State.REGISTERING, **to_import)
    if caveats := _caveats(result.delivery):
        comment(actor, "plan", "\n".join(["This trial was made from an inspection.", *caveats]))
    inspection.trial, inspection.trial_request, inspection.progress = trial, None, ""
    inspection.save()
    words = f"Made {inspection} the trial {trial}."
    record(inspection, "became_trial", member, words, trial=str(trial.id))


def _with_what_is_left_out(result: Inspected, inspector: Organisation) -> str:
    """Both parties sign the plan's description, and the report's first page prints it."""
    faults = [f"{sign.file} ({sign.text})" for sign in result.answer.faults_of_no_node]
    left_out = f"{inspector} left out, as no server's, a fault in {name_some(faults, 10)}."
    sentences = [result.plan.description, *result.answer.not_shown[:1]]
    return " ".join([left_out, *sentences] if faults else sentences)


def _caveats(delivery: Delivery) -> list[str]:
    """What both parties should know before they admit these runs, and no run shows."""
    lists = {
        "Left out, as they are placed on no server": [
            file.path for file in delivery.files if file.formats and not file.nodes
        ],
        "Placed on their servers by a person": [
            file.path for file in delivery.files if file.nodes and file.placed_by is PlacedBy.PERSON
        ],
        "Another node's, altered or damaged": sorted(
            {doubt.source.file for doubt in delivery.doubts if doubt.source and doubt.source.file}
        ),
    }
    return [f"{words}: {name_some(paths, 20)}." for words, paths in lists.items() if paths]
