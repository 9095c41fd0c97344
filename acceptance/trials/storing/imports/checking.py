"""The first step of an import. It finds all that could refuse a run before any is registered."""

from collections.abc import Collection, Sequence

from django.db.models import F

from acceptance.accounts.actors import Actor
from acceptance.accounts.models import Role
from acceptance.common import blobs, clock
from acceptance.common.errors import Refused
from acceptance.jobs import services as jobs
from acceptance.trials.models import Import, Run, Wrapping
from acceptance.trials.services.rounds import runs_with_rounds
from acceptance.trials.storing import files, runs, uploads
from acceptance.trials.storing.embargoes import version_for_runs
from acceptance.trials.storing.files import Upload
from acceptance.trials.storing.imports import services
from acceptance.trials.storing.imports.effects import Effects
from acceptance.trials.storing.imports.unpacking import MOST_PROBLEMS, Folders, read_folders
from acceptance.trials.storing.misfiling import RunWithFiles, digest_of, questions_about_all
from evidence.documents.model import read_document
from evidence.errors import EvidenceError, InvalidDocument
from evidence.hosts import name_some
from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription

#: The trial waits for the import, so one that keeps failing or killing its worker must end.
MOST_ATTEMPTS = 5


def check(one: Import) -> None:
    """Leaves it refused, asking or registering."""
    try:
        if one.attempts >= MOST_ATTEMPTS:
            trouble = jobs.trouble_with(one.id)
            raise Refused(f"The portal tried {MOST_ATTEMPTS} times to unpack it. {trouble}")
        Import.objects.filter(id=one.id).update(attempts=F("attempts") + 1)
        _check(one)
    except (Refused, EvidenceError) as refusal:
        lines = str(refusal).splitlines()[:MOST_PROBLEMS]
        services.move_on(one, Import.State.REFUSED, remarks=lines)


def check_new_run(plan: Plan, description: RunDescription, own: Sequence[Upload]) -> None:
    runs.check_new(plan, description)
    files.check_paths(description.id, own)


def registering(
    reported: Sequence[RunWithFiles], unchanged: Collection[str] = ()
) -> dict[str, object]:
    """The columns of an import whose runs have passed their checks."""
    return {
        "listing": services.store_listing(reported),
        "imported": name_some([run.id for run, _ in reported if run.id not in unchanged]),
        "step": "Registering the runs",
        "step_started_at": clock.now(),
        "done": 0,
        "total": len(reported),
    }


def _check(one: Import) -> None:
    actor, sent = services.sender_of(one), services.uploads_of(one)
    if (version := version_for_runs(one.trial)) is None:
        raise Refused(runs.NO_PLAN)
    unpacking = services.Step(one, "Unpacking the files", sum(file.blob.size for file in sent))
    folders = read_folders(sent, unpacking.reach)
    known = dict(runs_with_rounds(one.trial).values_list("name", "id"))
    reported, effects = _checked(one, actor, version.plan, folders, known)
    questions = questions_about_all(version, [run for run in reported if run[0].id not in known])
    if questions and digest_of(questions) != one.answered:
        services.move_on(one, Import.State.ASKING, remarks=questions)
        return
    members = actor.organisation.memberships.filter(user=actor.user).exclude(role=Role.VIEWER)
    if not members.exists():
        raise Refused(f"{actor.name}, who sent it, is no longer one of your engineers.")
    columns = registering(reported, set(effects.unchanged))
    kept = [Wrapping(trial=one.trial, sha256=sha256) for sha256 in sorted(folders.wrappings)]
    for start in range(0, len(kept), 400):
        Wrapping.objects.bulk_create(kept[start : start + 400], ignore_conflicts=True)
    remarks = [*folders.remarks, *effects.remarks()]
    services.move_on(one, Import.State.REGISTERING, remarks=remarks, **columns)


def _checked(
    one: Import, actor: Actor, plan: Plan, folders: Folders, known: dict[str, int]
) -> tuple[list[RunWithFiles], Effects]:
    """Several problems are told at once, since each attempt may cost a long upload."""
    step = services.Step(one, "Checking the runs", len(folders.runs))
    by_id: dict[str, RunWithFiles] = {}
    problems: dict[str, None] = {}
    effects = Effects()
    for number, (source, own) in enumerate(folders.runs):
        step.reach(number)
        try:
            description, both = _joined(by_id, _description(source), own)
            if description.id in known:
                run = Run.objects.get(id=known[description.id])
                effects.note(run, description, uploads.check_report(actor, run, description, both))
            else:
                check_new_run(plan, description, both)
            by_id[description.id] = description, both
        except (Refused, EvidenceError) as problem:
            words = str(problem)
            problems[words if words.startswith(source.path) else f"{source.path}: {words}"] = None
        if len(problems) == MOST_PROBLEMS:
            break
    if problems:
        raise Refused("\n".join(problems))
    return list(by_id.values()), effects


def _joined(
    by_id: dict[str, RunWithFiles], description: RunDescription, own: list[Upload]
) -> RunWithFiles:
    """Two folders of the same run are one run, as if they had come one after the other."""
    if description.id not in by_id:
        return description, own
    first, earlier = by_id[description.id]
    runs.check_same(first, description, "in this import")
    return description if first.status == "running" else first, [*earlier, *own]


def _description(upload: Upload) -> RunDescription:
    stored = blobs.verified_path(upload.blob.sha256)
    try:
        return read_document(RunDescription, stored)
    except InvalidDocument as error:
        raise Refused(str(error).replace(str(stored), upload.path)) from None
