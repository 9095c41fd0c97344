"""Which stored files the database names."""

import uuid
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from acceptance.accounts.models import Organisation
from acceptance.inspections.models import InspectedFile, Inspection
from acceptance.nodes.models import Original
from acceptance.review.models import PackingList, Report
from acceptance.signing.models import Proposal
from acceptance.trials.models import Comment, Draft, DryRun, Import, RunFile, Wrapping
from evidence.signoff.certificate import certificate_in


def named_files(trial: uuid.UUID | None = None) -> Iterator[tuple[str, uuid.UUID | None, str]]:
    """Each one's SHA-256, its trial if it has one, and what it is to people."""

    def rows(table: QuerySet[Any], owner: str, *fields: str) -> Iterator[Any]:
        own = table.filter(**{owner: trial}) if trial else table
        return own.order_by().values_list(owner, *fields).iterator()

    for owner, sha256, run, path in rows(
        RunFile.objects.all(), "run__trial", "sha256", "run__name", "path"
    ):
        yield sha256, owner, f"{path} of run {run}"
    for owner, sha256, path in rows(Original.objects.all(), "part__run__trial", "sha256", "path"):
        yield sha256, owner, f"the original of {path}"
    for owner, sha256 in rows(Report.objects.all(), "proposal__scope", "sha256"):
        yield sha256, owner, "a report"
    for owner, sha256, name in rows(PackingList.objects.all(), "trial", "sha256", "name"):
        yield sha256, owner, f"the packing list {name}"
    for owner, sha256 in rows(Wrapping.objects.all(), "trial", "sha256"):
        yield sha256, owner, "an import"
    for owner, sent, listing in rows(Import.objects.all(), "trial", "uploads", "listing"):
        hashes = [*(sha256 for _, sha256, _ in sent), listing]
        yield from ((sha256, owner, "an import") for sha256 in hashes if sha256)
    for owner, files in rows(Comment.objects.all(), "trial", "attachments"):
        yield from ((file["sha256"], owner, f"the attachment {file['name']}") for file in files)
    for owner, files in rows(Draft.objects.all(), "trial", "files"):
        yield from ((file["sha256"], owner, f"{name} of a draft") for name, file in files.items())
    for owner, files in rows(DryRun.objects.all(), "draft__trial", "samples"):
        yield from ((file["sha256"], owner, f"the sample {name}") for name, file in files.items())
    for owner, document in rows(Proposal.objects.filter(kind="plan"), "scope", "document"):
        files = Proposal(document=document).content["specification"]
        yield from ((sha256, owner, f"{name} of the plan") for name, sha256 in files.items())
    for owner, document in rows(Proposal.objects.filter(kind="decision"), "scope", "document"):
        if certificate := certificate_in(Proposal(document=document).content):
            for name, sha256 in certificate.files.items():
                yield sha256, owner, f"{name} of a certificate"
    if trial is None:
        for name, sha256 in Organisation.objects.exclude(logo="").values_list("name", "logo"):
            yield sha256, None, f"the logo of {name}"
    for owner, inspection, files in rows(Inspection.objects.all(), "trial", "id", "uploads"):
        for path, sha256 in files.items():
            yield sha256, owner, f"{path} of inspection {inspection}"
    copies = InspectedFile.objects.exclude(sha256="")
    for owner, inspection, sha256, path in rows(
        copies, "inspection__trial", "inspection", "sha256", "path"
    ):
        yield sha256, owner, f"{path} of inspection {inspection}"
