"""Where things lie in an archive, and the BagIt files around them."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC
from pathlib import Path
from typing import Any, NamedTuple

from evidence.plan.schema import Plan
from evidence.runs.description import RunDescription

PAYLOAD = "data/"
#: Sealed, it lists every other file under `data/`.
CONTENTS = "contents.json"
EVENTS = "audit/events.jsonl"
PROPOSALS = "signatures/proposals.jsonl"
STATEMENTS = "signatures/statements.jsonl"
MANIFESTS = "evaluation/run-manifests.jsonl"
#: Under the folder of a decision ("" at the top), of its baseline, or of an addendum.
EVALUATION = "evaluation/{}.json"
FINDINGS = "findings/findings.json"
CERTIFICATE = "certificate/"
SERIALS = "packing-lists/comparison.json"
BASELINE = "baseline/"
RESTRICTED = "restricted/"


class Listed(NamedTuple):
    #: Under `data/`.
    name: str
    sha256: str
    size: int


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def listed_file(name: str, path: Path) -> Listed:
    return Listed(name, sha256_of(path), path.stat().st_size)


def plan_path(number: int, suffix: str = "json") -> str:
    return f"plans/v{number}.{suffix}"


def safe_name(text: str) -> str:
    """Usable on any file system, in any script."""
    return re.sub(r"[^\w.+-]+", "-", text).strip(".-")[-60:] or "file"


def run_folder(plan: Plan, run: RunDescription, own_folder: str) -> str:
    """`C-1+H-1_20260302T100000Z_r3`: the checks that it serves, its start and its id."""
    ids = [safe_name(item.id)[:16] for item in plan.requirements_in(run.stage)]
    checks = "+".join([*ids[:3], *[f"{len(ids) - 3}more"] * (len(ids) > 3)]) or "no-check"
    return f"{checks}_{run.start.astimezone(UTC):%Y%m%dT%H%M%SZ}_{own_folder}"


def plain_yaml(run: RunDescription) -> bytes | None:
    """Its `run.yaml` with each value as JSON, if no letter needs an escape.

    YAML's own writer and parser would take a fifth of the time of the check before signing.
    """
    text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in run.as_json().items())
    return None if "\\" in text or "\x7f" in text else text.encode()


def write_tag_files(
    folder: Path, contents: Mapping[str, Any], files: Iterable[Listed]
) -> dict[str, Path]:
    """They follow from the sealed contents, so the seal covers them too.

    `files` are in the order of their names, and the sealed contents are one of them.
    """
    names = ("bag-info.txt", "bagit.txt", "manifest-sha256.txt")
    info, bagit, manifest = (folder / name for name in names)
    count, total, version = 0, 0, "1.0"
    with manifest.open("wb") as lines:
        for name, sha256, size in files:
            lines.write(f"{sha256}  {PAYLOAD}{name}\n".encode())
            count, total = count + 1, total + size
            if "%" in name:  # version 1.0 escapes that, which common tools do not undo
                version = "0.97"
    bagit.write_bytes(f"BagIt-Version: {version}\nTag-File-Character-Encoding: UTF-8\n".encode())
    info.write_bytes(
        f"Bagging-Date: {contents['packed'][:10]}\n"
        f"External-Identifier: urn:uuid:{contents['trial']}\n"
        f"Payload-Oxum: {total}.{count}\n".encode()
    )
    of_tags = folder / "tagmanifest-sha256.txt"
    of_tags.write_bytes("".join(f"{sha256_of(folder / one)}  {one}\n" for one in names).encode())
    return {path.name: path for path in (bagit, info, manifest, of_tags)}


def attachment_path(file: Mapping[str, Any]) -> str:
    return f"findings/attachments/{file['sha256'][:16]}-{safe_name(file['name'])}"


def packing_list_path(file: Mapping[str, Any]) -> str:
    return f"packing-lists/{file['number']}-{safe_name(file['name'])}"
