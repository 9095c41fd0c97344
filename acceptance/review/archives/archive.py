"""A decision's archive as a zip, with the trial's history up to now."""

from collections.abc import Generator
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.http import StreamingHttpResponse

from acceptance.review.archives.bag import Bag
from acceptance.review.archives.downloads import zip_response, zipped
from acceptance.review.models import Decision


def stream(decision: Decision, owner: str | None = None) -> Generator[bytes, None, None]:
    """With `owner`, it holds that party's restricted files too."""
    with TemporaryDirectory(dir=str(settings.FILE_UPLOAD_TEMP_DIR)) as scratch:
        files = Bag(decision, Path(scratch)).files(owner)
        yield from zipped((f"rackproof-{decision.report_id}/{name}", own) for name, own in files)


def as_response(decision: Decision, owner: str | None = None) -> StreamingHttpResponse:
    name = f"archive-{decision.report_id}{'-restricted' if owner else ''}.zip"
    return zip_response(stream(decision, owner), name)
