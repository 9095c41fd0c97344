"""What people ask of an inspection. Workers do the work, in `inspecting` and `trial_making`."""

import uuid
from collections.abc import Sequence
from pathlib import PurePosixPath

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Organisation, Role
from acceptance.audit import services as audit
from acceptance.common.database import in_turn
from acceptance.common.errors import Refused
from acceptance.inspections.models import InspectedFile, Inspection
from acceptance.jobs import services as jobs
from acceptance.jobs.models import Job
from acceptance.trials.models import Side
from acceptance.trials.services.trials import check_parties
from acceptance.trials.storing.files import Upload, clean_path
from evidence.documents.canonical import digest, sha256_text
from evidence.hosts import name_some
from evidence.runs.folder import is_litter

#: Rows of one transaction, so that nobody waits long for SQLite.
BATCH = 2000


def key_of(path: str) -> str:
    return sha256_text(path)[:16]


def file_at(inspection: Inspection, path: str) -> InspectedFile:
    """A sheet's path leads to its workbook."""
    for own in (path, path.rpartition("/")[0]):
        for file in inspection.files.filter(key=key_of(own), path=own).order_by():
            return file
    raise Http404("The inspection has no such file.")


@transaction.atomic
def start(member: Actor, uploads: Sequence[Upload]) -> tuple[Inspection, bool]:
    """The inspection, and whether it is new. The same files lead to the same one."""
    member.require(Role.ENGINEER)
    hashes = _by_path(uploads)
    inspection, is_new = Inspection.objects.select_for_update().get_or_create(
        organisation=member.organisation,
        digest=digest(hashes),
        defaults={"title": _title(list(hashes)), "created_by": member.user, "uploads": hashes},
    )
    if is_new:
        record(inspection, "started", member, f"Asked to inspect {inspection}.", files=hashes)
        jobs.enqueue("inspect_delivery", inspection.id)
    elif inspection.refusal:
        _inspect_again(inspection)
    return inspection, is_new


@transaction.atomic
def correct(member: Actor, inspection_id: uuid.UUID, path: str, node: str | None) -> None:
    """Says which node a file belongs to, or that it belongs to none."""
    inspection = _lock_to_change(member, inspection_id)
    before = name_some(file_at(inspection, path).delivered.nodes) or None
    if inspection.corrections.get(path, "") == node:
        return
    inspection.corrections[path] = node
    words = f"Said that {path} of {inspection} belongs to {node or 'no node'}."
    record(inspection, "corrected", member, words, before=before, after=node)
    _inspect_again(inspection)


@transaction.atomic
def take_back(member: Actor, inspection_id: uuid.UUID, path: str) -> None:
    inspection = _lock_to_change(member, inspection_id)
    if path in inspection.corrections:
        before = inspection.corrections.pop(path)
        words = f"Took back the correction of {path} of {inspection}."
        record(inspection, "corrected", member, words, before=before)
        _inspect_again(inspection)


def obstacle_to_trial(inspection: Inspection) -> str:
    """A trial has no place for a fault that is no node's, and would pass without it."""
    answer = inspection.answer
    unplaced = {sign.file or "" for sign in answer.faults_of_no_node}
    if faulty := unplaced - inspection.corrections.keys():
        return (
            f"The fault in {name_some(sorted(faulty), 3)} is placed on no server, so a trial would "
            "not see it. First say which server it belongs to, or that it belongs to none."
        )
    return "" if answer.nodes else "No file is placed on a server, so there is nothing to judge."


@transaction.atomic
def ask_for_trial(
    member: Actor,
    inspection_id: uuid.UUID,
    *,
    seen: int,
    title: str,
    side: Side,
    partner: Organisation | None = None,
    alone_with: str = "",
) -> None:
    """`seen` is the revision that the person was shown. Asking again changes nothing."""
    inspection = _lock(member, inspection_id)
    if inspection.is_fixed:
        return
    if not inspection.is_answered or inspection.revision != seen:
        raise Refused("The inspection has changed meanwhile. Go back and read its answer first.")
    if obstacle := obstacle_to_trial(inspection):
        raise Refused(obstacle)
    check_parties(member, side, partner, alone_with)
    inspection.trial_request = {
        "user": str(member.id),
        "title": title,
        "side": side.value,
        "partner": partner and str(partner.id),
        "alone_with": alone_with,
    }
    inspection.trial_refusal = inspection.progress = ""
    inspection.save()
    words = f"Asked to make {inspection} the trial {title}, whose other party sees its files."
    record(inspection, "trial_asked", member, words)
    jobs.enqueue("make_trial", inspection.id)


def delete(member: Actor, inspection_id: uuid.UUID) -> None:
    """Its trial stays. The sweep takes the stored files that nothing else names."""
    member.require(Role.ENGINEER)
    own = InspectedFile.objects.filter(inspection__organisation=member.organisation)
    forget(own.filter(inspection=inspection_id))
    with transaction.atomic():
        inspection = _lock(member, inspection_id)
        record(inspection, "deleted", member, f"Deleted the inspection {inspection}.")
        Job.objects.filter(subject=inspection.id).delete()
        inspection.delete()


def forget(files: QuerySet[InspectedFile]) -> None:
    """A large delivery has hundreds of thousands."""
    some = InspectedFile.objects.filter(id__in=files.order_by().values("id")[:BATCH])
    while files.exists():
        with in_turn():
            some.delete()


def record(inspection: Inspection, what: str, by: Actor | None, words: str, **data: object) -> None:
    """In the organisation's own trail, which no other party reads."""
    action, about = f"inspection.{what}", str(inspection.id)
    audit.append(inspection.organisation_id, action, by, words, about, inspection=about, **data)


def _lock(member: Actor, inspection_id: uuid.UUID) -> Inspection:
    member.require(Role.ENGINEER)
    own = member.organisation.inspections.select_for_update(no_key=True)
    if inspection := own.filter(id=inspection_id).first():
        return inspection
    raise Http404("The inspection has been deleted.")


def _lock_to_change(member: Actor, inspection_id: uuid.UUID) -> Inspection:
    inspection = _lock(member, inspection_id)
    if inspection.is_fixed:
        raise Refused("This inspection has become a trial. Refile the run there.")
    return inspection


def _inspect_again(inspection: Inspection) -> None:
    inspection.revision += 1
    inspection.progress = inspection.refusal = ""
    inspection.save()
    jobs.enqueue("inspect_delivery", inspection.id)


def _by_path(uploads: Sequence[Upload]) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for upload in (one for one in uploads if not is_litter(one.path)):
        path = clean_path(upload.path)
        if hashes.setdefault(path, upload.blob.sha256) != upload.blob.sha256:
            raise Refused(f"Two files are named {path}. Drag in their folders, or zip those.")
    if not hashes:
        raise Refused(
            "These are only a file manager's own files, such as .DS_Store. Send the tools' output."
        )
    folders = {str(folder) for path in hashes for folder in PurePosixPath(path).parents}
    if both := sorted(folders & hashes.keys()):
        raise Refused(f"{both[0]} is both a file and a folder. Rename one of them.")
    return hashes


def _title(paths: list[str]) -> str:
    """The archive or folder that was sent, or else the first few files."""
    return name_some(sorted({path.partition("/")[0] for path in paths}), 3)[:200]
