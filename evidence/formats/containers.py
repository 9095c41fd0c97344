"""The files inside a zip or tar. Nothing is written under a name that the archive chose."""

import hashlib
import io
import re
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Literal, NamedTuple

from evidence.errors import UnreadableOutput
from evidence.formats import limits, streams
from evidence.formats.file_types import START_BYTES, type_of
from evidence.formats.limits import Allowance, PastLimit

Kind = Literal["zip", "tar", "xlsx", "other workbook"]
Member = tuple[str, io.BufferedReader]
#: Told a member's name and why it cannot be had.
Refusal = Callable[[str, str], None]

LEADS_OUT = "Its path leads out of the archive."
_CLUTTER = re.compile(r"(?:^|/)(?:__MACOSX/|\._[^/]*$|\.DS_Store$|Thumbs\.db$)")
_NAME_CHARACTERS = 1024
_DIRECTORY_ENTRY = b"PK\x01\x02"
#: Where a member's header gives the lengths of the two fields between it and the packed bytes.
_LENGTHS_IN_HEADER = 26


class Entry(NamedTuple):
    name: str
    #: To be read before the next entry is taken. None for a link.
    content: io.BufferedReader | None
    #: A zip's has no zone, and is taken as UTC.
    modified: datetime | None
    #: For a tar's hard link, the earlier entry whose bytes it has too.
    same_as: str | None = None
    #: About how far into the archive's file it lies, in bytes.
    position: int = 0
    #: For a zip's member, gives what is equal only for equal contents, without unpacking them.
    fingerprint: Callable[[], Hashable] | None = None


def is_container(path: Path) -> bool:
    """Whether the content is a zip, a tar or a compressed tar. A workbook is none of these.

    Raises UnreadableOutput if it is too damaged to tell.
    """
    with (
        streams.opened(path, is_delivery=True) as (file, allowance),
        unwrapped(file, allowance) as (_, kind),
    ):
        return kind in ("zip", "tar")


def members(path: Path) -> Iterator[Member]:
    """Each regular file's clean relative path and content, to be read before the next is taken.

    Folders, links, devices and the clutter that macOS adds are left out. Iterating and reading
    raise UnreadableOutput for an archive that is damaged or past a limit, and for a member that
    is encrypted, shares its path with another, or has a path that leads out of the archive.
    """
    return _regular(entries(path))


def entries(path: Path, *, is_delivery: bool = False) -> Iterator[Entry]:
    """As `members`, with the links. A delivery may be much larger than one file of a run."""

    def refuse(name: str, why: str) -> None:
        raise UnreadableOutput(f"{name}: {why}")

    with (
        streams.opened(path, is_delivery=is_delivery) as (file, allowance),
        unwrapped(file, allowance) as (content, kind),
    ):
        if kind not in ("zip", "tar"):
            raise UnreadableOutput("It is not a zip or tar archive.")
        for entry in entries_of(content, kind, allowance, refuse):
            if kind == "tar":
                allowance.check_pace(file.tell())
            yield entry._replace(position=file.tell())


@contextmanager
def unwrapped(file: io.BufferedReader, allowance: Allowance) -> Iterator[tuple[Any, Kind | None]]:
    """The content decompressed, and its kind if it is an archive. A zip comes seekable."""
    content = streams.decompressed(file, allowance)
    start = content.peek(512)
    if start[257:263] in (b"ustar\0", b"ustar "):
        yield content, "tar"
    elif not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield content, None
    elif content.seekable():
        yield content, _kind_of_zip(content, allowance)
    else:
        with SpooledTemporaryFile(16 * limits.MIB) as copy:
            copyfileobj(content, copy)
            yield copy, _kind_of_zip(copy, allowance)


def members_of(
    content: IO[bytes], kind: Kind, allowance: Allowance, refuse: Refusal
) -> Iterator[Member]:
    """As `members`, for content from `unwrapped`. A member that cannot be had goes to `refuse`."""
    return _regular(entries_of(content, kind, allowance, refuse))


def entries_of(
    content: IO[bytes], kind: Kind, allowance: Allowance, refuse: Refusal
) -> Iterator[Entry]:
    seen = set()
    for listed in (_tar_entries if kind == "tar" else _zip_entries)(content, allowance):
        name = clean_name(listed.name)
        if _CLUTTER.search(name):
            continue
        if not name or ".." in name.split("/"):
            refuse(name, LEADS_OUT)
        elif name in seen:
            refuse(name, "The archive holds two files with this path.")
        else:
            seen.add(name)
            try:
                member = listed.open() if listed.open else None
            except UnreadableOutput as error:
                refuse(name, str(error))
            else:
                same_as = clean_name(listed.same_as) or None
                yield Entry(name, member, listed.modified, same_as, 0, listed.fingerprint)


def clean_name(written: str) -> str:
    parts = [part for part in re.split(r"[/\\]", written) if part not in ("", ".")]
    name = "/".join(parts)[:_NAME_CHARACTERS]
    if not name.isprintable():
        name = "".join(c if c.isprintable() else "_" for c in name)
    return re.sub(r"^(?:[A-Za-z]:/)+", "", name)


