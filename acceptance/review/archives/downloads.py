"""Zips that are sent while they are made."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from django.conf import settings
from django.http import StreamingHttpResponse

from acceptance.common import blobs, clock
from evidence.archive.zip_writing import Content, stream_zip

#: So many pieces of about a MiB are made before any is sent.
_AHEAD = 8


def zipped(members: Iterable[tuple[str, Content]]) -> Generator[bytes, None, None]:
    scratch = Path(str(settings.FILE_UPLOAD_TEMP_DIR))
    yield from stream_zip(members, clock.now(), blobs.verified_path, scratch)


def zip_response(pieces: Generator[bytes, None, None], name: str) -> StreamingHttpResponse:
    """A fault at its start is raised here. A later one breaks the download off."""
    start = list(islice(pieces, _AHEAD))

    def sent() -> Iterator[bytes]:
        with closing(pieces):
            while start:
                yield start.pop(0)
            yield from pieces

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingHttpResponse(sent(), "application/zip", headers=headers)
