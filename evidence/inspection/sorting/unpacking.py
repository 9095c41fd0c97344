"""Lists a delivery's files, through its archives. Members are stored under their SHA-256."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from evidence.errors import UnreadableOutput
from evidence.formats import containers, limits, streams
from evidence.formats.limits import Allowance, PastLimit
from evidence.runs.folder import is_litter

#: They are zips, but documents to people.
_DOCUMENTS = (".docx", ".pptx", ".odt", ".odp", ".pages", ".numbers", ".vsdx", ".jar", ".whl")
_LINK = "It is a link, and links are not followed."
#: A member up to this size is hashed before it is written, which spares writing most copies.
_HELD_BYTES = 8 * limits.MIB


class Refused(UnreadableOutput):
    """A bomb, a path that leads out, or more than the limits. Nothing of the delivery is used."""


@dataclass(frozen=True, slots=True)
class Unpacked:
    path: str
    modified: datetime
    #: None if its bytes cannot be had.
    stored: Path | None = None
    digest: str = ""
    #: Why they cannot.
    trouble: str = ""
    #: Results may have been lost with them.
    is_lost: bool = False
    is_archive: bool = False


class Unpacking:
    def __init__(self, root: Path, store: Path, tell: Callable[[int], None]) -> None:
        self._root, self._store, self._tell = root, store, tell
        self.files: dict[str, Unpacked] = {}
        self._plain: set[str] = set()
        self._stored: dict[str, Path] = {}
        listed = list(self._walk(root, "")) if root.is_dir() else [(root.name, root)]
        size = sum(file.stat().st_size for _, file in listed)
        #: Reading draws on it too, so that many small bombs are refused like a large one.
        self.allowance = Allowance(min(size, limits.DELIVERY_BYTES), is_delivery=True)
        for name, file in listed:
            self._take_file(containers.clean_name(name), file)

    def _walk(self, folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
        modified = _modified(folder)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self._lose(prefix.rstrip("/") or folder.name, modified, _cannot_be_opened(error))
            return
        for entry in entries:
            name, path = prefix + entry.name, Path(entry.path)
            if is_litter(name) or entry.name == ".git":
                continue
            if entry.is_symlink():
                self._add(Unpacked(containers.clean_name(name), modified, trouble=_LINK))
            elif entry.is_file():
                yield name, path
            elif entry.is_dir() and path != self._store.parent:
                yield from self._walk(path, f"{name}/")

    def _take_file(self, name: str, file: Path) -> None:
        try:
            with file.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()
        except OSError as error:
            self._lose(name, _modified(file), _cannot_be_opened(error))
        else:
            self._take(Unpacked(name, _modified(file), file, digest), depth=0)

    def _take(self, file: Unpacked, depth: int) -> None:
        """Adds the file or, if it is an archive, its members."""
        assert file.stored
        if file.digest in self._plain or file.path.lower().endswith(_DOCUMENTS):
            self._add(file)
            return
        is_archive = False
        try:
            with streams.opened(file.stored, is_delivery=True) as (packed, allowance):
                allowance.outer = self.allowance
                with containers.unwrapped(packed, allowance) as (content, kind):
                    if is_archive := kind in ("zip", "tar"):
                        assert kind
                        self._take_members(file, packed, content, kind, allowance, depth + 1)
        except Refused:
            raise
        except PastLimit as error:
            raise Refused(f"{file.path}: {error}") from None
        except UnreadableOutput as error:
            if is_archive:
                self._add(Unpacked(file.path, file.modified, None, "", str(error), True, True))
        if not is_archive:  # of a damaged file, reading says what is wrong
            self._plain.add(file.digest)
            self._add(file)

    def _take_members(
        self,
        archive: Unpacked,
        packed: io.BufferedReader,
        content: io.BufferedReader,
        kind: containers.Kind,
        allowance: Allowance,
        depth: int,
    ) -> None:
        if depth > limits.DELIVERY_DEPTH:
            raise UnreadableOutput(f"Archives are opened only {depth - 1} deep. Unpack this one.")
        prefix = "" if archive.stored == self._root else f"{archive.path}/"

        def refuse(name: str, why: str) -> None:
            if why == containers.LEADS_OUT:
                raise Refused(f"{archive.path}/{name}: {why}")
            self._lose(prefix + name, archive.modified, why)

        taken: dict[str | None, Unpacked] = {}
        for entry in containers.entries_of(content, kind, allowance, refuse):
            if kind == "tar":
                allowance.check_pace(packed.tell())
            member = Unpacked(prefix + entry.name, entry.modified or archive.modified)
            if entry.content:
                try:
                    digest = self._keep(entry.content)
                except PastLimit:
                    raise
                except UnreadableOutput as error:
                    refuse(entry.name, str(error))
                    continue
                taken[entry.name] = replace(member, stored=self._stored[digest], digest=digest)
                self._take(taken[entry.name], depth)
            elif twin := taken.get(entry.same_as):
                self._take(replace(twin, path=member.path), depth)
            else:
                self._add(replace(member, trouble=_LINK))

    def _keep(self, content: io.BufferedReader) -> str:
        start = content.read(_HELD_BYTES)
        digest = hashlib.sha256(start)
        if len(start) < _HELD_BYTES and digest.hexdigest() in self._stored:
            return digest.hexdigest()
        self._store.mkdir(exist_ok=True)
        with (arriving := self._store / "arriving").open("wb") as file:
            file.write(start)
            while chunk := content.read(limits.MIB):
                digest.update(chunk)
                file.write(chunk)
        self._stored[digest.hexdigest()] = arriving.replace(self._store / digest.hexdigest())
        return digest.hexdigest()

    def _lose(self, path: str, modified: datetime, why: str) -> None:
        self._add(Unpacked(containers.clean_name(path), modified, trouble=why, is_lost=True))

    def _add(self, file: Unpacked) -> None:
        path, number = file.path, 1
        while path in self.files:
            number += 1
            path = f"{file.path} ({number})"
        self.files[path] = file if number == 1 else replace(file, path=path)
        self._tell(len(self.files))


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)


def _cannot_be_opened(error: OSError) -> str:
    return f"It cannot be opened: {error.strerror}."
