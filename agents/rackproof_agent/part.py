"""One node's part of a run, on disk. A run on a single node has one part: its whole folder."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from rackproof_agent.files import files_under, flush, read_json, sha256_of, write_json
from rackproof_agent.messages import AgentError

OPENING, CLOSING = "agent/opening.json", "agent/closing.json"
#: The last time that the agent was known to be at work. It is no part of the evidence.
_ALIVE = "agent/._alive"
#: Parts whose starts and ends differ by more than this did not run together.
MOST_SKEW_SECONDS = 120


def key_of(link: dict[str, Any]) -> str:
    return f"{link['spool']}-{link['number']:06}"


class Part:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.opening: dict[str, Any] = read_json(folder / OPENING)
        if not isinstance(self.opening, dict) or self.opening.get("version") != 1:
            raise AgentError(f"{folder / OPENING} is missing, or was written by a later agent.")
        self.run_id: str = self.opening["run"]["id"]
        self.node: str = self.opening["node"]
        self.key = key_of(self.opening)
        self.run_folder = folder.parent if len(self.opening["parts"]) > 1 else folder

    @property
    def closing(self) -> dict[str, Any] | None:
        closing: dict[str, Any] | None = read_json(self.folder / CLOSING)
        return closing

    def files(self) -> dict[str, Path]:
        found = files_under(self.folder)
        return {name: path for name, path in found.items() if name not in ("run.yaml", CLOSING)}

    def still_alive(self, time: str) -> None:
        """Brings the files to disk, and leaves the run as it would stand after a power cut."""
        for path in self.files().values():
            flush(path)
        write_json(self.folder / _ALIVE, time)
        self.describe_run()

    def close(self, ending: dict[str, Any], **more: Any) -> None:
        files = {}
        for name, path in self.files().items():
            flush(path)
            files[name] = {"sha256": sha256_of(path), "size": path.stat().st_size}
        closing = {"type": "agent_closing", "version": 1, **ending, **more, "files": files}
        write_json(self.folder / CLOSING, closing)
        (self.folder / _ALIVE).unlink(missing_ok=True)
        self.describe_run()

    def ending(self) -> dict[str, Any]:
        return self.closing or {
            "status": "aborted",
            "ended": read_json(self.folder / _ALIVE, self.opening["run"]["started"]),
            "exit_code": None,
            "problems": ["The agent did not close the run: it was killed, or the node went down."],
        }

    def describe_run(self) -> None:
        """Writes `run.yaml` from the parts that are here, while other nodes may be doing so."""
        written = None
        while written != (description := self._description()):
            write_json(self.run_folder / "run.yaml", written := description)

    def _description(self) -> dict[str, Any]:
        expected = self.opening["parts"]
        folders = [self.run_folder / node for node in expected] if len(expected) > 1 else []
        parts = [Part(folder) for folder in folders if (folder / OPENING).exists()] or [self]
        runs = [part.opening["run"] for part in parts]
        ending = joint_ending(runs, [part.ending() for part in parts], len(expected))
        started = min((run["started"] for run in runs), key=datetime.fromisoformat)
        return {**runs[0], "started": started, **ending}


def joint_ending(
    runs: Sequence[dict[str, Any]], endings: Sequence[dict[str, Any]], expected: int
) -> dict[str, Any]:
    """How a run ended, from how its parts did. The portal joins them by the same rules."""
    starts = [datetime.fromisoformat(run["started"]) for run in runs]
    ends = [datetime.fromisoformat(ending["ended"]) for ending in endings]
    statuses = {ending["status"] for ending in endings}
    codes = [ending["exit_code"] for ending in endings if ending["exit_code"] is not None]
    notes = [problem for ending in endings for problem in ending["problems"]]
    apart = max(starts) - min(starts) + (max(ends) - min(ends))
    if len(endings) < expected:
        statuses.add("aborted")
        notes.append(f"Only {len(endings)} of its {expected} nodes have reported.")
    if len(set(codes) - {0}) > 1:
        statuses.add("failed")
        notes.append("Its nodes ended with different exit codes.")
    if apart.total_seconds() > MOST_SKEW_SECONDS:
        statuses.add("failed")
        notes.append(f"Its nodes' starts and ends lie {apart.total_seconds():.0f} s apart.")
    if any(run["context"] != runs[0]["context"] for run in runs):
        statuses.add("failed")
        notes.append("Its nodes differ in what the plan froze.")
    return {
        "status": next((one for one in ("aborted", "failed") if one in statuses), "completed"),
        "ended": max(ends).isoformat(timespec="milliseconds"),
        "exit_code": next((code for code in codes if code), 0 if codes else None),
        "note": " ".join(dict.fromkeys(filter(None, [runs[0].get("note"), *notes]))),
    }


def parts_under(folder: Path) -> list[Part]:
    if not folder.is_dir():
        raise AgentError(f"{folder}: no such folder.")
    found = [path.parent.parent for path in sorted(folder.rglob(OPENING))]
    parts = [Part(one) for one in found if not set(one.parents) & set(found)]
    return sorted(parts, key=lambda part: part.key)
