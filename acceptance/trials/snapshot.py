"""Everything that a verdict depends on, fixed at one moment. Judging and export both read this."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import evidence.runs.folder
from acceptance.common import blobs, clock
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation, Manifest, PlanVersion, Run, RunFile, Trial
from evidence.runs.description import RunDescription
from evidence.runs.record import Record, Withheld
from evidence.signoff.record import ENTRY_KINDS, Agreement
from evidence.signoff.record import entries as entries_of


@dataclass(frozen=True)
class FrozenRun:
    digest: str
    folder: str
    fields: dict[str, Any]
    #: Each file's `sha256`, `size` and `party`, by path.
    files: dict[str, dict[str, Any]]
    withheld: frozenset[str]

    @cached_property
    def description(self) -> RunDescription:
        return RunDescription.model_validate(self.fields)

    def to_read(self) -> evidence.runs.folder.Run:
        files = {path: blobs.verified_path(sha256) for path, sha256 in self.readable.items()}
        return evidence.runs.folder.Run(self.description, files, self.folder)

    @property
    def readable(self) -> dict[str, str]:
        """The hash of each file that both parties may read."""
        return {
            path: file["sha256"] for path, file in self.files.items() if path not in self.withheld
        }


@dataclass(frozen=True)
class Snapshot:
    plan_version: PlanVersion
    record: Record
    #: The digest of each run's manifest, by run id.
    manifests: dict[str, str]
    baseline: "Snapshot | None"

    @classmethod
    def take(cls, trial: Trial, plan_version: PlanVersion) -> "Snapshot":
        """Call under the trial's lock."""
        manifests = {run.name: run.manifest_id or store_manifest(run) for run in trial.runs.all()}
        return cls(plan_version, joint_record(trial), manifests, _baseline_of(trial))

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Snapshot":
        record = Record.model_validate(json.loads(evaluation.record))
        manifests = json.loads(evaluation.evidence)["runs"]
        return cls(evaluation.plan_version, record, manifests, _baseline_of(evaluation.trial))

    def evidence(self) -> dict[str, Any]:
        return {"type": "evidence_manifest", "version": 1, "runs": self.manifests}

    def runs(self) -> Iterator[FrozenRun]:
        stored = Manifest.objects.in_bulk(self.manifests.values())
        withheld = self.record.all(Withheld)
        for name, digest in sorted(self.manifests.items()):
            manifest = json.loads(stored[digest].document)
            paths = frozenset(entry.file for entry in withheld if entry.run == name)
            yield FrozenRun(digest, manifest["folder"], manifest["run"], manifest["files"], paths)


def _baseline_of(trial: Trial) -> Snapshot | None:
    return Snapshot.of(trial.baseline) if trial.baseline else None


def store_manifest(run: Run) -> str:
    """Keeps the run as it now stands, and returns that manifest's digest."""
    files = {
        f.path: {"sha256": f.sha256, "size": f.size, "party": f.party} for f in run.files.all()
    }
    content = {"trial": str(run.trial_id), "folder": run.folder, "run": run.fields, "files": files}
    return Manifest.keep({"type": "run_manifest", "version": 1, **content})


def joint_record(trial: Trial) -> Record:
    """What both parties have signed, and which files are still withheld."""
    agreed = Proposal.objects.filter(
        scope=trial.id, kind__in=("plan", *ENTRY_KINDS), state=Proposal.State.AGREED
    )
    agreements = [
        Agreement(one.digest, one.terms, clock.iso(one.closed_at))
        for one in agreed.order_by("closed_in")
        if one.closed_at
    ]
    entries = list(entries_of(agreements))
    withheld = (
        RunFile.objects.filter(run__trial=trial).exclude(withheld_until=None).select_related("run")
    )
    entries += (
        {"kind": "withheld", "run": file.run.name, "file": file.path, "sha256": file.sha256}
        for file in withheld.order_by("id")
    )
    return Record.model_validate({"type": "record", "version": 1, "entries": entries})
