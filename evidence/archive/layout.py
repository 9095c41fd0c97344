"""Where things lie in an archive, and the BagIt files around them."""

import hashlib
import re
from collections.abc import Mapping
from datetime import UTC
from typing import Any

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
RESTRICTED = "restricted/"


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


def tag_files(contents: Mapping[str, Any], sealed: bytes) -> dict[str, bytes]:
    """They follow from the sealed contents, so the seal covers them too."""
    files = {
        **contents["files"],
        CONTENTS: {"sha256": hashlib.sha256(sealed).hexdigest(), "size": len(sealed)},
    }
    # Version 1.0 escapes `%` in names, which common tools do not undo.
    version = "0.97" if any("%" in path for path in files) else "1.0"
    texts = {
        "bagit.txt": f"BagIt-Version: {version}\nTag-File-Character-Encoding: UTF-8\n",
        "bag-info.txt": (
            f"Bagging-Date: {contents['packed'][:10]}\n"
            f"External-Identifier: urn:uuid:{contents['trial']}\n"
            f"Payload-Oxum: {sum(file['size'] for file in files.values())}.{len(files)}\n"
        ),
        "manifest-sha256.txt": "".join(
            f"{files[path]['sha256']}  {PAYLOAD}{path}\n" for path in sorted(files)
        ),
    }
    tags = {name: text.encode() for name, text in texts.items()}
    listed = (f"{hashlib.sha256(tags[name]).hexdigest()}  {name}\n" for name in sorted(tags))
    return tags | {"tagmanifest-sha256.txt": "".join(listed).encode()}


def attachment_path(file: Mapping[str, Any]) -> str:
    return f"findings/attachments/{file['sha256'][:16]}-{safe_name(file['name'])}"


def packing_list_path(file: Mapping[str, Any]) -> str:
    return f"packing-lists/{file['number']}-{safe_name(file['name'])}"
