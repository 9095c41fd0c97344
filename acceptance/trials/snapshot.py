"""Everything that a verdict depends on, fixed at one moment. Judging and export both read this."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from acceptance.common import clock
from acceptance.signing.models import Proposal
from acceptance.trials.models import Evaluation, Manifest, PlanVersion, Run, RunFile, Trial
from evidence.documents.canonical import canonical_json, sha256_text
from evidence.runs.description import RunDescription
from evidence.runs.record import Record, Withheld

#: Proposals whose content, once agreed, is an entry of the record.
ENTRY_KINDS = ("fault_confirmed", "void", "repair", "rehearsal_agreed", "format_corrected")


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
    document = canonical_json({"type": "run_manifest", "version": 1, **content})
    manifest = Manifest(sha256_text(document), document)
    Manifest.objects.bulk_create([manifest], ignore_conflicts=True)
    return manifest.digest


def joint_record(trial: Trial) -> Record:
    """What both parties have signed, and which files are still withheld."""
    entries: list[dict[str, Any]] = []
    # Until a plan is signed nothing counts, also for `rackproof check` on an export.
    agreed: dict[str, Any] = {"kind": "agreed", "at": "2200-01-01T00:00:00Z"}
    if trial.plan:
        proposal = trial.plan.proposal
        assert proposal.closed_at
        agreed |= {
            "at": clock.iso(proposal.closed_at),
            "plan": trial.plan.digest,
            "proposal": proposal.digest,
        }
        entries += (
            {"kind": "carry_over", "stages": [stage], "since": since, "proposal": proposal.digest}
            for stage, since in proposal.content["carry_over"].items()
        )
    signed = Proposal.objects.filter(
        scope=trial.id, kind__in=ENTRY_KINDS, state=Proposal.State.AGREED
    )
    entries += (
        {"kind": p.kind, **p.content, "proposal": p.digest} for p in signed.order_by("closed_in")
    )
    withheld = (
        RunFile.objects.filter(run__trial=trial).exclude(withheld_until=None).select_related("run")
    )
    entries += (
        {"kind": "withheld", "run": file.run.name, "file": file.path, "sha256": file.sha256}
        for file in withheld.order_by("id")
    )
    return Record.model_validate({"type": "record", "version": 1, "entries": [agreed, *entries]})
