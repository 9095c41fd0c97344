"""Everything that a verdict depends on, fixed at one moment. Judging and export both read this."""

import json
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import evidence.runs.folder
from acceptance.common import blobs, clock
from acceptance.common.database import in_batches
from acceptance.signing.models import Proposal
from acceptance.trials.models import (
    Evaluation,
    Manifest,
    PlanVersion,
    Rebaseline,
    Run,
    RunFile,
    Trial,
)
from evidence.runs.description import RunDescription
from evidence.runs.record import BaselineFor, Record, Withheld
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
        """As it was registered. `Record.filed` says where it is judged."""
        return RunDescription.model_validate(self.fields)

    def to_read(
        self, verified_path: Callable[[str], Path] = blobs.verified_path
    ) -> evidence.runs.folder.Run:
        stored = {one: verified_path(one) for one in dict.fromkeys(self.readable.values())}
        files = {path: stored[sha256] for path, sha256 in self.readable.items()}
        digests = {path: sha256 for sha256, path in stored.items()}
        return evidence.runs.folder.Run(self.description, files, self.folder, digests=digests)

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

    @classmethod
    def take(cls, trial: Trial, plan_version: PlanVersion, only: Sequence[str] = ()) -> "Snapshot":
        """Call under the trial's lock, unless it is only to read some runs."""
        runs = trial.runs.filter(name__in=only) if only else trial.runs.all()
        manifests = dict(runs.values_list("name", "manifest"))
        running = list(runs.filter(manifest=None).prefetch_related("files"))
        digests = Manifest.keep_briefly(run.manifest_with(run.files.all()) for run in running)
        manifests.update(zip((run.name for run in running), digests, strict=True))
        return cls(plan_version, joint_record(trial, only), manifests)

    @classmethod
    def of(cls, evaluation: Evaluation) -> "Snapshot":
        return cls(evaluation.plan_version, evaluation.joint_record, evaluation.manifests)

    def of_runs(self, only: Container[str] | None) -> "Snapshot":
        if only is None:
            return self
        wanted = set(only) if isinstance(only, Iterable) else only
        return replace(self, manifests={k: v for k, v in self.manifests.items() if k in wanted})

    def evidence(self) -> dict[str, Any]:
        return {"type": "evidence_manifest", "version": 1, "runs": self.manifests}

    def runs(self, only: Container[str] | None = None) -> Iterator[FrozenRun]:
        withheld: dict[str, set[str]] = defaultdict(set)
        for entry in self.record.all(Withheld):
            withheld[entry.run].add(entry.file)
        for wanted in in_batches(sorted(self.of_runs(only).manifests.items()), 200):
            stored = Manifest.objects.in_bulk([digest for _, digest in wanted])
            for name, digest in wanted:
                own, paths = json.loads(stored[digest].document), frozenset(withheld[name])
                yield FrozenRun(digest, own["folder"], own["run"], own["files"], paths)


def rebaselines_of(trial: Trial) -> list[Rebaseline]:
    """A round keeps the baseline that was in force when it opened."""
    if trial.parent is None:
        return list(trial.rebaselines.agreed())
    return list(
        trial.parent.rebaselines.agreed().filter(proposal__closed_at__lte=trial.round.opens_at)
    )


def baselines_of(trial: Trial) -> list[Snapshot]:
    """The accepted evidence, then each re-baseline."""
    layers = [Snapshot.of(trial.baseline)] if trial.baseline else []
    for one in rebaselines_of(trial):
        own = Snapshot.of(one.evaluation)
        entry = BaselineFor(kind="baseline_for", nodes=(*one.nodes,), proposal=one.proposal.digest)
        record = own.record.model_copy(update={"entries": (*own.record.entries, entry)})
        layers.append(replace(own, record=record))
    return layers


def store_manifest(run: Run) -> str:
    """Keeps the run as it now stands, and returns that manifest's digest."""
    return Manifest.keep_briefly([run.manifest_with(run.files.all())])[0]


def refilings(trial: Trial) -> Record:
    """The part of the record that says where runs are judged."""
    agreed = Proposal.objects.filter(scope=trial.id, kind="refiled", state=Proposal.State.AGREED)
    entries = [{"kind": one.kind, **one.content} for one in agreed.order_by("closed_in")]
    return Record.model_validate({"entries": entries})


def joint_record(trial: Trial, only: Sequence[str] = ()) -> Record:
    """What both parties have signed, and which files are still withheld, of all runs or some."""
    agreed = Proposal.objects.filter(
        scope=trial.id, kind__in=("plan", *ENTRY_KINDS), state=Proposal.State.AGREED
    )
    inherited = [trial.plan.proposal] if trial.parent_id and trial.plan else []
    agreements = [
        Agreement(one.digest, one.terms, clock.iso(one.closed_at))
        for one in (*inherited, *agreed.order_by("closed_in"))
        if one.closed_at
    ]
    entries = list(entries_of(agreements))
    if trial.parent_id:
        own = trial.round
        entries.append({"kind": "round", "schedule": own.schedule, "number": own.number})
    withheld = (
        RunFile.objects.filter(run__trial=trial).exclude(withheld_until=None).select_related("run")
    )
    if only:
        withheld = withheld.filter(run__name__in=only)
    entries += (
        {"kind": "withheld", "run": file.run.name, "file": file.path, "sha256": file.sha256}
        for file in withheld.order_by("id")
    )
    return Record.model_validate({"type": "record", "version": 1, "entries": entries})
