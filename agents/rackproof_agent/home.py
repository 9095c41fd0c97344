"""What the agent remembers on a node: its enrolment, its spool and unredacted originals."""

from __future__ import annotations

import fcntl
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from rackproof_agent.files import read_json, safe_name, sha256_of, write_json
from rackproof_agent.messages import AgentError


@dataclass(frozen=True)
class Enrolment:
    url: str
    node: str
    token: str = ""
    trial: str = ""
    title: str = ""
    party: str = ""
    #: Certificates to trust beside the system's, in PEM.
    ca: str = ""
    proxy: str = ""


class Home:
    def __init__(self) -> None:
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        root = os.environ.get("RACKPROOF_AGENT_HOME") or Path(state, "rackproof-agent")
        host = os.environ.get("RACKPROOF_NODE") or socket.gethostname()
        # A cluster's nodes often share one home folder.
        self.folder = Path(root, safe_name(host)).absolute()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise AgentError(
                f"{self.folder}: {error.strerror}. Name a writable folder in RACKPROOF_AGENT_HOME."
            ) from None
        saved = read_json(self.folder / "enrolment.json")
        self.enrolment = Enrolment(**saved) if saved else None
        self.node = self.enrolment.node if self.enrolment else host

    def enrol(self, enrolment: Enrolment) -> None:
        write_json(self.folder / "enrolment.json", asdict(enrolment), mode=0o600)
        self.enrolment, self.node = enrolment, enrolment.node

    @property
    def code(self) -> str:
        """The one that this machine enrolled with. While it lasts, a fan-out enrols nodes by it."""
        return str(read_json(self.folder / "code.json", ""))

    def keep_code(self, code: str) -> None:
        write_json(self.folder / "code.json", code, mode=0o600)

    @property
    def trial(self) -> str:
        return self.enrolment.trial if self.enrolment else ""

    @property
    def trial_folder(self) -> Path:
        return self.folder / "trials" / safe_name(self.trial or "offline")

    def spool(self) -> dict[str, Any]:
        """Its `id`, how many runs it has opened, and the digest of the last one's opening."""
        fresh = {"id": str(uuid.uuid4()), "count": 0, "last": None}
        spool: dict[str, Any] = read_json(self.trial_folder / "spool.json", fresh)
        return spool

    @contextmanager
    def next_link(self) -> Iterator[tuple[dict[str, Any], list[Path]]]:
        """A place in the chain. The block appends the path of the opening that takes it."""
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            spool = self.spool()
            link = {"spool": spool["id"], "number": spool["count"] + 1, "previous": spool["last"]}
            opening: list[Path] = []
            yield link, opening
            spool |= {"count": link["number"], "last": sha256_of(opening[0])}
            write_json(self.trial_folder / "spool.json", spool)

    @contextmanager
    def alone(self, what: str) -> Iterator[None]:
        """Cron starts a command again while the last is still at work."""
        with (self.folder / f"{what}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise AgentError(f"Another `{what}` is still at work here.") from None
            yield

    def private(self, key: str) -> Path:
        """One run's folder for what stays on the node."""
        return self.folder / "private" / safe_name(key)

    def hold(self, key: str, folder: Path) -> IO[str]:
        """Notes a run as unsent. The lock ends with this process, however that ends."""
        marker = self.folder / "unsent" / safe_name(key)
        marker.parent.mkdir(exist_ok=True)
        file = marker.open("w", errors="surrogateescape")
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(str(folder))
        file.flush()
        os.fsync(file.fileno())
        return file

    def unsent(self) -> Iterator[tuple[Path, Path, bool]]:
        """Each unsent run's marker and folder, and whether an agent is still at work on it."""
        for marker in sorted((self.folder / "unsent").glob("*")):
            try:
                file = marker.open("r+", errors="surrogateescape")
            except FileNotFoundError:
                continue
            with file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    busy = False
                except BlockingIOError:
                    busy = True
                if folder := file.read():
                    yield marker, Path(folder), busy
