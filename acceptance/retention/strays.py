"""Removes uploads that never joined a trial, such as the files of an abandoned form."""

from django.core.files.storage import default_storage
from django.db.models import Min

from acceptance.audit.models import Event
from acceptance.backup.references import named_files
from acceptance.common import blobs, clock, storage
from acceptance.retention.removal import GRACE
from acceptance.trials.models import Tombstone
from acceptance.trials.storing import examining, transfers


def remove_strays() -> None:
    """Each is set aside first, in case a trial was being given the same bytes."""
    transfers.remove_abandoned()
    examining.forget_old_examinations()
    storage.remove_unfinished(before=clock.now() - GRACE)
    # Older files are another database's, to which this storage once belonged.
    if (founded := Event.objects.aggregate(at=Min("at"))["at"]) is None:
        return
    stored, now = list(storage.names_in()), clock.now()
    needed = {sha256 for sha256, *_ in named_files()}
    leaving = Tombstone.objects.exclude(files=[]).values_list("files", flat=True)
    of_removed_trials = {name.rpartition("/")[2] for names in leaving for name in names}
    for name in stored:
        sha256 = name.rpartition("/")[2]
        if sha256 in of_removed_trials:
            continue
        if name == blobs.name_of(sha256) and sha256 not in needed:
            if founded <= default_storage.get_modified_time(name) < now - 2 * blobs.FORM_AGE:
                blobs.set_aside(sha256)
        elif name == blobs.name_aside(sha256):
            if sha256 in needed:
                blobs.bring_back(sha256)
            if founded <= default_storage.get_modified_time(name) < now - GRACE:
                blobs.discard(sha256)
