"""Files that survive a power cut."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

from rackproof_agent.messages import AgentError

BLOCK = 2**20


def write_whole(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Readers of runs pass over names that begin with `._`, should this one be left behind.
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix="._")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    flush(path.parent)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(path: Path, document: Any, mode: int = 0o644) -> None:
    text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
    write_whole(path, text.encode(errors="replace"), mode)


def read_json(path: Path, default: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return default
    except ValueError as error:
        raise AgentError(f"{path} is damaged: {error}") from None


def system_root() -> Path:
    """Where /sys, /proc and the system's tools lie. Tests give a simulated node its own."""
    return Path(os.environ.get("RACKPROOF_SYSTEM_ROOT", "/"))


def read_line(path: Path) -> str | None:
    """A value from /proc or /sys, if this user may read it."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(BLOCK):
            digest.update(block)
    return digest.hexdigest()


def files_under(folder: Path) -> dict[str, Path]:
    found = (path for path in sorted(folder.rglob("*")) if not path.name.startswith("._"))
    return {path.relative_to(folder).as_posix(): path for path in found if path.is_file()}


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip(".-")[-100:] or "x"
