"""Some lines of a stored file. Of a long one, only the part that is shown is read and checked."""

from contextlib import suppress

from django.core.cache import cache

from acceptance.common import blobs
from evidence.formats import raw_lines
from evidence.formats.line_index import Altered, LineIndex, Piece, index_of, indexed_lines

_LONG_BYTES = 4 * 2**20
_KEPT_SECONDS = 30 * 24 * 3600


def stored_lines(sha256: str, first: int, count: int, member: str | None) -> list[tuple[int, str]]:
    """The first look at a long file checks all of it, and keeps a hash for each megabyte."""
    key = f"line-index-{sha256}"
    if not member and (kept := cache.get(key)):
        index = LineIndex(kept[0], [Piece(*piece) for piece in kept[1]])
        # Checking the whole file then brings it back, or says what is wrong.
        with suppress(Altered, FileNotFoundError):
            return indexed_lines(blobs.path_of(sha256), index, first=first, count=count)
    path = blobs.verified_path(sha256)
    if member or path.stat().st_size < _LONG_BYTES or not (made := index_of(path)):
        return raw_lines(path, first=first, count=count, member=member)
    cache.set(key, (made.encoding, [tuple(piece) for piece in made.pieces]), _KEPT_SECONDS)
    return indexed_lines(path, made, first=first, count=count)
