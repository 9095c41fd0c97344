"""What is attached to the report. What is too large for that, it names by its SHA-256."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from acceptance.trials.models import Evaluation
from acceptance.trials.verdicts.snapshot import Snapshot
from evidence.archive import layout
from evidence.documents.canonical import canonical_json, sha256_text

#: A report is mailed and filed, and its seal is made over all that it holds.
_MOST_CHARACTERS, _MOST_FILES = 4 * 2**20, 10_000


@dataclass
class Attachments:
    attached: dict[str, str] = field(default_factory=dict)
    #: By the name that it would have had: its path under the archive's `data/`, and its SHA-256.
    in_archive: dict[str, tuple[str, str]] = field(default_factory=dict)

    def add(self, name: str, text: str, path_in_archive: str) -> None:
        if len(text) <= _MOST_CHARACTERS:
            self.attached[name] = text
        else:
            self.in_archive[name] = path_in_archive, sha256_text(text)


def attachments_of(
    evaluation: Evaluation, findings: dict[str, Any], devices: list[dict[str, Any]]
) -> Attachments:
    own, part = Attachments(), layout.EVALUATION.format
    own.attached["plan.json"] = evaluation.plan_version.document
    own.add("evaluation.json", evaluation.outcome, part("outcome"))
    own.add("record.json", evaluation.record, part("record"))
    own.add("findings.json", canonical_json(findings), layout.FINDINGS)
    own.attached["devices.json"] = canonical_json({"nodes": devices})
    lines = list(islice(_checksums(evaluation), _MOST_FILES + 1))
    if len(lines) <= _MOST_FILES:
        own.attached["SHA256SUMS"] = "".join(lines)
    else:
        # It names each run's manifest, which names each of its files.
        own.in_archive["SHA256SUMS"] = part("evidence"), evaluation.inputs["evidence"]
    return own


def _checksums(evaluation: Evaluation) -> Iterator[str]:
    for run in Snapshot.of(evaluation).runs():
        for path, sha256 in run.readable.items():
            yield f"{sha256}  runs/{run.folder}/{path}\n"
