"""One evaluation in an archive: its documents, and the runs' folders that they name."""

import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evidence.archive import layout
from evidence.archive.audit import Audit
from evidence.documents.canonical import sha256_text
from evidence.documents.model import parse_document
from evidence.judging.evaluation import Evaluation
from evidence.runs.description import RunDescription
from evidence.runs.folder import Run
from evidence.runs.record import Record, Withheld
from evidence.workers import Step

SIGNED = "what was signed"
CHECKING_RUNS = "Checking the runs' folders"


@dataclass(frozen=True)
class Manifested:
    digest: str
    description: RunDescription
    folder: str
    #: Each file's SHA-256, by its path.
    files: dict[str, str]

    @classmethod
    def read(cls, digest: str, text: str) -> "Manifested":
        manifest = json.loads(text)
        # Runs repeat their paths, and most of their hashes.
        files = {sys.intern(p): sys.intern(file["sha256"]) for p, file in manifest["files"].items()}
        return cls(
            digest, RunDescription.model_validate(manifest["run"]), manifest["folder"], files
        )


class Evaluated:
    """Under `root`."""

    def __init__(self, audit: Audit, root: str, digest: str, folders: Mapping[str, str]) -> None:
        self._audit, self._root, self._folders = audit, root, folders
        audit.expect(root + layout.EVALUATION.format("manifest"), digest, SIGNED)
        self.inputs = self.part("manifest")
        for name in ("evidence", "record", "outcome"):
            audit.expect(root + layout.EVALUATION.format(name), self.inputs[name], SIGNED)
        self.record = Record.model_validate(self.part("record"))

    def part(self, name: str) -> Any:
        return self._audit.document(self._root + layout.EVALUATION.format(name))

    def result(self, name: str) -> Evaluation:
        text = self._audit.content(self._root + layout.EVALUATION.format(name))
        return Evaluation.model_validate_json(text)

    def manifested(self) -> list[Manifested]:
        signed = self.part("evidence")["runs"]
        wanted, stored = set(signed.values()), {}
        for text in self._audit.lines(self._root + layout.MANIFESTS):
            if (digest := sha256_text(text)) in wanted:
                stored[digest] = Manifested.read(digest, text)
        for name in (name for name, digest in signed.items() if digest not in stored):
            self._audit.fault(f"Run {name} was signed, but its manifest is missing or altered.")
        return [stored[digest] for digest in signed.values() if digest in stored]

    def runs(self, chosen: Sequence[Manifested], record: Record) -> list[Run]:
        """Holds the folder `runs/` to the manifests, as `rackproof check` would find it."""
        audit, root = self._audit, f"{self._root}runs/"
        unexplained, runs = set(audit.payload(root)) - {f"{root}record.yaml"}, []
        typed = parse_document(Record, audit.content(f"{root}record.yaml").decode())
        if typed.entries != record.entries:
            audit.fault(f"{root}record.yaml is not the record that was signed.")
        withheld: dict[str, set[str]] = defaultdict(set)
        for entry in record.all(Withheld):
            withheld[entry.run].add(entry.file)
        for done, one in enumerate(chosen):
            audit.workers.progress(Step(CHECKING_RUNS, done, len(chosen)))
            name, folder = one.description.id, f"{root}{self._folders.get(one.digest)}/"
            listed = {path: own for path, own in one.files.items() if path not in withheld[name]}
            unexplained.difference_update(folder + path for path in (*listed, "run.yaml"))
            if f"{layout.PAYLOAD}{folder}run.yaml" in audit.files:
                runs.append(self._run(one, folder, listed))
            else:
                audit.fault(f"Run {name} was signed, but it is missing.")
        for name in sorted(unexplained):
            audit.fault(f"{name} is in no run that was signed.")
        return runs

    def _run(self, one: Manifested, folder: str, listed: Mapping[str, str]) -> Run:
        audit, name = self._audit, one.description.id
        if not _describes(audit.content(f"{folder}run.yaml"), one.description):
            audit.fault(f"{folder}run.yaml is not the description of run {name} that was signed.")
        for path, sha256 in listed.items():
            audit.expect(folder + path, sha256, f"the file of run {name} that was signed")
        present = {path: audit.files.get(layout.PAYLOAD + folder + path) for path in listed}
        files = {path: file for path, file in present.items() if file}
        digests = {file: audit.sha256(folder + path) for path, file in files.items()}
        return Run(one.description, files, one.folder, digests=digests)

    def hashes_kept_back(self) -> set[str]:
        """Of withheld files, and of the originals of redacted ones."""
        hashes = {entry.sha256 for entry in self.record.all(Withheld)}
        for name in self._audit.payload(f"{self._root}runs/"):
            if name.endswith("/agent/closing.json"):
                redacted = self._audit.document(name).get("redacted", {})
                hashes |= {one["original_sha256"] for one in redacted.values()}
        return hashes


def _describes(content: bytes, run: RunDescription) -> bool:
    if content == layout.plain_yaml(run):
        return True
    return parse_document(RunDescription, content.decode()).as_json() == run.as_json()
