"""Sends a part to the portal, in pieces, from wherever the portal says that it has got to."""

from __future__ import annotations

import base64
import hashlib
import os
import time
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from rackproof_agent import __version__
from rackproof_agent.client import Client, Unreachable, patiently
from rackproof_agent.files import BLOCK, sha256_of
from rackproof_agent.home import Home
from rackproof_agent.messages import AgentError, say
from rackproof_agent.part import CLOSING, OPENING, Part

_SMALLEST_PIECE = 16 * 2**10
#: What goes along with a report, so that it takes one request.
_SMALL_PIECES, _MOST_PIECES = 64 * 2**10, 100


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

    def report(self, cards: list[dict[str, Any]]) -> float:
        """Sends the readings and what has been written. Returns the seconds until the next time."""
        received, files = self._register()["files"], self._part.files()
        grown = {name: path.stat().st_size - received.get(name, 0) for name, path in files.items()}
        room, large = min(self._piece, _SMALL_PIECES), []
        pieces: list[dict[str, Any]] = []
        for name in sorted((name for name in grown if grown[name] > 0), key=grown.__getitem__):
            if grown[name] > room or len(pieces) == _MOST_PIECES:
                large.append(name)
                continue
            room -= grown[name]
            with _synced(files[name]) as file:
                about, piece = _piece(name, file, received.get(name, 0), grown[name])
            pieces.append({**about, "content": base64.b64encode(piece).decode()})
        answer = self._call("POST", "live/", {"cards": cards, "pieces": pieces})
        received.update(answer["received"])
        until = time.monotonic() + answer["every"]
        for name in large:
            self._send(name, files[name], "files", until)
        return float(answer["every"])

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
        with _synced(path) as file:
            while (offset := received.get(name, 0)) < size and time.monotonic() < until:
                about, piece = _piece(name, file, offset, min(self._piece, size - offset))
                received[name] = self._call("PUT", f"{kind}/", piece, **about)["received"]
                self.bytes_sent += len(piece)

    def _call(self, method: str, route: str, body: Any, /, **query: Any) -> Any:
        try:
            answer = self._client.call(method, self._path + route, body, 60, **query)
        except Unreachable:
            # A poor link may still carry a smaller piece.
            self._piece = max(self._piece // 4, _SMALLEST_PIECE)
            raise
        self._piece = min(self._piece + _SMALLEST_PIECE, BLOCK)
        return answer


def _synced(path: Path) -> BinaryIO:
    """After a power cut the portal must not hold more than the node does."""
    file = path.open("rb")
    os.fsync(file.fileno())
    return file


def _piece(name: str, file: BinaryIO, offset: int, size: int) -> tuple[dict[str, Any], bytes]:
    file.seek(offset)
    piece = file.read(size)
    return {"path": name, "offset": offset, "sha256": hashlib.sha256(piece).hexdigest()}, piece
