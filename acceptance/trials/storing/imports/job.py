"""The job that takes an import as far as it can go."""

import uuid
from contextlib import suppress

from acceptance.trials.models import Import
from acceptance.trials.storing.imports.checking import check
from acceptance.trials.storing.imports.registering import register
from acceptance.trials.storing.imports.services import Overtaken


def import_runs(import_id: uuid.UUID) -> None:
    own = Import.objects.filter(id=import_id).select_related("trial", "sent_by")
    with suppress(Overtaken):
        if unchecked := own.filter(state=Import.State.CHECKING).first():
            check(unchecked)
    with suppress(Overtaken):
        if checked := own.filter(state=Import.State.REGISTERING).first():
            register(checked)
