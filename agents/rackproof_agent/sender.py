"""Sends a part to the portal, in pieces, from wherever the portal says that it has got to."""

from __future__ import annotations

import hashlib
import os
import time
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rackproof_agent import __version__
from rackproof_agent.client import Client, Unreachable, patiently
from rackproof_agent.files import BLOCK, sha256_of
from rackproof_agent.home import Home
from rackproof_agent.messages import AgentError, say
from rackproof_agent.part import CLOSING, OPENING, Part

_SMALLEST_PIECE = 16 * 2**10


def check_in(client: Client, home: Home) -> float:
    """Tells the portal how many runs there are. Returns how far this clock is ahead of its own."""
    spool, sent = home.spool(), time.time()
    state = {"version": __version__, "spool": spool["id"], "runs": spool["count"], "clock": sent}
    now = client.call("POST", "agent/", state, 5)["now"]
    return (sent + time.time()) / 2 - datetime.fromisoformat(now).timestamp()


class Sender:
    def __init__(self, client: Client, home: Home, part: Part) -> None:
        self._client, self._home, self._part = client, home, part
        self._path = f"runs/{quote(part.run_id, safe='')}/parts/{quote(part.node, safe='')}/"
        self._state: dict[str, Any] | None = None
        self._piece = BLOCK
        self.bytes_sent = 0

    def show(self, cards: list[dict[str, Any]]) -> None:
        self._register()
        self._client.call("POST", f"{self._path}live/", {"cards": cards}, 10)

    def send_so_far(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        for name, path in sorted(self._part.files().items(), key=lambda f: f[1].stat().st_size):
            self._send(name, path, "files", until)

    def send_all(self, patience: float) -> None:
        closing = self._part.closing
        assert closing
        for name, listed in closing["files"].items():
            path = self._part.folder / name
            if not path.is_file() or sha256_of(path) != listed["sha256"]:
                raise AgentError(f"{path} was changed or removed after the run. Restore it.")
        if added := sorted(self._part.files().keys() - closing["files"].keys()):
            say(f"{', '.join(added)}: not from the run, so not sent. Add such files in the portal.")
        patiently(lambda: self._finish(closing), patience, lambda: self.bytes_sent)

    def _finish(self, closing: dict[str, Any]) -> None:
        self._state = None
        if self._register()["closed"]:
            return
        for name in closing["files"]:
            self._send(name, self._part.folder / name, "files")
        originals = self._home.private(self._part.key) / "originals"
        for name in closing.get("redacted", {}) if closing.get("send_originals") else ():
            if (originals / name).exists():  # not if the folder was carried to another machine
                self._send(name, originals / name, "originals")
        body = {"closing": (self._part.folder / CLOSING).read_text(encoding="utf-8")}
        self._client.call("POST", f"{self._path}close/", body, 300)

    def _register(self) -> dict[str, Any]:
        if self._state is None:
            body = {"opening": (self._part.folder / OPENING).read_text(encoding="utf-8")}
            self._state = self._client.call("PUT", self._path, body)
        assert self._state
        return self._state

    def _send(self, name: str, path: Path, kind: str, until: float = float("inf")) -> None:
        received = self._register()[kind]
        size = path.stat().st_size
        if received.get(name, 0) >= size:
            return
        with path.open("rb") as file:
            # After a power cut the portal must not hold more than the node does.
            os.fsync(file.fileno())
            while (offset := received.get(name, 0)) < size and time.monotonic() < until:
                file.seek(offset)
                piece = file.read(min(self._piece, size - offset))
                query = {
                    "path": name,
                    "offset": offset,
                    "sha256": hashlib.sha256(piece).hexdigest(),
                }
                try:
                    answer = self._client.call("PUT", f"{self._path}{kind}/", piece, 60, **query)
                except Unreachable:
                    # A poor link may still carry a smaller piece.
                    self._piece = max(self._piece // 4, _SMALLEST_PIECE)
                    raise
                received[name] = answer["received"]
                self._piece = min(self._piece + _SMALLEST_PIECE, BLOCK)
                self.bytes_sent += len(piece)
