"""Checks everything that is stored, and changes nothing."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.core.files.storage import default_storage

from acceptance.audit import services as audit
from acceptance.audit.models import Chain, Event
from acceptance.backup.references import named_files
from acceptance.common import blobs, storage
from acceptance.common.database import one_moment
from acceptance.common.errors import Refused
from acceptance.nodes.models import Piece
from acceptance.signing.models import Proposal, Receipt, Statement
from acceptance.trials.models import (
    Evaluation,
    Manifest,
    PlanVersion,
    Run,
    RunFile,
    Tombstone,
    Trial,
)
from evidence.documents.canonical import sha256_text


@dataclass
class Outcome:
    problems: list[str] = field(default_factory=list)
    #: How many were checked of `files`, `chains` and `documents`, and how many files are `unused`.
    counts: Counter[str] = field(default_factory=Counter)


def fsck() -> Outcome:
    outcome = Outcome(counts=Counter(files=0, chains=0, documents=0, unused=0))
    with one_moment():
        named = {
            sha256: f"{what}, in trial {trial}" if trial else what
            for sha256, trial, what in named_files()
        }
        for check in (_chains, _documents, _runs):
            outcome.problems += check(outcome.counts)
    outcome.problems += [*_files(named, outcome.counts), *_pieces()]
    return outcome


def hash_of(name: str) -> str | None:
    """Of the stored bytes themselves, never of a local copy."""
    digest = hashlib.sha256()
    try:
        with default_storage.open(name) as file:
            for chunk in file.chunks(storage.CHUNK_BYTES):
                digest.update(chunk)
    except FileNotFoundError:
        return None
    return digest.hexdigest()


def _files(named: dict[str, str], counts: Counter[str]) -> Iterator[str]:
    for sha256, what in named.items():
        counts["files"] += 1
        found = hash_of(blobs.name_of(sha256)) or hash_of(blobs.name_aside(sha256))
        if found != sha256:
            yield f"The file {sha256} is {'altered' if found else 'missing'}. It is {what}."
    for folder, _, sha256 in (name.partition("/") for name in storage.names_in()):
        if folder == sha256[:2] and sha256 not in named:
            counts.update(("files", "unused"))
            if hash_of(blobs.name_of(sha256)) not in (sha256, None):
                yield f"The file {sha256} is altered. No trial names it."


def _pieces() -> Iterator[str]:
    for piece in Piece.objects.iterator(100):
        # A part that has closed meanwhile has no pieces any more.
        if piece.read() is None and Piece.objects.filter(id=piece.id).exists():
            yield f"A piece of {piece}, in {piece.part}, is missing or altered."


def _chains(counts: Counter[str]) -> Iterator[str]:
    chains = {*Chain.objects.values_list("id", flat=True)}
    for trial in {*Trial.objects.values_list("id", flat=True)} - chains:
        yield f"Trial {trial} has no audit trail."
    for chain in Chain.objects.exclude(id__in=Tombstone.shells()):
        counts["chains"] += 1
        if fault := audit.first_break(chain.id):
            yield f"The audit trail {chain} is broken: {fault}"
        elif chain.events.filter(sequence__gt=chain.length).exists():
            yield f"The audit trail {chain} has events past its head."
    for text in Receipt.objects.values_list("sealed", flat=True).iterator():
        said = json.loads(text)["document"]
        place = {"sequence": said["chain"]["length"], "hash": said["chain"]["head"]}
        if not Event.objects.filter(chain=said["trial"], **place).exists():
            yield f"The audit trail {said['trial']} is not what a receipt says that it was."


def _documents(counts: Counter[str]) -> Iterator[str]:
    for model in (PlanVersion, Evaluation, Proposal, Statement):
        for digest, text in model._default_manager.values_list("digest", "document").iterator(100):
            counts["documents"] += 1
            if sha256_text(text) != digest:
                yield f"The {model._meta.verbose_name} {digest} is altered."
    manifests = Manifest.objects.all()
    for shell in Tombstone.shells():
        manifests = manifests.exclude(stored__contains=f'"trial":"{shell}","type"')
    for manifest in manifests.iterator(100):
        counts["documents"] += 1
        if not _is_whole(manifest):
            yield f"The manifest {manifest} is altered, or the files that it lists are."
    for one in Evaluation.objects.iterator(1):
        for part in ("evidence", "record", "outcome") if _is_whole(one) else ():
            if not _has_its(one, part):
                yield f"The {part} of evaluation {one.digest} is altered."


def _has_its(evaluation: Evaluation, part: str) -> bool:
    try:
        return bool(sha256_text(getattr(evaluation, part)) == evaluation.inputs[part])
    except Refused:
        return False


def _is_whole(stored: Evaluation | Manifest) -> bool:
    try:
        return sha256_text(stored.document) == stored.digest
    except (Refused, ValueError, KeyError):
        return False


def _runs(_: Counter[str]) -> Iterator[str]:
    closed = Run.objects.exclude(manifest=None).exclude(trial__in=Tombstone.shells())
    for run in closed.select_related("manifest").iterator(100):
        if run.manifest and not (_is_whole(run.manifest) and _agree(run, run.manifest)):
            yield f"Run {run}, in trial {run.trial_id}, differs from its manifest."


def _agree(run: Run, manifest: Manifest) -> bool:
    fixed = json.loads(manifest.document)
    files = dict(RunFile.objects.filter(run=run).values_list("path", "sha256"))
    listed = {path: file["sha256"] for path, file in fixed["files"].items()}
    return (files, run.fields) == (listed, fixed["run"])
