"""A party's own files that an archive names only by their hash."""

from collections.abc import Iterator

from django.db.models import QuerySet

from acceptance.nodes.models import Original
from acceptance.review.models import Decision
from acceptance.trials.models import RunFile
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.runs import recording


def has_kept_back(decision: Decision, party: str) -> bool:
    """For the page, which must not read every run to offer them."""
    withheld = RunFile.objects.filter(run__trial=decision.trial_id, party=party)
    withheld = withheld.filter(
        withheld_until__isnull=False, uploaded_at__lte=decision.proposal.created_at
    )
    return withheld.exists() or _originals(decision, party).exists()


def kept_back(decision: Decision, party: str) -> Iterator[tuple[str, str]]:
    """Each one's path and hash."""
    redacted = set(_originals(decision, party).values_list("part__run__name", flat=True))
    for run in Snapshot.of(decision.evaluation).runs():
        for path in sorted(path for path in run.withheld if run.files[path]["party"] == party):
            yield f"{run.folder}/{path}", run.files[path]["sha256"]
        if run.fields["id"] not in redacted:
            continue
        originals = _originals(decision, party).filter(part__run__name=run.fields["id"])
        for one in originals.select_related("part"):
            folder, closing = one.part.opening.folder, one.part.closing
            named = closing and closing.redacted.get(one.path)
            is_listed = folder + recording.CLOSING in run.readable
            if is_listed and named and named.original_sha256 == one.sha256:
                yield f"{run.folder}/unredacted/{folder}{one.path}", one.sha256


def _originals(decision: Decision, party: str) -> QuerySet[Original]:
    own = Original.objects.filter(part__run__trial=decision.trial_id, part__run__party=party)
    return own.exclude(part__closing_text="")
