"""An archive's list of files, kept on disk while it is packed, and what is written from it."""

import hashlib
import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from evidence.archive import layout
from evidence.archive.layout import Listed
from evidence.documents.canonical import canonical_json
from evidence.signoff.seal import SealKey


class Listing:
    """A large order has hundreds of thousands of files, and the list must be sorted."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._table = sqlite3.connect(folder / "listing", check_same_thread=False)
        self._table.executescript(
            """
            PRAGMA journal_mode = OFF;
            PRAGMA synchronous = OFF;
            CREATE TABLE files (name TEXT PRIMARY KEY, sha256 TEXT, size INTEGER) WITHOUT ROWID;
            """
        )
        self.count = 0

    def close(self) -> None:
        self._table.close()

    def add(self, file: Listed) -> bool:
        """False if that name is listed already."""
        added = self._table.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", file).rowcount
        self.count += added
        return bool(added)

    def __iter__(self) -> Iterator[Listed]:
        """By name."""
        return map(Listed._make, self._table.execute("SELECT * FROM files ORDER BY name"))

    def seal(self, contents: Mapping[str, Any], key: SealKey) -> dict[str, Path]:
        """Writes `contents` with these files under the seal, and then the bag's tag files."""
        mark = secrets.token_hex(16)
        document = {**contents, "files": mark}
        before, after = canonical_json(document).split(f'"{mark}"')
        signed = hashlib.sha256(f"{before}{{".encode())
        for entry in self._entries(ensure_ascii=False, between=","):
            signed.update(entry.encode())
        signed.update(f"}}{after}".encode())
        sealed = key.envelope(document, signed.digest())
        # In ASCII, since one wide letter would double the memory that it takes to read.
        before, after = json.dumps(sealed, indent=1).split(f'"{mark}"')
        path = self._folder / layout.CONTENTS
        with path.open("w", encoding="ascii", newline="") as file:
            file.write(f"{before}{{\n")
            file.writelines(self._entries(ensure_ascii=True, between=",\n"))
            file.write(f"\n}}{after}\n")
        self.add(layout.listed_file(layout.CONTENTS, path))
        tags = layout.write_tag_files(self._folder, contents, self)
        return {layout.PAYLOAD + layout.CONTENTS: path, **tags}

    def _entries(self, *, ensure_ascii: bool, between: str) -> Iterator[str]:
        """The members of `files`, as RFC 8785 writes and orders them."""
        quoted, lead = json.JSONEncoder(ensure_ascii=ensure_ascii).encode, ""
        for name, sha256, size in self._in_utf_16_order():
            yield f'{lead}{quoted(name)}:{{"sha256":"{sha256}","size":{size}}}'
            lead = between

    def _in_utf_16_order(self) -> Iterator[Listed]:
        """It differs from the table's only for letters past U+FFFF."""
        wide = "SELECT 1 FROM files WHERE name GLOB '*[\U00010000-\U0010ffff]*'"
        if self._table.execute(wide).fetchone() is None:
            return iter(self)
        self._table.create_function("utf16", 1, lambda name: name.encode("utf-16-be"))
        return map(Listed._make, self._table.execute("SELECT * FROM files ORDER BY utf16(name)"))