def _regular(found: Iterator[Entry]) -> Iterator[Member]:
    return ((entry.name, entry.content) for entry in found if entry.content)


def open_zip(content: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(content)
    except (*streams.DAMAGE, ValueError, NotImplementedError):
        raise UnreadableOutput(
            "It is a zip or xlsx file that is damaged or cut off: its index cannot be read."
        ) from None


def _kind_of_zip(content: IO[bytes], allowance: Allowance) -> Kind:
    _require_small_index(content, 3 * allowance.most.members)
    with open_zip(content) as archive:
        names = set(archive.namelist())
    if "[Content_Types].xml" in names and "xl/workbook.xml" in names:
        return "xlsx"
    content.seek(0)
    if "xl/workbook.bin" in names or type_of(content.read(START_BYTES)) == "ods":
        return "other workbook"
    return "zip"


def _require_small_index(content: IO[bytes], most: int) -> None:
    """`zipfile` loads every entry of the index before it can say how many there are."""
    count = 0
    # The index is at the end, and no entry of it is as long as one of these steps.
    for end in range(content.seek(0, io.SEEK_END), 0, -limits.MIB):
        start = content.seek(max(0, end - limits.MIB))
        if not (more := content.read(end - start).count(_DIRECTORY_ENTRY)):
            break
        limits.require(count := count + more, most, "zip entries")


class _Listed(NamedTuple):
    name: str
    open: Callable[[], io.BufferedReader] | None
    modified: datetime | None
    same_as: str = ""
    fingerprint: Callable[[], Hashable] | None = None


def _zip_entries(content: IO[bytes], allowance: Allowance) -> Iterator[_Listed]:
    def open_member(entry: zipfile.ZipInfo) -> io.BufferedReader:
        if entry.flag_bits & 1:
            raise UnreadableOutput("It is encrypted. Zip it again without a password.")
        # zipfile unpacks bzip2 and LZMA without a bound on the output.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableOutput("Its compression method is not read. Zip it with Deflate.")
        try:
            return streams.metered(archive.open(entry), allowance)
        except (*streams.DAMAGE, ValueError, NotImplementedError) as error:
            raise UnreadableOutput(f"Its entry in the archive is damaged ({error}).") from None

    with open_zip(content) as archive:
        files = [one for one in archive.infolist() if not one.filename.endswith(("/", "\\"))]
        limits.require(len(files), allowance.most.members, "members")
        allowance.check(sum(entry.file_size for entry in files))
        for entry in files:
            allowance.count_member()
            modified = None
            with suppress(ValueError):
                modified = datetime(*entry.date_time, tzinfo=UTC)
            is_link = stat.S_ISLNK(entry.external_attr >> 16)
            opener = None if is_link else partial(open_member, entry)
            is_small = entry.compress_size <= min(entry.file_size + 1024, 4 * limits.MIB)
            fingerprint = partial(_fingerprint, content, entry) if is_small else None
            yield _Listed(entry.filename, opener, modified, fingerprint=fingerprint)


def _fingerprint(archive: IO[bytes], entry: zipfile.ZipInfo) -> Hashable:
    """Of a member that has been opened. Its checksum alone would repeat in a large delivery."""
    archive.seek(entry.header_offset + _LENGTHS_IN_HEADER)
    archive.seek(sum(struct.unpack("<HH", archive.read(4))), io.SEEK_CUR)
    packed = hashlib.sha256(archive.read(entry.compress_size)).digest()
    return entry.compress_type, entry.file_size, entry.CRC, packed


class _TarEntry(tarfile.TarInfo):
    """Recent releases of Python no longer call `frombuf`, so the guards cannot stand there."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        # tarfile takes a damaged header for the end of the archive, and so hides what follows.
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError:
            raise UnreadableOutput("The tar archive is damaged or cut off.") from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        # It also loads long names and extended headers whole.
        if self.size < 0 or (not self.isreg() and self.size > 64 * 1024):
            raise PastLimit("The tar archive has a header larger than 64 KiB.")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_entries(content: IO[bytes], allowance: Allowance) -> Iterator[_Listed]:
    try:
        with tarfile.open(fileobj=content, mode="r|", tarinfo=_TarEntry) as archive:
            for entry in archive:
                # tarfile would keep every header, which is most of a large delivery's memory.
                vars(archive)["members"].clear()
                allowance.count_member()
                modified = None
                with suppress(ValueError, OverflowError, OSError):
                    modified = datetime.fromtimestamp(entry.mtime, UTC)
                if entry.isreg():
                    allowance.check(entry.size)
                    opener = partial(streams.metered, archive.extractfile(entry), allowance)
                    yield _Listed(entry.name, opener, modified)
                elif entry.islnk() or entry.issym():
                    yield _Listed(
                        entry.name, None, modified, entry.linkname if entry.islnk() else ""
                    )
        # The compression's checksum comes last, after tar's padding.
        while content.read(limits.MIB):
            pass
    except (*streams.DAMAGE, ValueError, RecursionError) as error:
        raise UnreadableOutput(f"The tar archive is damaged or cut off ({error}).") from None
